package namenode

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/roster"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// placementPatience is how long a writer waits when no DataNode at all is alive.
const placementPatience = 3 * time.Second

func (s *service) serveFiles() {
	serve(s, s.handlers, pb.GetBlockLocations, (*call).getBlockLocations)
	serve(s, s.handlers, pb.GetLocatedFileInfo, (*call).getLocatedFileInfo)
	serve(s, s.handlers, pb.GetPreferredBlockSize, (*call).getPreferredBlockSize)
	serve(s, s.handlers, pb.IsFileClosed, (*call).isFileClosed)
	serve(s, s.handlers, pb.ReportBadBlocks, (*call).reportBadBlocks)
	serve(s, s.handlers, pb.Create, (*call).create)
	serve(s, s.handlers, pb.AddBlock, (*call).addBlock)
	serve(s, s.handlers, pb.AbandonBlock, (*call).abandonBlock)
	serve(s, s.handlers, pb.Fsync, (*call).fsync)
	serve(s, s.handlers, pb.Complete, (*call).complete)
	serve(s, s.handlers, pb.RenewLease, (*call).renewLease)
	serve(s, s.handlers, pb.RecoverLease, (*call).recoverLease)
	serve(s, s.handlers, pb.UpdateBlockForPipeline, (*call).updateBlockForPipeline)
}

func (c *call) create(r *pb.CreateRequestProto) (*pb.CreateResponseProto, error) {
	if policy := r.GetEcPolicyName(); policy != "" && policy != "replication" {
		return nil, rpc.Errorf(classUnsupported, "Hyrax does not serve the erasure coding policy %.100q", policy)
	}
	if policy := r.GetStoragePolicy(); policy != "" && policy != "HOT" {
		return nil, rpc.Errorf(classUnsupported, "Hyrax does not serve the storage policy %.100q", policy)
	}
	has := func(flag pb.CreateFlagProto) bool { return r.GetCreateFlag()&uint32(flag) != 0 }
	create := &namespace.Create{
		Path: r.GetSrc(), Holder: r.GetClientName(), Mode: modeOf(r.GetMasked()), Parents: r.GetCreateParent(),
		Replication: int64(r.GetReplication()), BlockSize: int64(r.GetBlockSize()),
		Overwrite: has(pb.CreateFlagProto_OVERWRITE), MustExist: !has(pb.CreateFlagProto_CREATE),
	}
	result, err := c.submit(create)
	if namespace.Is(err, namespace.BeingWritten) && c.recoverIfSilent(create.Path) {
		result, err = c.submit(create)
	}
	if err != nil {
		return nil, err
	}
	c.leases.renew(create.Holder, c.now())
	return &pb.CreateResponseProto{Fs: status("", &result.Inode)}, nil
}

func written(b *pb.ExtendedBlockProto) namespace.Written {
	return namespace.Written{Block: namespace.BlockID(b.GetBlockId()), Length: int64(b.GetNumBytes())}
}

func (c *call) addBlock(r *pb.AddBlockRequestProto) (*pb.AddBlockResponseProto, error) {
	add := &namespace.AddBlock{
		Writer:   namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetClientName()},
		Previous: written(r.GetPrevious()),
	}
	// A leader has applied all that was answered, and the command checks again.
	var file namespace.Inode
	held := func(v namespace.View) (err error) {
		file, err = v.Held(add.Writer)
		return err
	}
	err := c.Group.ReadLocal(func(r replog.Reader) error { return held(namespace.View{Reader: r, User: c.user}) })
	if err != nil {
		if err = c.read(held); err != nil { // this node may have been deposed
			return nil, err
		}
	}
	if add.Nodes, err = c.place(r, &file); err != nil {
		return nil, err
	}
	result, err := c.submit(add)
	if err != nil {
		return nil, err
	}
	if len(result.Blocks) != 1 {
		return nil, errReusedCallID
	}
	c.leases.renew(add.Writer.Holder, c.now())
	block := namespace.Extent{Offset: result.Offset, Block: result.Blocks[0]}
	return &pb.AddBlockResponseProto{Block: c.newLocator().block(block, block.Nodes, auth.Read|auth.Write)}, nil
}

