package namenode

import (
	"math"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
)

// pageSize bounds the entries in a page of a listing, and about its blocks too.
const pageSize = 1000

func (s *service) serveNames() {
	serve(s, s.handlers, pb.GetFileInfo, (*call).getFileInfo)
	serve(s, s.handlers, pb.GetFileLinkInfo, (*call).getFileLinkInfo)
	serve(s, s.handlers, pb.GetListing, (*call).getListing)
	serveChange(s, pb.Mkdirs, (*call).mkdirs)
	serveChange(s, pb.Rename, (*call).rename)
	serveChange(s, pb.Rename2, (*call).rename2)
	serveChange(s, pb.Delete, (*call).delete)
}

func (c *call) stat(path string) (namespace.Inode, error) { return c.access(path, 0) }

func (c *call) access(path string, need access.Right) (inode namespace.Inode, err error) {
	err = c.read(func(v namespace.View) (err error) {
		inode, err = v.Access(path, need)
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

func (*call) mkdirs(r *pb.MkdirsRequestProto) (change[pb.MkdirsResponseProto], error) {
	mkdirs := &namespace.Mkdirs{Path: r.GetSrc(), Permission: permissionOf(r.GetMasked(), r.GetUnmasked()), Parents: r.GetCreateParent()}
	return changeBy(mkdirs, func(_ *namespace.Result, err error) (*pb.MkdirsResponseProto, error) {
		return &pb.MkdirsResponseProto{Result: new(true)}, err
	})
}

func (*call) rename(r *pb.RenameRequestProto) (change[pb.RenameResponseProto], error) {
	rename := &namespace.Rename{From: r.GetSrc(), To: r.GetDst(), Existing: namespace.MoveInto}
	return changeBy(rename, func(_ *namespace.Result, err error) (*pb.RenameResponseProto, error) {
		result, err := asResult(err, namespace.NotFound, namespace.Exists, namespace.Impossible)
		return &pb.RenameResponseProto{Result: result}, err
	})
}

func (*call) rename2(r *pb.Rename2RequestProto) (change[pb.Rename2ResponseProto], error) {
	rename := &namespace.Rename{From: r.GetSrc(), To: r.GetDst(), ToTrash: r.GetMoveToTrash()}
	if r.GetOverwriteDest() {
		rename.Existing = namespace.Overwrite
	}
	return changeBy(rename, respondEmpty[pb.Rename2ResponseProto])
}

func (*call) delete(r *pb.DeleteRequestProto) (change[pb.DeleteResponseProto], error) {
	return changeBy(&namespace.Delete{Path: r.GetSrc(), Recursive: r.GetRecursive()}, func(_ *namespace.Result, err error) (*pb.DeleteResponseProto, error) {
		result, err := asResult(err, namespace.NotFound, namespace.Impossible)
		return &pb.DeleteResponseProto{Result: result}, err
	})
}
