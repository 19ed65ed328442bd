package datanode

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

func (s *Server) serveWrite(conn *transfer.Conn) error {
	var request hdfspb.OpWriteBlockProto
	if err := conn.Read(&request); err != nil {
		return refusal(err)
	}
	if err := s.authorize(request.GetHeader(), auth.Write); err != nil {
		return refusal(err)
	}
	if stage := request.GetStage(); stage != hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE {
		return unsupported("the write stage " + stage.String())
	}
	scheme, err := transfer.Scheme(request.GetRequestedChecksum())
	if err != nil {
		return refusal(err)
	}
	if len(request.Targets) >= maxPipeline {
		return refusal(fmt.Errorf("a pipeline of %d nodes is over the limit of %d", len(request.Targets)+1, maxPipeline))
	}
	block := request.GetHeader().GetBaseHeader().GetBlock()
	replica, err := s.cfg.Store.Create(block.GetBlockId(), block.GetGenerationStamp(), scheme)
	if err != nil {
		return refusal(err)
	}
	replica.DropBehind = request.GetCachingStrategy().GetDropBehind()
	r := &receiver{upstream: conn, replica: replica, scheme: scheme, downstream: len(request.Targets)}
	if r.downstream > 0 {
		if r.mirror, err = s.startMirror(&request); err != nil {
			// No byte was taken, and the writer will ask for another block.
			if err := s.cfg.Store.Delete(block.GetBlockId()); err != nil {
				s.cfg.Logger.Warn("cannot drop an empty replica", "block", block.GetBlockId(), "error", err)
			}
			return mirrorRefusal(err, request.Targets[0])
		}
	}
	err = errors.Join(r.run(), replica.Close())
	if err != nil {
		s.cfg.Logger.Warn("a block's write ended early", "block", block.GetBlockId(), "error", err)
		conn.Drain()
	}
	return err
}

// startMirror passes a write on to the next node, which is found by its id alone.
func (s *Server) startMirror(request *hdfspb.OpWriteBlockProto) (*transfer.Call, error) {
	uuid := request.Targets[0].GetId().GetDatanodeUuid()
	id, err := mesh.ParseID(uuid)
	member, known := s.cfg.Mesh.Member(id)
	if err != nil || !known {
		return nil, fmt.Errorf("%.64q is not a node of this cluster", uuid)
	}
	forward := &hdfspb.OpWriteBlockProto{
		Header: request.Header, Targets: request.Targets[1:], Stage: request.Stage, PipelineSize: request.PipelineSize,
		MinBytesRcvd: request.MinBytesRcvd, MaxBytesRcvd: request.MaxBytesRcvd,
		LatestGenerationStamp: request.LatestGenerationStamp, RequestedChecksum: request.RequestedChecksum, CachingStrategy: request.CachingStrategy,
	}
	address := member.Address(mesh.Data).String()
	return s.mirrors.Start(s.ctx, address, transfer.Timeout(len(request.Targets)), func(conn *transfer.Conn) error {
		conn.QueueOp(transfer.OpWrite, forward)
		return nil
	})
}

// mirrorRefusal blames the mirror, unless that blames a node after it.
func mirrorRefusal(err error, mirror *hdfspb.DatanodeInfoProto) *transfer.StatusError {
	refused, ok := errors.AsType[*transfer.StatusError](err)
	if !ok {
		refused = refusal(err)
	}
	refused.BadLink = cmp.Or(refused.BadLink, transfer.Link(mirror))
	return refused
}
