package namenode

import (
	"github.com/hyrax-data/hyrax/internal/auth"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func (s *service) serveFiles() {
	serve(s, s.handlers, pb.GetBlockLocations, (*call).getBlockLocations)
	serve(s, s.handlers, pb.GetLocatedFileInfo, (*call).getLocatedFileInfo)
	serve(s, s.handlers, pb.GetPreferredBlockSize, (*call).getPreferredBlockSize)
	serve(s, s.handlers, pb.IsFileClosed, (*call).isFileClosed)
	serve(s, s.handlers, pb.ReportBadBlocks, (*call).reportBadBlocks)
	serveChange(s, pb.Create, (*call).create)
	serve(s, s.handlers, pb.AddBlock, (*call).addBlock)
	serve(s, s.handlers, pb.AbandonBlock, (*call).abandonBlock)
	serveChange(s, pb.Fsync, (*call).fsync)
	serveChange(s, pb.Complete, (*call).complete)
	serve(s, s.handlers, pb.RenewLease, (*call).renewLease)
	serve(s, s.handlers, pb.RecoverLease, (*call).recoverLease)
}

func (c *call) create(r *pb.CreateRequestProto) (none change[pb.CreateResponseProto], _ error) {
	if policy := r.GetEcPolicyName(); policy != "" && policy != "replication" {
		return none, rpc.Errorf(classUnsupported, "Hyrax does not serve the erasure coding policy %.100q", policy)
	}
	if policy := r.GetStoragePolicy(); policy != "" && policy != "HOT" {
		return none, rpc.Errorf(classUnsupported, "Hyrax does not serve the storage policy %.100q", policy)
	}
	has := func(flag pb.CreateFlagProto) bool { return r.GetCreateFlag()&uint32(flag) != 0 }
	create := &namespace.Create{
		Path: r.GetSrc(), Holder: r.GetClientName(), Permission: permissionOf(r.GetMasked(), r.GetUnmasked()), Parents: r.GetCreateParent(),
		Replication: int64(r.GetReplication()), BlockSize: int64(r.GetBlockSize()),
		Overwrite: has(pb.CreateFlagProto_OVERWRITE), MustExist: !has(pb.CreateFlagProto_CREATE),
	}
	c.leases.renew(create.Holder, c.now())
	return changeBy(create, func(result *namespace.Result, err error) (*pb.CreateResponseProto, error) {
		if err != nil {
			if result, err = c.resubmitOnceFree(create.Path, create, 0, err); err != nil {
				return nil, err
			}
		}
		return &pb.CreateResponseProto{Fs: status("", &result.Inode)}, nil
	})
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
	if namespace.Is(err, namespace.OverSpaceQuota) && add.Previous.Block == file.Tail {
		// The writer gives up and leaves the file open. Listings should show what it did write.
		_, _ = c.commit(&namespace.Sync{Writer: add.Writer, Length: add.Previous.Length}, replog.Call{})
	}
	if err != nil {
		return nil, err
	}
	if len(result.Blocks) != 1 {
		return nil, errReusedCallID
	}
	c.leases.renew(add.Writer.Holder, c.now())
	block := namespace.Extent{Offset: result.Offset, Block: result.Blocks[0]}
	return &pb.AddBlockResponseProto{Block: c.newLocator().block(block, block.Nodes, auth.Write)}, nil
}

var errReusedCallID = rpc.Errorf(rpc.ClassIO, "the client gave this call the id of a different one")

func (c *call) abandonBlock(r *pb.AbandonBlockRequestProto) (*pb.AbandonBlockResponseProto, error) {
	writer := namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetHolder()}
	_, err := c.submit(&namespace.AbandonBlock{Writer: writer, Block: written(r.GetB()).Block})
	return nil, err
}

func (*call) fsync(r *pb.FsyncRequestProto) (change[pb.FsyncResponseProto], error) {
	writer := namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetClient()}
	return changeBy(&namespace.Sync{Writer: writer, Length: r.GetLastBlockLength()}, respondEmpty[pb.FsyncResponseProto])
}

// complete need not wait for a report: DataNodes sync before their last ack.
func (*call) complete(r *pb.CompleteRequestProto) (change[pb.CompleteResponseProto], error) {
	writer := namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetClientName()}
	return changeBy(&namespace.Complete{Writer: writer, Last: written(r.GetLast())}, func(_ *namespace.Result, err error) (*pb.CompleteResponseProto, error) {
		return &pb.CompleteResponseProto{Result: new(true)}, err
	})
}
