package datanode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

// ownTokenLifetime outlasts any difference between two nodes' clocks that clients' tokens do.
const ownTokenLifetime = 10 * time.Hour

// serveTransfer copies a replica to the nodes that a writer is adding to its pipeline.
func (s *Server) serveTransfer(conn *transfer.Conn) error {
	var request hdfspb.OpTransferBlockProto
	if err := conn.Read(&request); err != nil {
		return refusal(err)
	}
	header := request.GetHeader().GetBaseHeader()
	replica, err := s.open(header, auth.Write, 0, header.GetBlock().GetNumBytes())
	if err != nil {
		return refusal(err)
	}
	defer replica.Close()
	if len(request.Targets) >= maxPipeline {
		return refusal(fmt.Errorf("%d targets are over the limit of %d", len(request.Targets), maxPipeline))
	}
	for _, target := range request.Targets {
		if err := s.push(replica, target); err != nil {
			return mirrorRefusal(err, target)
		}
	}
	return conn.Send(success())
}

func (s *Server) push(replica *blockstore.Reader, target *hdfspb.DatanodeInfoProto) error {
	stage := hdfspb.OpWriteBlockProto_TRANSFER_RBW
	if replica.State == blockstore.Finalized {
		stage = hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED
	}
	length := new(uint64(replica.Length))
	call, err := s.callTarget(target, transfer.Timeout(0), func(conn *transfer.Conn) error {
		conn.Silence = s.cfg.silence
		conn.QueueOp(transfer.OpWrite, &hdfspb.OpWriteBlockProto{
			Header: s.ownHeader(replica.ID, replica.Stamp, auth.Write), Stage: &stage, PipelineSize: new(uint32(0)),
			MinBytesRcvd: length, MaxBytesRcvd: length, LatestGenerationStamp: &replica.Stamp, RequestedChecksum: transfer.SchemeProto(replica.Scheme),
		})
		return nil
	})
	if err != nil {
		return err
	}
	defer call.Close()
	if err := sendPackets(call.Conn, replica, 0, replica.Length); err != nil {
		return err
	}
	call.Silence = 0 // the target syncs
	if _, err = call.ReadResponse(); isMismatch(err) {
		s.cfg.Store.Suspect(replica.ID)
	}
	return err
}

// takeTransfer is the other end of push: a response, packets with no acks, and another response.
func (s *Server) takeTransfer(conn *transfer.Conn, request *hdfspb.OpWriteBlockProto, scheme checksum.Scheme) error {
	if len(request.Targets) > 0 {
		return unsupported("a transfer through a pipeline")
	}
	block, length, state := request.GetHeader().GetBaseHeader().GetBlock(), int64(request.GetMinBytesRcvd()), blockstore.Interrupted
	if request.GetStage() == hdfspb.OpWriteBlockProto_TRANSFER_FINALIZED {
		state = blockstore.Finalized
	}
	stamp := block.GetGenerationStamp()
	incoming, err := s.cfg.Store.Copy(block.GetBlockId(), stamp, scheme)
	if err != nil {
		return refusal(err)
	}
	defer incoming.Close()
	conn.Timeout = transfer.Timeout(0)
	if err := conn.Send(success()); err != nil {
		return err
	}
	if err := receiveCopy(conn, incoming, scheme, length, func(int) error { return nil }); err != nil {
		return refusal(err)
	}
	held, err := incoming.Publish(state, func(old blockstore.Replica) bool { return sound(old, stamp, length) })
	if err == nil && held.Stamp != stamp {
		err = fmt.Errorf("block %d has a later stamp here: %w", held.ID, blockstore.ErrExists)
	}
	if err != nil {
		return refusal(err)
	}
	return conn.Send(success())
}

func sound(r blockstore.Replica, stamp uint64, length int64) bool {
	return !r.Corrupt && r.Stamp == stamp && r.Length >= length
}

// receiveCopy stores the first length bytes of a stream of packets, and reads it to its end.
func receiveCopy(conn *transfer.Conn, to *blockstore.Copy, scheme checksum.Scheme, length int64, pace func(bytes int) error) error {
	for offset := int64(0); ; {
		p, err := conn.ReadPacket(scheme)
		switch {
		case err != nil:
			return err
		case p.Offset != offset || p.Last != (offset >= length) || p.Last != (p.Length == 0):
			return fmt.Errorf("a copy of %d bytes has a packet of %d at %d, where the next byte is %d", length, p.Length, p.Offset, offset)
		case p.Last:
			return nil
		}
		data, err := readData(conn, p, scheme)
		if offset += int64(p.Length); err == nil && offset > length { // the source's last chunk goes on past the end
			data = data[:length-p.Offset]
			p.Sums = scheme.Append(nil, data)
		}
		if err == nil {
			err = to.Write(p.Offset, data, p.Sums)
		}
		if transfer.PutBuffer(data); err == nil {
			err = pace(p.Length)
		}
		if err != nil {
			return err
		}
	}
}

