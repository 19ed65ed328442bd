package datanode

import (
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// maxUnacked bounds how far a node runs ahead of its mirror's acks. Hadoop's writers stop at 80.
const maxUnacked = 128

// A receiver is one node's part in writing one block. A packet is passed on
// before it is stored, so that the nodes of a pipeline write and sync at once.
type receiver struct {
	upstream   *transfer.Conn
	mirror     *transfer.Call // nil at the end of the pipeline
	downstream int            // nodes after this one
	replica    *blockstore.Writer
	scheme     checksum.Scheme
}

// An outcome is what this node made of a packet.
type outcome struct {
	seqno int64
	err   error
}

// run returns nil once the block's last packet is acked.
func (r *receiver) run() error {
	r.upstream.Timeout = transfer.Timeout(r.downstream + 1)
	r.upstream.Queue(&hdfspb.BlockOpResponseProto{
		Status: hdfspb.Status_SUCCESS.Enum(), FirstBadLink: new(""), Message: new(transfer.Extended),
	})
	if r.mirror == nil {
		return r.receive(r.ack)
	}
	outcomes, acked := make(chan outcome, maxUnacked), make(chan error)
	go func() {
		var err error
		for o := range outcomes {
			if err == nil {
				if err = r.ack(o); err != nil {
					r.mirror.Close() // which stops receive at its next packet
				}
			}
		}
		acked <- err
	}()
	err := r.receive(func(o outcome) error { outcomes <- o; return nil })
	close(outcomes)
	if err = errors.Join(<-acked, err); err != nil {
		r.mirror.Close()
		return err
	}
	r.mirror.Reuse()
	return nil
}

// receive takes packets until the last one or a failure, and reports each.
func (r *receiver) receive(report func(outcome) error) error {
	if err := r.upstream.Flush(); err != nil {
		return err
	}
	for {
		p, err := r.upstream.ReadPacket(r.scheme)
		var mirrorErr error
		if err == nil {
			mirrorErr, err = r.take(p)
		}
		// After a failure to pass a packet on, the wait for its ack finds out who is to blame.
		if err := errors.Join(report(outcome{p.Seqno, err}), mirrorErr, err); err != nil || p.Last {
			return err
		}
	}
}

// take reads a packet's data, passes it on and stores it.
func (r *receiver) take(p transfer.Packet) (mirrorErr, err error) {
	data := transfer.GetBuffer(p.Length)
	defer transfer.PutBuffer(data)
	if err := r.upstream.ReadData(data); err != nil {
		return nil, err
	}
	if err := r.scheme.Verify(p.Offset, data, p.Sums); err != nil {
		return nil, err
	}
	if r.mirror != nil {
		if mirrorErr = r.mirror.QueuePacket(p, data); mirrorErr == nil {
			mirrorErr = r.mirror.Flush()
		}
	}
	if err = r.replica.Write(p.Offset, data, p.Sums); err != nil {
		return mirrorErr, err
	}
	if p.Last {
		return mirrorErr, r.replica.Finalize()
	} else if p.Sync {
		return mirrorErr, r.replica.Sync()
	}
	return mirrorErr, nil
}

// ack answers a packet for this node and those after it, and returns any failure that it reported.
func (r *receiver) ack(o outcome) error {
	replies := make([]hdfspb.Status, 1+r.downstream) // all SUCCESS
	var failure *transfer.StatusError
	if o.err != nil {
		failure = refusal(o.err)
		replies = append(replies[:0], failure.Status)
	} else if r.mirror != nil {
		if blame := r.mirror.ReadAck(o.seqno, r.downstream, true); blame != nil {
			failure = &transfer.StatusError{Status: blame.Status, Message: blame.Error()}
			replies = append(replies[:1+blame.Node], blame.Status)
		}
	}
	err := r.upstream.SendAck(o.seqno, replies)
	if failure == nil {
		return err
	}
	_ = r.upstream.Send(failure.Response()) // the writer may be the one that went away
	if o.err != nil {
		return nil // receive reports it
	}
	return fmt.Errorf("node %d after this one failed: %w", len(replies)-1, failure)
}
