package datanode

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

const (
	pulsesPerSilence = 8
	// stallLimit is how many pulses the last node sends without progress, before it
	// lets itself be named: its disk has hung. Each node before it sends stallStep more.
	stallLimit = 4 * pulsesPerSilence
	stallStep  = pulsesPerSilence / 2
)

// upstream is the connection from the writer, or from the node before this one.
type upstream struct {
	*transfer.Conn
	owed atomic.Int32 // arrivals that are not acked

	mu       sync.Mutex // orders pulses with answers
	timer    *time.Timer
	accepted bool
	stalled  int // pulses since the last answer
}

// startPulses says every so often, while an answer is owed, that this node is alive. See transfer.Listening.
func (u *upstream) startPulses(silence time.Duration, downstream int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.timer = time.AfterFunc(silence/pulsesPerSilence, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.timer == nil {
			return
		}
		u.timer.Reset(silence / pulsesPerSilence)
		u.pulse(stallLimit + downstream*stallStep)
	})
}

// pulse leaves any error for the next answer, as the connection remembers it.
func (u *upstream) pulse(limit int) {
	if u.accepted && u.owed.Load() == 0 {
		return
	}
	if u.stalled++; u.stalled > limit {
		return
	}
	if u.accepted {
		_ = u.SendAck(transfer.Pulse, nil)
	} else {
		_ = u.Send(&hdfspb.BlockOpResponseProto{Status: hdfspb.Status_IN_PROGRESS.Enum()})
	}
}

func (u *upstream) stopPulses() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.timer.Stop()
	u.timer = nil
}

// accept answers the set-up.
func (u *upstream) accept() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.accepted, u.stalled = true, 0
	return u.Send(success())
}

// ack answers a run of packets, and gives the cause of any failure that the replies report.
func (u *upstream) ack(first, last int64, replies []hdfspb.Status, failure *transfer.StatusError) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.owed.Add(-1)
	u.stalled = 0
	for ; first < last && failure == nil; first++ {
		u.QueueAck(first, replies)
	}
	err := u.SendAck(first, replies)
	if failure != nil {
		_ = u.Send(failure.Response()) // the writer may be the one that went away
	}
	return err
}
