package hdfs

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

const (
	// window is how many packets may be unacked. Their acks fit any socket's
	// buffer, so the writer reads them itself, when it must.
	window = 32
	// heartbeatEvery keeps the nodes from timing out an idle writer.
	heartbeatEvery = 20 * time.Second
)

// An action is what follows a packet's data.
type action int

const (
	goOn      action = iota
	syncBlock        // wait until it is durable
	endBlock         // finalize the block, and wait for that
)

// A pipeline writes one block to its nodes.
type pipeline struct {
	block  *hdfspb.LocatedBlockProto
	scheme checksum.Scheme

	mu          sync.Mutex // keeps heartbeats from between a packet's bytes
	call        *transfer.Call
	sent, acked int64 // packets
	sums        []byte
	heartbeat   *time.Timer
}

// startPipeline sets up a block's nodes and sends its first packet. A small
// one goes with the request, so that a small file takes one round trip.
func (c *Client) startPipeline(block *hdfspb.LocatedBlockProto, l layout.Layout, data []byte, then action) (*pipeline, error) {
	nodes := block.GetLocs()
	p := &pipeline{block: block, scheme: l.Scheme}
	eager := len(data) <= directRead
	var err error
	p.call, err = c.datanodes.Start(c.ctx, c.dataAddress(nodes[0]), transfer.Timeout(len(nodes)), func(conn *transfer.Conn) error {
		conn.QueueOp(transfer.OpWrite, c.writeRequest(block, l))
		if p.sent = 0; eager {
			return p.queue(conn, 0, data, then)
		}
		return nil
	})
	if err != nil {
		culprit := 0
		if refused, ok := errors.AsType[*transfer.StatusError](err); ok {
			culprit = max(0, slices.IndexFunc(nodes, func(node *hdfspb.DatanodeInfoProto) bool { return transfer.Link(node) == refused.BadLink }))
		}
		return nil, &nodeError{nodes[culprit], err}
	}
	p.mu.Lock()
	p.heartbeat = time.AfterFunc(heartbeatEvery, p.beat)
	if eager {
		err = p.await(nil, then)
	}
	p.mu.Unlock()
	if !eager {
		err = p.send(0, data, then)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (c *Client) writeRequest(block *hdfspb.LocatedBlockProto, l layout.Layout) *hdfspb.OpWriteBlockProto {
	request := &hdfspb.OpWriteBlockProto{
		Header: c.operationHeader(block), Targets: block.GetLocs()[1:], PipelineSize: new(uint32(len(block.GetLocs()))),
		Stage:        hdfspb.OpWriteBlockProto_PIPELINE_SETUP_CREATE.Enum(),
		MinBytesRcvd: new(uint64(0)), MaxBytesRcvd: new(uint64(0)), LatestGenerationStamp: new(uint64(0)),
		RequestedChecksum: transfer.SchemeProto(l.Scheme),
	}
	if l.DropBehind {
		request.CachingStrategy = &hdfspb.CachingStrategyProto{DropBehind: new(true)}
	}
	if types := block.GetStorageTypes(); len(types) > 0 {
		request.StorageType, request.TargetStorageTypes = &types[0], types[1:]
	}
	if ids := block.GetStorageIDs(); len(ids) > 0 {
		request.StorageId, request.TargetStorageIds = &ids[0], ids[1:]
	}
	return request
}

// send writes a packet. After endBlock succeeds, the pipeline is over.
func (p *pipeline) send(offset int64, data []byte, then action) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.queue(p.call.Conn, offset, data, then)
	if err == nil {
		err = p.call.Flush()
	}
	return p.await(err, then)
}

func (p *pipeline) queue(conn *transfer.Conn, offset int64, data []byte, then action) error {
	if len(data) > 0 || then == syncBlock {
		p.sums = p.scheme.Append(p.sums[:0], data)
		p.sent++
		if err := conn.QueuePacket(transfer.Packet{Offset: offset, Seqno: p.sent - 1, Sync: then == syncBlock, Sums: p.sums}, data); err != nil {
			return err
		}
	}
	if then != endBlock {
		return nil
	}
	p.sent++
	// Sync makes Apache's nodes as durable at close as Hyrax's always are.
	return conn.QueuePacket(transfer.Packet{Offset: offset + int64(len(data)), Seqno: p.sent - 1, Last: true, Sync: true}, nil)
}

// await reads the acks that an action waits for. After a failed write it reads
// them all, since they say which node is to blame.
func (p *pipeline) await(writeErr error, then action) error {
	nodes, extended := p.block.GetLocs(), p.call.Response.GetMessage() == transfer.Extended
	needed := p.sent
	if writeErr != nil {
		p.call.Timeout = time.Second
	} else if then == goOn {
		needed -= window
	}
	for ; p.acked < needed; p.acked++ {
		if blame := p.call.ReadAck(p.acked, len(nodes), extended); blame != nil {
			return &nodeError{nodes[blame.Node], blame.Cause}
		}
	}
	if writeErr != nil {
		return &nodeError{nodes[0], writeErr}
	}
	if then == endBlock {
		p.end(extended)
	}
	return nil
}

func (p *pipeline) beat() {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The connection remembers a failure for the next send.
	if p.call != nil && p.call.QueuePacket(transfer.Packet{Seqno: transfer.Heartbeat}, nil) == nil && p.call.Flush() == nil {
		p.heartbeat.Reset(heartbeatEvery)
	}
}

func (p *pipeline) end(reuse bool) {
	p.heartbeat.Stop()
	if reuse {
		p.call.Reuse()
	} else {
		p.call.Close()
	}
	p.call = nil
}

func (p *pipeline) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.call != nil {
		p.end(false)
	}
}
