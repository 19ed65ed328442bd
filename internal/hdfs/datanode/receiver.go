package datanode

import (
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// maxUnacked bounds how far a node runs ahead of its mirror's acks. Hadoop's writers stop at 80.
const maxUnacked = 128

// A receiver is one node's part in writing one block. A packet is passed on
// before it is stored, so that the nodes of a pipeline write and sync at once.
type receiver struct {
	gatherer
	mirror     *transfer.Call // nil at the end of the pipeline
	downstream int            // nodes after this one
	replica    *blockstore.Writer
}

// run returns nil once the block's last packet is acked.
func (r *receiver) run() error {
	if r.mirror == nil {
		return r.runAlone()
	}
	// The mirror's ack is awaited from before a packet is passed on, since a silent mirror may block that too.
	arrivals, stored, acked := make(chan arrival, maxUnacked), make(chan error, maxUnacked), make(chan error)
	go func() {
		var err error
		for a := range arrivals {
			if err != nil {
				_ = <-stored //nolint:staticcheck // the loop below returns it
			} else if err = r.relayAck(a, stored); err != nil {
				r.mirror.Close() // which stops the loop below at its next packet
			}
		}
		acked <- err
	}()
	err := r.accept()
	for last := false; err == nil && !last; {
		a := r.read()
		arrivals <- a
		var mirrorErr error // the wait for the ack finds out who is to blame for it
		if last, err = a.Last, a.err; err == nil {
			if mirrorErr = r.mirror.QueuePacket(a.Packet, a.data); mirrorErr == nil {
				mirrorErr = r.mirror.Flush()
			}
			err = r.store(a)
		}
		transfer.PutBuffer(a.data)
		stored <- err
		err = errors.Join(err, mirrorErr)
	}
	close(arrivals)
	if err = errors.Join(<-acked, err); err != nil {
		r.mirror.Close()
		return err
	}
	r.mirror.Reuse()
	return nil
}

func (r *receiver) runAlone() error {
	err := r.accept()
	for last := false; err == nil && !last; {
		a := r.read()
		if last, err = a.Last, a.err; err == nil {
			err = r.store(a)
		}
		transfer.PutBuffer(a.data)
		err = errors.Join(err, r.answer(a, err, nil))
	}
	return err
}

func (r *receiver) store(a arrival) error {
	if own := r.replica.Scheme(); own != r.scheme { // an append with another algorithm
		a.Sums = own.Append(nil, a.data)
	}
	if err := r.replica.Write(a.Offset, a.data, a.Sums); err != nil {
		return err
	}
	if a.Last {
		return r.replica.Finalize()
	} else if a.Sync {
		return r.replica.Sync()
	}
	return nil
}

// relayAck answers a packet for this node and those after it, and returns any failure of theirs.
func (r *receiver) relayAck(a arrival, stored <-chan error) error {
	var blame *transfer.NodeError
	if a.err == nil {
		if blame = r.mirror.ReadAck(a.Seqno, r.downstream, true); blame != nil {
			r.mirror.Close()
		}
	}
	err := r.answer(a, <-stored, blame)
	if blame != nil {
		return fmt.Errorf("node %d after this one failed: %w", 1+blame.Node, blame)
	}
	return err
}

func (r *receiver) answer(a arrival, own error, blame *transfer.NodeError) error {
	replies := make([]hdfspb.Status, 1+r.downstream) // all SUCCESS
	var failure *transfer.StatusError
	if own != nil {
		failure = refusal(own)
		replies = append(replies[:0], failure.Status)
	} else if blame != nil {
		failure = &transfer.StatusError{Status: blame.Status, Message: blame.Error()}
		replies = append(replies[:1+blame.Node], blame.Status)
	}
	return r.ack(a.first, a.Seqno, replies, failure)
}
