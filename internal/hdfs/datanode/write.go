package datanode

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// mirrorName is the client's name in a request to a mirror.
const mirrorName = "hyrax" + transfer.Listening

func (s *Server) serveWrite(conn *transfer.Conn) error {
	var request hdfspb.OpWriteBlockProto
	if err := conn.Read(&request); err != nil {
		return refusal(err)
	}
	if err := s.authorize(request.GetHeader().GetBaseHeader(), auth.Write); err != nil {
		return refusal(err)
	}
	scheme, err := transfer.Scheme(request.GetRequestedChecksum())
	if err != nil {
		return refusal(err)
	}
	if len(request.Targets) >= maxPipeline {
		return refusal(fmt.Errorf("a pipeline of %d nodes is over the limit of %d", len(request.Targets)+1, maxPipeline))
	}
	switch stage := request.GetStage(); stage {
	case hdfspb.OpWriteBlockProto_TRANSFER_RBW, hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED:
		return s.takeTransfer(conn, &request, scheme)
	case hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE, hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY,
		hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND, hdfspb.OpWriteBlockProto_PIPELINE_SETUP_APPEND_RECOVERY,
		hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY:
		return s.servePipeline(conn, &request, scheme)
	default:
		return unsupported("a write that starts at the stage " + stage.String())
	}
}

func (s *Server) servePipeline(conn *transfer.Conn, request *hdfspb.OpWriteBlockProto, scheme checksum.Scheme) error {
	conn.Timeout = transfer.Timeout(len(request.Targets) + 1)
	r := &receiver{upstream: &upstream{Conn: conn}, scheme: scheme, downstream: len(request.Targets)}
	if strings.HasSuffix(request.GetHeader().GetClientName(), transfer.Listening) {
		r.startPulses(s.cfg.silence, r.downstream)
		defer r.stopPulses()
	}
	var err error
	if r.replica, err = s.setUp(request, scheme); err != nil {
		return refusal(err)
	}
	block := request.GetHeader().GetBaseHeader().GetBlock().GetBlockId()
	if r.downstream > 0 {
		if r.mirror, err = s.startMirror(request); err != nil {
			if err := s.undoSetUp(request, r.replica); err != nil {
				s.cfg.Logger.Warn("cannot release a replica", "block", block, "error", err)
			}
			return mirrorRefusal(err, request.Targets[0])
		}
	}
	if r.replica == nil { // no packets follow
		if r.mirror != nil {
			r.mirror.Reuse()
		}
		return r.accept()
	}
	r.replica.DropBehind = request.GetCachingStrategy().GetDropBehind()
	if err = errors.Join(r.run(), r.replica.Close()); err != nil {
		s.cfg.Logger.Warn("a block's write ended early", "block", block, "error", err)
		conn.Drain()
	}
	return err
}

// setUp readies this node's replica for a stage. After a close recovery there is nothing left to write, and it returns nil.
func (s *Server) setUp(request *hdfspb.OpWriteBlockProto, scheme checksum.Scheme) (*blockstore.Writer, error) {
	block := request.GetHeader().GetBaseHeader().GetBlock()
	revision := blockstore.Revision{
		ID: block.GetBlockId(), Oldest: block.GetGenerationStamp(), Length: int64(request.GetMinBytesRcvd()),
		Stamp: max(block.GetGenerationStamp(), request.GetLatestGenerationStamp()),
	}
	switch stage := request.GetStage(); {
	case stage == hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE:
		return s.cfg.Store.Create(revision.ID, revision.Stamp, scheme)
	case stage == hdfspb.OpWriteBlockProto_PIPELINE_CLOSE_RECOVERY:
		_, err := s.cfg.Store.Settle(revision)
		return nil, err
	case revision.Stamp == revision.Oldest:
		// colinmarc/hdfs appends so. With no new stamp to tell writers apart, the length must be exact.
	case stage == hdfspb.OpWriteBlockProto_PIPELINE_SETUP_STREAMING_RECOVERY:
		revision.Excess = blockstore.Keep // the same writer sends those bytes again
	default:
		revision.Excess = blockstore.Cut // they are of an append that came to nothing
	}
	if err := s.checkChunk(revision.ID, scheme); err != nil {
		return nil, err
	}
	return s.cfg.Store.Reopen(revision)
}

// checkChunk refuses to add chunks of one size to a replica of another. Their algorithms may differ.
func (s *Server) checkChunk(block uint64, scheme checksum.Scheme) error {
	replica, err := s.cfg.Store.Open(block)
	if err != nil {
		return err
	}
	defer replica.Close()
	if chunk := replica.Scheme.Chunk; chunk != scheme.Chunk {
		return fmt.Errorf("block %d has a checksum for every %d bytes, not %d: set dfs.bytes-per-checksum to %[2]d", block, chunk, scheme.Chunk)
	}
	return nil
}

func (s *Server) undoSetUp(request *hdfspb.OpWriteBlockProto, replica *blockstore.Writer) error {
	if replica == nil {
		return nil
	} else if request.GetStage() == hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE {
		return s.cfg.Store.Discard(replica) // no byte was taken
	}
	return replica.Close()
}

// startMirror passes a write on to the next node.
func (s *Server) startMirror(request *hdfspb.OpWriteBlockProto) (*transfer.Call, error) {
	forward := &hdfspb.OpWriteBlockProto{
		Header:  &hdfspb.ClientOperationHeaderProto{BaseHeader: request.GetHeader().GetBaseHeader(), ClientName: new(mirrorName)},
		Targets: request.Targets[1:], Stage: request.Stage, PipelineSize: request.PipelineSize,
		MinBytesRcvd: request.MinBytesRcvd, MaxBytesRcvd: request.MaxBytesRcvd,
		LatestGenerationStamp: request.LatestGenerationStamp, RequestedChecksum: request.RequestedChecksum, CachingStrategy: request.CachingStrategy,
	}
	return s.callTarget(request.Targets[0], transfer.Timeout(len(request.Targets)), func(conn *transfer.Conn) error {
		conn.Silence = s.cfg.silence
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
