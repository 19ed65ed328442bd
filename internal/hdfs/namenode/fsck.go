package namenode

import (
	"math"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

func (s *service) serveChecks() {
	serve(s, s.handlers, admin.ExamineMethod, (*call).examine)
	serve(s, s.handlers, pb.ListOpenFiles, (*call).listOpenFiles)
	serve(s, s.handlers, pb.ListCorruptFileBlocks, (*call).listCorruptFileBlocks)
}

func meshIDs(nodes []namespace.NodeID) (ids []mesh.ID) {
	for _, node := range nodes {
		ids = append(ids, mesh.ID(node))
	}
	return ids
}

func examineBlock(census *placement.Census, file *namespace.Inode, b *namespace.Block) admin.Block {
	health := census.Assess(b)
	block := admin.Block{
		ID: uint64(b.ID), Stamp: b.Stamp, Length: b.Length, Unfinished: !b.Finished(), Altered: b.Altered, OneRack: census.OneRack(b, &health),
		Live: meshIDs(health.Live), Retiring: meshIDs(health.Retiring), Damaged: meshIDs(health.Damaged),
	}
	for _, node := range b.Nodes {
		if census.Node(node).Presence != placement.Alive {
			block.Unreachable = append(block.Unreachable, mesh.ID(node))
		}
	}
	if block.Unfinished {
		block.Length = file.TailLength
	}
	return block
}

func (c *call) examine(r *admin.Examine) (*admin.Findings, error) {
	census, findings := c.fullCensus(), new(admin.Findings)
	return findings, c.read(func(v namespace.View) error {
		var blocks int64
		remaining, err := v.List(r.Path, r.After, func(name string, inode *namespace.Inode) bool {
			if len(findings.Entries) == pageSize || blocks >= 10*pageSize {
				return false
			}
			entry := admin.Entry{Name: name, Dir: inode.Dir, Open: inode.Open(), Length: inode.Size(), Replication: int(inode.Replication)}
			for _, extent := range v.Extents(inode, 0, math.MaxInt64) {
				entry.Blocks = append(entry.Blocks, examineBlock(census, inode, &extent.Block))
			}
			findings.Entries, blocks = append(findings.Entries, entry), blocks+inode.Blocks
			return true
		})
		findings.More = remaining > 0
		return err
	})
}

func (c *call) listOpenFiles(r *pb.ListOpenFilesRequestProto) (*pb.ListOpenFilesResponseProto, error) {
	if err := c.user.CheckSuper(); err != nil {
		return nil, err
	}
	under, err := fspath.Parse("/" + r.GetPath())
	if err != nil {
		return nil, err
	}
	all := len(r.GetTypes()) == 0 || slices.Contains(r.GetTypes(), pb.OpenFilesTypeProto_ALL_OPEN_FILES)
	census, page := c.census(), &pb.ListOpenFilesResponseProto{HasMore: new(false)}
	return page, c.read(func(v namespace.View) error {
		v.OpenFiles(namespace.InodeID(max(r.GetId(), 0))+1, func(file *namespace.Inode, path fspath.Path) bool {
			tail, _ := v.Block(file.Tail)
			if !path.Within(under) || !all && !slices.ContainsFunc(tail.Nodes, func(id namespace.NodeID) bool { return census.Node(id).Retiring }) {
				return true
			}
			if *page.HasMore = len(page.Entries) == pageSize; !*page.HasMore {
				page.Entries = append(page.Entries, &pb.OpenFilesBatchResponseProto{Id: new(int64(file.ID)), Path: new(path.String()), ClientName: new(file.Holder), ClientMachine: new("")})
			}
			return !*page.HasMore
		})
		return nil
	})
}

// listCorruptFileBlocks names a file once for each missing block. Its cookie is the last file's path.
func (c *call) listCorruptFileBlocks(r *pb.ListCorruptFileBlocksRequestProto) (*pb.ListCorruptFileBlocksResponseProto, error) {
	if err := c.user.CheckSuper(); err != nil {
		return nil, err
	}
	census, page := c.fullCensus(), &pb.CorruptFileBlocksProto{Cookie: new(r.GetCookie())}
	err := c.read(func(v namespace.View) error {
		return v.Files(r.GetPath(), r.GetCookie(), func(file *namespace.Inode, path func() string) bool {
			for _, extent := range v.Extents(file, 0, file.Length) {
				if health := census.Assess(&extent.Block); health.Sound() == 0 {
					page.Files, page.Cookie = append(page.Files, path()), new(path())
				}
			}
			return len(page.Files) < pageSize && c.ctx.Err() == nil
		})
	})
	return &pb.ListCorruptFileBlocksResponseProto{Corrupt: page}, unlessMissing(err)
}
