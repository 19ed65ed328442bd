package namenode

import (
	"math"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
)

// pageSize bounds the entries in a page of a listing, and about its blocks too.
const pageSize = 1000

// unknown is the -1 by which Apache's messages say that there is no such number.
const unknown = uint64(math.MaxUint64)

func (s *service) serveNames() {
	serve(s, s.handlers, pb.GetFileInfo, (*call).getFileInfo)
	serve(s, s.handlers, pb.GetFileLinkInfo, (*call).getFileLinkInfo)
	serve(s, s.handlers, pb.GetListing, (*call).getListing)
	serve(s, s.handlers, pb.GetContentSummary, (*call).getContentSummary)
	serve(s, s.handlers, pb.GetFsStats, (*call).getFsStats)
	serve(s, s.handlers, pb.GetEZForPath, (*call).getEZForPath)
	serve(s, s.handlers, pb.GetErasureCodingPolicy, (*call).getErasureCodingPolicy)
	serve(s, s.handlers, pb.Mkdirs, (*call).mkdirs)
	serve(s, s.handlers, pb.Rename, (*call).rename)
	serve(s, s.handlers, pb.Rename2, (*call).rename2)
	serve(s, s.handlers, pb.Delete, (*call).delete)
	serve(s, s.handlers, pb.SetPermission, (*call).setPermission)
	serve(s, s.handlers, pb.SetOwner, (*call).setOwner)
	serve(s, s.handlers, pb.SetTimes, (*call).setTimes)
}

func (c *call) stat(path string) (inode namespace.Inode, err error) {
	err = c.read(func(v namespace.View) (err error) {
		inode, err = v.Stat(path)
		return err
	})
	return inode, err
}

func (c *call) getFileInfo(r *pb.GetFileInfoRequestProto) (*pb.GetFileInfoResponseProto, error) {
	inode, err := c.stat(r.GetSrc())
	if err != nil {
		return nil, unlessMissing(err)
	}
	return &pb.GetFileInfoResponseProto{Fs: status("", &inode)}, nil
}

// getFileLinkInfo is getFileInfo, since there are no symbolic links.
func (c *call) getFileLinkInfo(r *pb.GetFileLinkInfoRequestProto) (*pb.GetFileLinkInfoResponseProto, error) {
	info, err := c.getFileInfo(&pb.GetFileInfoRequestProto{Src: r.Src})
	return &pb.GetFileLinkInfoResponseProto{Fs: info.GetFs()}, err
}

func (c *call) getListing(r *pb.GetListingRequestProto) (*pb.GetListingResponseProto, error) {
	listing := new(pb.DirectoryListingProto)
	err := c.read(func(v namespace.View) error {
		locator, blocks := c.newLocator(), int64(0)
		remaining, err := v.List(r.GetSrc(), string(r.GetStartAfter()), func(name string, inode *namespace.Inode) bool {
			if len(listing.PartialListing) == pageSize || blocks >= pageSize {
				return false
			}
			entry := status(name, inode)
			if r.GetNeedLocation() && !inode.Dir {
				entry.Locations = locator.file(layOut(v, inode, 0, math.MaxInt64))
				blocks += inode.Blocks
			}
			listing.PartialListing = append(listing.PartialListing, entry)
			return true
		})
		listing.RemainingEntries = new(uint32(min(remaining, math.MaxInt32)))
		return err
	})
	if err != nil {
		return nil, unlessMissing(err)
	}
	return &pb.GetListingResponseProto{DirList: listing}, nil
}

func (c *call) getContentSummary(r *pb.GetContentSummaryRequestProto) (*pb.GetContentSummaryResponseProto, error) {
	var s namespace.Summary
	err := c.read(func(v namespace.View) (err error) {
		s, err = v.Summarize(r.GetPath(), c.ctx.Err)
		return err
	})
	return &pb.GetContentSummaryResponseProto{Summary: &pb.ContentSummaryProto{
		Length: new(uint64(s.Length)), FileCount: new(uint64(s.Files)), DirectoryCount: new(uint64(s.Directories)),
		SpaceConsumed: new(uint64(s.Space)), Quota: new(unknown), SpaceQuota: new(unknown),
	}}, err
}

