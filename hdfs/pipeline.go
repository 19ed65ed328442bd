package hdfs

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

const (
	// window is how many packets may be unacked.
	window = 8
	// heartbeatEvery keeps the nodes from timing out an idle writer.
	heartbeatEvery = 20 * time.Second
	// hyraxPool starts the block pool's name on a Hyrax cluster, whose nodes pulse.
	hyraxPool = hdfspb.BlockPool
)

// A packet is kept until it is acked, to be sent again after a recovery.
type packet struct {
	offset     int64
	data       []byte
	sync, last bool
	pooled     bool // whether data goes back to the pool with the ack
}

// A pipeline is one connection to a block's nodes. Its errors are *nodeError values.
type pipeline struct {
	nodes    []*hdfspb.DatanodeInfoProto
	scheme   checksum.Scheme
	extended bool

	mu          sync.Mutex // keeps heartbeats from between a packet's bytes
	call        *transfer.Call
	sent, acked int64 // packets
	sums        []byte
	heartbeat   *time.Timer
	writeErr    error

	// Once packets stream, a goroutine reads their acks, and so notices a silent node while a write is blocked.
	awaited chan int64
	acks    chan *transfer.NodeError
}

// startPipeline sets up nodes. The eager packets go with the request, so that a small file takes one round trip.
func (c *Client) startPipeline(nodes []*hdfspb.DatanodeInfoProto, request *hdfspb.OpWriteBlockProto, scheme checksum.Scheme, eager []packet) (*pipeline, error) {
	p := &pipeline{nodes: nodes, scheme: scheme}
	var silence time.Duration
	if len(nodes) > 1 && strings.HasPrefix(request.GetHeader().GetBaseHeader().GetBlock().GetPoolId(), hyraxPool) {
		request.Header.ClientName, silence = new(c.name+transfer.Listening), transfer.Silence
	}
	var err error
	p.call, err = c.datanodes.Start(c.ctx, c.dataAddress(nodes[0]), transfer.Timeout(len(nodes)), func(conn *transfer.Conn) error {
		conn.Silence, p.sent = silence, 0
		conn.QueueOp(transfer.OpWrite, request)
		for _, packet := range eager {
			if err := p.queue(conn, packet); err != nil {
				return err
			}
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
	defer p.mu.Unlock()
	p.extended, p.heartbeat = p.call.Response.GetMessage() == transfer.Extended, time.AfterFunc(heartbeatEvery, p.beat)
	return p, nil
}

func (p *pipeline) queue(conn *transfer.Conn, packet packet) error {
	p.sums = p.scheme.Append(p.sums[:0], packet.data)
	p.sent++
	// Sync at the end makes Apache's nodes as durable at close as Hyrax's always are.
	return conn.QueuePacket(transfer.Packet{
		Offset: packet.offset, Seqno: p.sent - 1, Sync: packet.sync || packet.last, Last: packet.last, Sums: p.sums,
	}, packet.data)
}

// send writes packets. After a failure it writes no more, and the acks say who is to blame.
func (p *pipeline) send(packets []packet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, packet := range packets {
		if packet.pooled && p.awaited == nil {
			p.readAhead()
		}
		if p.awaited != nil {
			p.awaited <- p.sent
		}
		_ = p.queue(p.call.Conn, packet) // the connection remembers it
	}
	p.writeErr = p.call.Flush()
}

func (p *pipeline) readAhead() {
	call, awaited, acks := p.call, make(chan int64, 2*window), make(chan *transfer.NodeError, 2*window)
	for seqno := p.acked; seqno < p.sent; seqno++ {
		awaited <- seqno
	}
	p.awaited, p.acks = awaited, acks
	go func() {
		for seqno := range awaited {
			blame := call.ReadAck(seqno, len(p.nodes), p.extended)
			if acks <- blame; blame != nil {
				_ = call.Conn.Close() // to stop a write
				return
			}
		}
	}()
}

func (p *pipeline) outstanding() int { return int(p.sent - p.acked) }

// ready reports whether awaitAck should be called even with room in the window.
func (p *pipeline) ready() bool { return len(p.acks) > 0 || p.writeErr != nil }

// awaitAck waits until every node has the oldest unacked packet.
func (p *pipeline) awaitAck() error {
	var blame *transfer.NodeError
	switch {
	case p.outstanding() == 0:
		return &nodeError{p.nodes[0], p.writeErr}
	case p.acks != nil:
		blame = <-p.acks
	default:
		blame = p.call.ReadAck(p.acked, len(p.nodes), p.extended)
	}
	if blame != nil {
		return &nodeError{p.nodes[blame.Node], blame.Cause}
	}
	p.acked++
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

// end keeps the connection for another request if the block is finished and the node allows it.
func (p *pipeline) end(finished bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.heartbeat.Stop(); p.awaited != nil {
		close(p.awaited)
	}
	if finished && p.extended {
		p.call.Reuse()
	} else {
		p.call.Close()
	}
	p.call = nil
}
