package replog

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/hyrax-data/hyrax/internal/wait"
)

// run takes the turns that no one else does.
func (g *Group) run() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for first := (*loop).campaignIfAlone; ; {
		g.turn.Lock()
		g.takeTurn(first)
		select {
		case <-g.wake:
			first = nil
		case <-g.gathering.timer.C:
			first = func(*loop) { g.gathering.stop() }
		case first = <-g.tasks:
		case <-ticker.C:
			first = (*loop).tick
		case <-g.ctx.Done():
			return
		}
	}
}

// nudge has a turn taken for what was just queued.
func (g *Group) nudge() { wait.Wake(g.wake) }

// help is nudge for a caller that has nothing else to do and holds no lock. It takes the turn itself, and so may wait
// for the disk. Waking another thread would cost as much as a small command.
func (g *Group) help() {
	if g.turn.TryLock() { // or else whoever has the turn looks at the queues afterwards
		g.takeTurn(nil)
	}
}

// takeTurn needs the turn, and gives it up. It runs first, unless that is nil, and then does what is queued.
func (g *Group) takeTurn(first func(*loop)) {
	defer func() {
		if cause := recover(); cause != nil { // no one may go on from half a turn
			g.fail(fmt.Errorf("a panic: %v\n%s", cause, debug.Stack()))
		}
		if g.turn.Unlock(); len(g.inbox)+len(g.reads) > 0 || len(g.proposals) > 0 && !g.gathering.holding() {
			g.nudge()
		}
	}()
	if g.ctx.Err() != nil {
		return
	}
	if first != nil {
		first(g.loop)
	}
	if err := g.loop.drain(); err != nil {
		g.fail(err)
	}
}