// fetch carries out a heartbeat.Fetch.
func (s *Server) fetch(ctx context.Context, order *heartbeat.Fetch) (*heartbeat.Replica, error) {
	if !s.enter() {
		return nil, blockstore.ErrClosed
	}
	defer s.serving.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	defer s.fetches.Take(order.Block)()

	keep := func(r blockstore.Replica) bool {
		return r.Stamp > order.Stamp || r.Stamp == order.Stamp && r.State == blockstore.Writing || sound(r, order.Stamp, order.Length)
	}
	held, err := s.cfg.Store.Stat(order.Block)
	if err == nil && held.Stamp == order.Stamp && held.State != blockstore.Writing {
		held, err = s.cfg.Store.Verify(ctx, order.Block)
	}
	if err == nil && keep(held) {
		return new(heartbeat.Describe(held)), nil
	}
	failures := []error{fmt.Errorf("no node gave block %d whole", order.Block)}
	for _, source := range order.From {
		if held, err = s.pull(ctx, order, mesh.ID(source), keep); err == nil {
			return new(heartbeat.Describe(held)), nil
		} else if ctx.Err() != nil || errors.Is(err, blockstore.ErrFull) {
			return nil, err
		} else if isMismatch(err) {
			s.accuse(mesh.ID(source), order.Block)
		}
		failures = append(failures, fmt.Errorf("from %v: %w", mesh.ID(source), err))
	}
	return nil, errors.Join(failures...)
}

func (s *Server) pull(ctx context.Context, order *heartbeat.Fetch, source mesh.ID, keep func(blockstore.Replica) bool) (held blockstore.Replica, err error) {
	call, err := s.call(ctx, source, 2*s.cfg.silence, func(conn *transfer.Conn) error {
		conn.QueueOp(transfer.OpRead, &hdfspb.OpReadBlockProto{
			Header: s.ownHeader(order.Block, order.Stamp, auth.Read), Offset: new(uint64(0)), Len: new(uint64(order.Length)),
		})
		return nil
	})
	if err != nil {
		return held, err
	}
	scheme, err := transfer.Scheme(call.Response.GetReadOpChecksumInfo().GetChecksum())
	var incoming *blockstore.Copy
	if err == nil {
		incoming, err = s.cfg.Store.Copy(order.Block, order.Stamp, scheme)
	}
	if err == nil {
		defer incoming.Close()
		err = receiveCopy(call.Conn, incoming, scheme, order.Length, func(bytes int) error { return s.throttle(ctx, order.Bandwidth, bytes) })
	}
	if err == nil && call.Send(&hdfspb.ClientReadStatusProto{Status: hdfspb.Status_CHECKSUM_OK.Enum()}) == nil {
		call.Reuse()
	} else {
		call.Close()
	}
	if err != nil {
		return held, err
	}
	return incoming.Publish(blockstore.Finalized, keep)
}

func (s *Server) throttle(ctx context.Context, bandwidth int64, bytes int) error {
	if bandwidth <= 0 {
		return nil
	}
	s.bandwidth.SetLimit(rate.Limit(bandwidth))
	for burst := s.bandwidth.Burst(); bytes > 0; bytes -= burst {
		if err := s.bandwidth.WaitN(ctx, min(bytes, burst)); err != nil {
			return err
		}
	}
	return nil
}

// accuse has a source check its replica, since sendfile hides damage from it. It then tells the NameNode.
func (s *Server) accuse(source mesh.ID, block uint64) {
	s.serving.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, readerTimeout)
		defer cancel()
		_, _ = heartbeat.InspectMethod.Call(ctx, s.cfg.Mesh.To(source), &heartbeat.Inspect{Block: block, Verify: true}) // or else its scanner will
	})
}

func isMismatch(err error) bool {
	refused, _ := errors.AsType[*transfer.StatusError](err)
	_, mismatch := errors.AsType[*checksum.MismatchError](err)
	return mismatch || refused != nil && refused.Status == hdfspb.Status_ERROR_CHECKSUM
}

// ownHeader starts a request that this node makes on its own authority.
func (s *Server) ownHeader(block, stamp uint64, access auth.Access) *hdfspb.ClientOperationHeaderProto {
	token := s.cfg.Keys.IssueBlock(block, access, time.Now().Add(ownTokenLifetime))
	return &hdfspb.ClientOperationHeaderProto{ClientName: new(""), BaseHeader: &hdfspb.BaseHeaderProto{
		Block: &hdfspb.ExtendedBlockProto{PoolId: new(""), BlockId: &block, GenerationStamp: &stamp},
		Token: &rpcpb.TokenProto{Identifier: token.Identifier, Password: token.Password, Kind: &token.Kind, Service: &token.Service},
	}}
}
