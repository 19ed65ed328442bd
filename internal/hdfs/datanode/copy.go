package datanode

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	length, header := new(uint64(replica.Length)), s.ownHeader(replica.ID, replica.Stamp, auth.Write)
	header.ClientName = new(hex.EncodeToString([]byte(replica.Cuts))) // the request has no other room for them
	call, err := s.callTarget(target, transfer.Timeout(0), func(conn *transfer.Conn) error {
		conn.Silence = s.cfg.silence
		conn.QueueOp(transfer.OpWrite, &hdfspb.OpWriteBlockProto{
			Header: header, Stage: &stage, PipelineSize: new(uint32(0)),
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
	var cuts blockstore.Cuts
	if encoded, err := hex.DecodeString(request.GetHeader().GetClientName()); err != nil || cuts.UnmarshalBinary(encoded) != nil {
		cuts = unknownCuts(stamp)
	}
	incoming, err := s.cfg.Store.Copy(block.GetBlockId(), stamp, scheme)
	if err != nil {
		return refusal(err)
	}
	defer incoming.Close()
	conn.Timeout = transfer.Timeout(0)
	if err := conn.Send(success()); err != nil {
		return err
	}
	if err := receiveCopy(conn, incoming, scheme, new(int64), length, func(int) error { return nil }); err != nil {
		return refusal(err)
	}
	held, err := incoming.Publish(state, cuts, func(old blockstore.Replica) bool { return sound(old, stamp, length) })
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

// receiveCopy stores a stream of packets, from offset to length, and reads it to its end. It moves offset
// past what it has stored, which after a checksum error is all that came before the damaged chunk.
func receiveCopy(conn *transfer.Conn, to *blockstore.Copy, scheme checksum.Scheme, offset *int64, length int64, pace func(bytes int) error) error {
	for {
		p, err := conn.ReadPacket(scheme)
		switch {
		case err != nil:
			return err
		case p.Last != (*offset >= length) || p.Last != (p.Length == 0) || !p.Last && p.Offset != *offset:
			return fmt.Errorf("a copy of %d bytes has a packet of %d at %d, where the next byte is %d", length, p.Length, p.Offset, *offset)
		case p.Last:
			return nil
		}
		data, err := readData(conn, p, scheme)
		end := min(p.Offset+int64(p.Length), length) // the source's last chunk may go on
		if mismatch, ok := errors.AsType[*checksum.MismatchError](err); ok {
			end = min(mismatch.Offset, length)
		} else if err != nil {
			end = p.Offset
		}
		if sound := data[:end-p.Offset]; len(sound) > 0 {
			if len(sound) < p.Length {
				p.Sums = scheme.Append(nil, sound)
			}
			if failure := to.Write(p.Offset, sound, p.Sums); failure != nil {
				err = failure
			} else {
				*offset, err = end, cmp.Or(pace(len(sound)), err)
			}
		}
		if transfer.PutBuffer(data); err != nil {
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
	var copied partialCopy
	defer copied.close()
	failures := map[uint64]error{}
	for before := int64(-1); copied.length > before; {
		before = copied.length
		for _, source := range order.From {
			if err = s.pull(ctx, order, mesh.ID(source), &copied); err == nil {
				held, err = copied.Publish(blockstore.Finalized, s.cutsAt(ctx, mesh.ID(source), order), keep)
				return new(heartbeat.Describe(held)), err
			} else if ctx.Err() != nil || errors.Is(err, blockstore.ErrFull) {
				return nil, err
			} else if isMismatch(err) && !isMismatch(failures[source]) {
				s.accuse(mesh.ID(source), order.Block)
			}
			failures[source] = fmt.Errorf("from %v: %w", mesh.ID(source), err)
		}
	}
	return nil, fmt.Errorf("no node gave byte %d of block %d: %w", copied.length, order.Block, errors.Join(slices.Collect(maps.Values(failures))...))
}

// unknownCuts vouch for no version of a block before the given one.
func unknownCuts(stamp uint64) blockstore.Cuts { return blockstore.Cuts("").With(stamp, 0) }

func (s *Server) cutsAt(ctx context.Context, source mesh.ID, order *heartbeat.Fetch) blockstore.Cuts {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.silence)
	defer cancel()
	replica, err := heartbeat.InspectMethod.Call(ctx, s.cfg.Mesh.To(source), &heartbeat.Inspect{Block: order.Block})
	if err != nil || replica.Missing {
		return unknownCuts(order.Stamp)
	}
	return replica.Cuts
}

// partialCopy is a copy that several sources may add to. It starts with the first that answers.
type partialCopy struct {
	*blockstore.Copy
	scheme checksum.Scheme
	length int64
}

func (c *partialCopy) close() {
	if c.Copy != nil {
		_ = c.Close() // a restart drops what is left
	}
}

func (s *Server) pull(ctx context.Context, order *heartbeat.Fetch, source mesh.ID, to *partialCopy) error {
	call, err := s.call(ctx, source, 2*s.cfg.silence, func(conn *transfer.Conn) error {
		conn.QueueOp(transfer.OpRead, &hdfspb.OpReadBlockProto{
			Header: s.ownHeader(order.Block, order.Stamp, auth.Read), Offset: new(uint64(to.length)), Len: new(uint64(order.Length - to.length)),
		})
		return nil
	})
	if err != nil {
		return err
	}
	scheme, err := transfer.Scheme(call.Response.GetReadOpChecksumInfo().GetChecksum())
	if err == nil && to.Copy == nil {
		to.scheme = scheme
		to.Copy, err = s.cfg.Store.Copy(order.Block, order.Stamp, scheme)
	} else if err == nil && scheme != to.scheme {
		err = errors.New("its checksums are of another kind than those of the first source")
	}
	if err == nil {
		err = receiveCopy(call.Conn, to.Copy, scheme, &to.length, order.Length, func(bytes int) error { return s.throttle(ctx, order.Bandwidth, bytes) })
	}
	if err == nil && call.Send(&hdfspb.ClientReadStatusProto{Status: hdfspb.Status_CHECKSUM_OK.Enum()}) == nil {
		call.Reuse()
	} else {
		call.Close()
	}
	return err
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
