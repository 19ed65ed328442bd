package namenode

import (
	"math"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func (c *call) file(path string, need access.Right) (file namespace.Inode, err error) {
	err = c.read(func(v namespace.View) (err error) {
		file, err = v.File(path, need)
		return err
	})
	return file, err
}

// open lays out part of a file for a reader. If the file is being written, it
// asks the DataNodes how far, so that the reader sees all that was flushed.
func (c *call) open(path string, start, end int64) (l layout, err error) {
	err = c.read(func(v namespace.View) error {
		file, err := v.File(path, access.Read)
		if err == nil {
			l = layOut(v, &file, start, end)
		}
		return err
	})
	if err != nil {
		return l, err
	}
	if c.noteAccess(path, l.file); l.file.Tail == 0 {
		return l, nil
	}
	length, holders, err := c.measure(&l.last.Block)
	if length > 0 { // which is less than was declared only if every node lost bytes that were flushed but not synced
		l.file.TailLength, l.tailHolders = length, holders
	}
	return l, err
}

func (c *call) getBlockLocations(r *pb.GetBlockLocationsRequestProto) (*pb.GetBlockLocationsResponseProto, error) {
	start, length := int64(r.GetOffset()), int64(r.GetLength())
	if start < 0 || length < 0 {
		return nil, rpc.Errorf("java.lang.IllegalArgumentException", "Negative offset or length is not supported. File: %.300s", r.GetSrc())
	}
	l, err := c.open(r.GetSrc(), start, start+min(length, math.MaxInt64-start))
	if err != nil {
		return nil, err
	}
	return &pb.GetBlockLocationsResponseProto{Locations: c.newLocator().file(l)}, nil
}

func (c *call) getLocatedFileInfo(r *pb.GetLocatedFileInfoRequestProto) (*pb.GetLocatedFileInfoResponseProto, error) {
	var l layout
	err := c.read(func(v namespace.View) error {
		inode, err := v.Stat(r.GetSrc())
		if err == nil {
			l = layOut(v, &inode, 0, math.MaxInt64)
		}
		return err
	})
	if err == nil && r.GetNeedBlockToken() && !l.file.Dir && (l.file.Open() || !c.user.May(access.Read, l.file.Object)) {
		l, err = c.open(r.GetSrc(), 0, math.MaxInt64) // which measures, or refuses
	} else if err == nil && r.GetNeedBlockToken() && !l.file.Dir {
		c.noteAccess(r.GetSrc(), l.file)
	}
	if err != nil {
		return nil, unlessMissing(err)
	}
	info := status("", l.file)
	if !l.file.Dir {
		info.Locations = c.newLocator().file(l)
	}
	return &pb.GetLocatedFileInfoResponseProto{Fs: info}, nil
}

func (c *call) getPreferredBlockSize(r *pb.GetPreferredBlockSizeRequestProto) (*pb.GetPreferredBlockSizeResponseProto, error) {
	file, err := c.file(r.GetFilename(), 0)
	return &pb.GetPreferredBlockSizeResponseProto{Bsize: new(uint64(file.BlockSize))}, err
}

func (c *call) isFileClosed(r *pb.IsFileClosedRequestProto) (*pb.IsFileClosedResponseProto, error) {
	file, err := c.file(r.GetSrc(), 0)
	return &pb.IsFileClosedResponseProto{Result: new(!file.Open())}, err
}

// reportBadBlocks takes anyone's word, since the replica is read whole before anything is done about it.
func (c *call) reportBadBlocks(r *pb.ReportBadBlocksRequestProto) (*pb.ReportBadBlocksResponseProto, error) {
	var report namespace.Relocate
	for _, block := range r.GetBlocks() {
		for _, node := range block.GetLocs() {
			if id, err := mesh.ParseID(node.GetId().GetDatanodeUuid()); err == nil {
				report.Sightings = append(report.Sightings, namespace.Sighting{
					Block: namespace.BlockID(block.GetB().GetBlockId()), Node: namespace.NodeID(id), Condition: namespace.Accused,
				})
			}
		}
	}
	if _, err := c.commit(&report, replog.Call{}); err != nil {
		return nil, err
	}
	for _, s := range report.Sightings {
		c.Logger.Warn("a reader reports a damaged replica", "block", s.Block, "node", mesh.ID(s.Node), "user", c.user.Name)
	}
	return nil, nil
}
