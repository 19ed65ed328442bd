package transfer

import (
	"errors"
	"fmt"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// Extended is the message in a Hyrax node's answer to a write, which Apache's
// clients ignore. It promises two things that Apache's nodes do not do: the
// connection takes another request after the block's last ack, and an ack that
// reports a failure is followed by a response that says what failed.
const Extended = "hyrax"

// A writer whose name ends in Listening is sent a pulse every so often while a
// node works for it: an IN_PROGRESS response during set-up, and then an ack of
// the sequence number Pulse. So it can tell a slow node from a silent one, and
// need wait no longer than Silence.
const (
	Listening = "+pulse"
	Pulse     = -3
	Silence   = 10 * time.Second
)

// Link returns a node's transfer address as Hadoop's client compares it with a bad link.
func Link(node *hdfspb.DatanodeInfoProto) string {
	return fmt.Sprintf("%s:%d", node.GetId().GetIpAddr(), node.GetId().GetXferPort())
}

// SendAck answers a packet with the status of each node from this one on.
func (c *Conn) SendAck(seqno int64, replies []hdfspb.Status) error {
	c.QueueAck(seqno, replies)
	return c.Flush()
}

// QueueAck is SendAck without the flush.
func (c *Conn) QueueAck(seqno int64, replies []hdfspb.Status) {
	ack := &hdfspb.PipelineAckProto{Seqno: &seqno, Reply: replies}
	for _, reply := range replies {
		ack.Flag = append(ack.Flag, uint32(reply))
	}
	c.Queue(ack)
}

// A NodeError blames one node of a pipeline.
type NodeError struct {
	Node   int // counted from the far end of the connection that it came over
	Status hdfspb.Status
	Cause  error
}

func (e *NodeError) Error() string { return e.Cause.Error() }

func (e *NodeError) Unwrap() error { return e.Cause }

// ReadAck waits until all nodes have acked a packet. It passes over pulses,
// and over the acks of heartbeats unless it waits for one.
func (c *Conn) ReadAck(seqno int64, nodes int, extended bool) *NodeError {
	for {
		var ack hdfspb.PipelineAckProto
		if err := c.Read(&ack); err != nil {
			return &NodeError{Status: hdfspb.Status_ERROR, Cause: err}
		}
		for node, reply := range ack.Reply[:min(nodes, len(ack.Reply))] {
			if reply != hdfspb.Status_SUCCESS {
				return &NodeError{Node: node, Status: reply, Cause: c.readCause(reply, extended)}
			}
		}
		if ack.GetSeqno() == Pulse || ack.GetSeqno() == Heartbeat && seqno != Heartbeat {
			continue
		}
		if ack.GetSeqno() != seqno || len(ack.Reply) != nodes {
			err := fmt.Errorf("%d nodes acked packet %d, where %d should ack packet %d", len(ack.Reply), ack.GetSeqno(), nodes, seqno)
			return &NodeError{Status: hdfspb.Status_ERROR, Cause: err}
		}
		return nil
	}
}

func (c *Conn) readCause(status hdfspb.Status, extended bool) error {
	if extended {
		_, err := c.ReadResponse()
		if refusal, ok := errors.AsType[*StatusError](err); ok {
			return refusal
		}
	}
	return &StatusError{Status: status}
}
