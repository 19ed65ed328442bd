package namenode

import (
	"slices"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

func (s *service) serveReopening() {
	serve(s, s.handlers, pb.Append, (*call).append)
	serve(s, s.handlers, pb.Truncate, (*call).truncate)
	serve(s, s.handlers, commit.UndoMethod, (*call).undo)
	serve(s, s.handlers, pb.Concat, (*call).concat)
	serve(s, s.handlers, pb.UpdateBlockForPipeline, (*call).updateBlockForPipeline)
	serve(s, s.handlers, pb.UpdatePipeline, (*call).updatePipeline)
	serve(s, s.handlers, pb.GetAdditionalDatanode, (*call).getAdditionalDatanode)
}

func (c *call) append(r *pb.AppendRequestProto) (*pb.AppendResponseProto, error) {
	census := c.fullCensus()
	command := &namespace.Append{
		Path: r.GetSrc(), Holder: r.GetClientName(), NewBlock: r.GetFlag()&uint32(pb.CreateFlagProto_NEW_BLOCK) != 0,
		Down: census.Select(func(n *placement.Node) bool { return n.Presence != placement.Alive }),
	}
	c.leases.renew(command.Holder, c.now())
	result, err := c.submitOnceFree(command.Path, command, 0)
	if err != nil {
		return nil, err
	}
	response := &pb.AppendResponseProto{Stat: status("", &result.Inode)}
	if len(result.Blocks) == 0 {
		return response, nil
	}
	block, locator := namespace.Extent{Offset: result.Offset, Block: result.Blocks[0]}, c.newLocator()
	block.Length = block.Kept
	nodes := census.ReadOrder(&block.Block, locator.reader)
	response.Block = locator.block(block, nodes, auth.Write)
	// A stock writer with default settings fails if its pipeline is short of this number and no node can be added.
	spares, _ := census.Choose(placement.Request{Count: 1, Existing: nodes, Excluded: block.Leaving, Size: result.Inode.BlockSize})
	if len(spares) == 0 {
		response.Stat.BlockReplication = new(min(uint32(len(nodes)), uint32(result.Inode.Replication)))
	}
	return response, nil
}

// truncate answers true once the file is closed at its new length, which is at once unless the last block's nodes are down.
func (c *call) truncate(r *pb.TruncateRequestProto) (*pb.TruncateResponseProto, error) {
	length := int64(r.GetNewLength())
	done, err := c.shorten(length, func(step int) (*namespace.Result, error) {
		return c.submitOnceFree(r.GetSrc(), &namespace.Truncate{Path: r.GetSrc(), Length: length}, step)
	})
	return &pb.TruncateResponseProto{Result: done}, err
}

func (c *call) undo(r *commit.UndoRequest) (*struct{}, error) {
	command := &namespace.Undo{Writer: namespace.Writer{File: namespace.InodeID(r.File), Path: r.Path, Holder: r.Client}, Created: r.Created, Length: r.Length}
	_, err := c.shorten(max(r.Length, 0), func(step int) (*namespace.Result, error) { return c.submitStep(command, step) })
	return nil, err
}

// shorten takes steps until a file has the given length, and reports whether it could then be closed.
func (c *call) shorten(length int64, take func(step int) (*namespace.Result, error)) (done *bool, err error) {
	for step := 0; ; step++ {
		result, err := take(step)
		if err != nil {
			return nil, err
		}
		if result.Inode.Size() > length {
			continue
		}
		if err = c.recover(&result.Inode); namespace.Is(err, namespace.BeingWritten) {
			err = nil // it was closed, and has been opened again
		}
		return asResult(err, namespace.Recovering)
	}
}

func (c *call) concat(r *pb.ConcatRequestProto) (*pb.ConcatResponseProto, error) {
	_, err := c.submit(&namespace.Concat{Path: r.GetTrg(), Sources: r.GetSrcs()})
	return nil, err
}

func (c *call) updateBlockForPipeline(r *pb.UpdateBlockForPipelineRequestProto) (*pb.UpdateBlockForPipelineResponseProto, error) {
	result, err := c.submit(&namespace.Restamp{Block: written(r.GetBlock()).Block, Holder: r.GetClientName()})
	if err != nil {
		return nil, err
	}
	if len(result.Blocks) != 1 {
		return nil, errReusedCallID
	}
	block := namespace.Extent{Block: result.Blocks[0]}
	block.Stamp, block.Length = result.Epoch, written(r.GetBlock()).Length
	return &pb.UpdateBlockForPipelineResponseProto{Block: c.newLocator().block(block, nil, auth.Write)}, nil
}

func (c *call) updatePipeline(r *pb.UpdatePipelineRequestProto) (*pb.UpdatePipelineResponseProto, error) {
	_, err := c.submit(&namespace.Repipe{
		Block: written(r.GetNewBlock()).Block, Holder: r.GetClientName(), Stamp: r.GetNewBlock().GetGenerationStamp(), Nodes: c.nodeIDs(r.GetNewNodes()...),
	})
	return nil, err
}

// getAdditionalDatanode answers with the nodes that the writer has, and as many more as there are.
func (c *call) getAdditionalDatanode(r *pb.GetAdditionalDatanodeRequestProto) (*pb.GetAdditionalDatanodeResponseProto, error) {
	var file namespace.Inode
	var block namespace.Extent
	err := c.read(func(v namespace.View) (err error) {
		if file, err = v.Held(namespace.Writer{File: namespace.InodeID(r.GetFileId()), Path: r.GetSrc(), Holder: r.GetClientName()}); err == nil {
			block, _ = v.LastExtent(&file)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if file.Tail == 0 || file.Tail != written(r.GetBlk()).Block {
		return nil, &namespace.Error{Fault: namespace.Impossible, Message: "that is not the block being written"}
	}
	nodes := c.nodeIDsOf(r.GetExistings())
	added, _ := c.fullCensus().Choose(placement.Request{
		Count: int(min(r.GetNumAdditionalNodes(), uint32(file.Replication))), Existing: nodes,
		Excluded: slices.Concat(c.nodeIDsOf(r.GetExcludes()), block.Leaving), Size: file.BlockSize,
	})
	block.Stamp, block.Length = r.GetBlk().GetGenerationStamp(), written(r.GetBlk()).Length
	return &pb.GetAdditionalDatanodeResponseProto{Block: c.newLocator().block(block, append(nodes, added...), auth.Write)}, nil
}