var errReusedCallID = rpc.Errorf(rpc.ClassIO, "the client gave this call the id of a different one")

func (c *call) members(excluded []*pb.DatanodeInfoProto) (ids []namespace.NodeID) {
	for _, member := range c.Mesh.Members() {
		isMember := func(node *pb.DatanodeInfoProto) bool { return node.GetId().GetDatanodeUuid() == member.ID.String() }
		if !slices.ContainsFunc(excluded, isMember) {
			ids = append(ids, namespace.NodeID(member.ID))
		}
	}
	return ids
}

func (c *call) place(r *pb.AddBlockRequestProto, file *namespace.Inode) ([]namespace.NodeID, error) {
	p, err := c.awaitPlacement(c.members(r.GetExcludeNodes()), int(file.Replication), file.BlockSize)
	switch {
	case err != nil || len(p.Nodes) > 0:
		return p.Nodes, err
	case p.Full > 0:
		return nil, fmt.Errorf("cannot write %.300s: the disk is full on every node that could take a block (%d); "+
			"delete files, free space on those disks, or add a node", r.GetSrc(), p.Full)
	}
	return nil, fmt.Errorf("cannot write %.300s: no node can take a block, and the writer has failed on %d; "+
		"check that the nodes are up, that their disks are not full, and that this client can reach their data ports", r.GetSrc(), len(r.GetExcludeNodes()))
}

func (c *call) awaitPlacement(members []namespace.NodeID, replicas int, size int64) (roster.Placement, error) {
	request := roster.Request{Members: members, Writer: c.nearest(), Replicas: replicas, Size: size}
	for start := time.Now(); ; {
		p := c.roster.Place(c.now(), request)
		if p.Arrival == nil || time.Since(start) > placementPatience {
			return p, nil
		}
		select {
		case <-p.Arrival:
		case <-time.After(roster.Grace):
		case <-c.reign.Done():
			return p, replog.ErrNotLeader
		case <-c.ctx.Done():
			return p, c.ctx.Err()
		}
	}
}

func (c *call) abandonBlock(r *pb.AbandonBlockRequestProto) (*pb.AbandonBlockResponseProto, error) {
	writer := namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetHolder()}
	_, err := c.submit(&namespace.AbandonBlock{Writer: writer, Block: written(r.GetB()).Block})
	return nil, err
}

func (c *call) fsync(r *pb.FsyncRequestProto) (*pb.FsyncResponseProto, error) {
	writer := namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetClient()}
	_, err := c.submit(&namespace.Sync{Writer: writer, Length: r.GetLastBlockLength()})
	return nil, err
}

// complete need not wait for a report: DataNodes sync before their last ack.
func (c *call) complete(r *pb.CompleteRequestProto) (*pb.CompleteResponseProto, error) {
	writer := namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetClientName()}
	_, err := c.submit(&namespace.Complete{Writer: writer, Last: written(r.GetLast())})
	return &pb.CompleteResponseProto{Result: new(true)}, err
}

// errBrokenPipeline answers the calls with which a stock writer starts to replace
// a failed node, and so is the error that its user sees.
var errBrokenPipeline = errors.New("a node stopped or ran out of disk in the middle of a block, and Hyrax does not serve " +
	"pipeline recovery; check the nodes and their free space, and write the file again")

// updateBlockForPipeline also comes from colinmarc/hdfs, after every block that it
// has written in full. Such a block needs no new stamp, and gets no token.
func (c *call) updateBlockForPipeline(r *pb.UpdateBlockForPipelineRequestProto) (*pb.UpdateBlockForPipelineResponseProto, error) {
	block, err := c.block(written(r.GetBlock()).Block)
	if err != nil {
		return nil, err
	}
	if block.ID == 0 {
		return nil, &namespace.Error{Fault: namespace.NotFound, Message: "the file was deleted while it was being written"}
	}
	if slices.ContainsFunc(c.inspect(&block, false), func(r *heartbeat.Replica) bool { return r == nil || !r.Finalized }) {
		return nil, errBrokenPipeline
	}
	return &pb.UpdateBlockForPipelineResponseProto{Block: c.newLocator().block(namespace.Extent{Block: block}, nil, 0)}, nil
}