func (c *call) getFsStats(*pb.GetFsStatusRequestProto) (*pb.GetFsStatsResponseProto, error) {
	// A placement on every node waits for those that are about to report.
	if _, err := c.awaitPlacement(c.members(nil), math.MaxInt, 0); err != nil {
		return nil, err
	}
	total := c.roster.Total(c.now())
	return &pb.GetFsStatsResponseProto{
		Capacity: new(uint64(total.Capacity)), Used: new(uint64(total.Used)), Remaining: new(uint64(total.Free)),
		UnderReplicated: new(unknown), CorruptBlocks: new(unknown), MissingBlocks: new(unknown),
	}, nil
}

// getEZForPath finds no zone, since nothing is encrypted.
func (c *call) getEZForPath(r *pb.GetEZForPathRequestProto) (*pb.GetEZForPathResponseProto, error) {
	_, err := c.stat(r.GetSrc())
	return nil, unlessMissing(err)
}

// getErasureCodingPolicy finds no policy, since every file is replicated.
func (c *call) getErasureCodingPolicy(r *pb.GetErasureCodingPolicyRequestProto) (*pb.GetErasureCodingPolicyResponseProto, error) {
	_, err := c.stat(r.GetSrc())
	return nil, err
}

func modeOf(p *pb.FsPermissionProto) access.Mode { return access.Mode(p.GetPerm()) & access.AllModes }

func (c *call) mkdirs(r *pb.MkdirsRequestProto) (*pb.MkdirsResponseProto, error) {
	_, err := c.submit(&namespace.Mkdirs{Path: r.GetSrc(), Mode: modeOf(r.GetMasked()), Parents: r.GetCreateParent()})
	return &pb.MkdirsResponseProto{Result: new(true)}, err
}

func (c *call) rename(r *pb.RenameRequestProto) (*pb.RenameResponseProto, error) {
	_, err := c.submit(&namespace.Rename{From: r.GetSrc(), To: r.GetDst(), Existing: namespace.MoveInto})
	result, err := asResult(err, namespace.NotFound, namespace.Exists, namespace.Impossible)
	return &pb.RenameResponseProto{Result: result}, err
}

func (c *call) rename2(r *pb.Rename2RequestProto) (*pb.Rename2ResponseProto, error) {
	rename := &namespace.Rename{From: r.GetSrc(), To: r.GetDst(), ToTrash: r.GetMoveToTrash()}
	if r.GetOverwriteDest() {
		rename.Existing = namespace.Overwrite
	}
	_, err := c.submit(rename)
	return nil, err
}

func (c *call) delete(r *pb.DeleteRequestProto) (*pb.DeleteResponseProto, error) {
	_, err := c.submit(&namespace.Delete{Path: r.GetSrc(), Recursive: r.GetRecursive()})
	result, err := asResult(err, namespace.NotFound, namespace.Impossible)
	return &pb.DeleteResponseProto{Result: result}, err
}

func (c *call) setPermission(r *pb.SetPermissionRequestProto) (*pb.SetPermissionResponseProto, error) {
	_, err := c.submit(&namespace.SetMode{Path: r.GetSrc(), Mode: modeOf(r.GetPermission())})
	return nil, err
}

func (c *call) setOwner(r *pb.SetOwnerRequestProto) (*pb.SetOwnerResponseProto, error) {
	_, err := c.submit(&namespace.SetOwner{Path: r.GetSrc(), Owner: r.GetUsername(), Group: r.GetGroupname()})
	return nil, err
}

func (c *call) setTimes(r *pb.SetTimesRequestProto) (*pb.SetTimesResponseProto, error) {
	_, err := c.submit(&namespace.SetTimes{Path: r.GetSrc(), ModTime: int64(r.GetMtime()), AccessTime: int64(r.GetAtime())})
	return nil, err
}
