package replog

import (
	"sync/atomic"
	"time"
)

// maxGathering is the longest that a proposal waits for company.
const maxGathering = time.Millisecond

// gathering holds proposals back for a moment after many were answered, until most of those callers are back with
// their next. A sync and the wake-ups around it cost as much as several commands, and groups that form only during
// the previous sync stay small. A caller or two are never held.
type gathering struct {
	wanted atomic.Int32 // 0 unless proposals are being held
	timer  *time.Timer
}

func (g *gathering) holding() bool { return g.wanted.Load() > 0 }

// start follows the answering of some proposals, while others are queued.
func (g *gathering) start(answered, queued int) {
	wanted := min((answered+queued)*3/4, queueLength/2)
	if wanted <= max(queued, 1) {
		return
	}
	g.wanted.Store(int32(wanted))
	g.timer.Reset(maxGathering)
}

func (g *gathering) stop() {
	g.wanted.Store(0)
	g.timer.Stop()
}

// arrived is called by a proposer that has just joined the queue. It reports whether a turn is due.
func (g *gathering) arrived(queued int) bool {
	wanted := g.wanted.Load()
	if queued >= int(wanted) {
		g.wanted.CompareAndSwap(wanted, 0)
	}
	return queued >= int(wanted)
}
