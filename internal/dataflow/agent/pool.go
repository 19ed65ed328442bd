package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/wire"
)

// idleLimit is how long a warm executor waits for another task.
const idleLimit = 30 * time.Second

// A pool starts executors of one kind as they are needed, and keeps the idle ones warm. The
// scheduler's grants bound how many there are.
type pool struct {
	command
	mu     sync.Mutex
	idle   []*executor // the most recently used last
	closed bool
}

func (p *pool) run(ctx context.Context, a *attempt) *task.Outcome {
	e := p.take(a.spec)
	if e == nil {
		var err error
		if e, err = p.start(); err != nil {
			return &task.Outcome{Err: err.Error()}
		}
	}
	outcome := e.run(ctx, a)
	if outcome.Err == "" {
		e.notePins(a.spec)
		p.put(e)
	}
	return outcome
}

// take returns the idle executor that holds most of a task's pinned inputs, or nil.
func (p *pool) take(spec *task.Spec) *executor {
	p.mu.Lock()
	defer p.mu.Unlock()
	best, most := -1, 0
	for i, e := range p.idle {
		if held := e.pinsHeld(spec); held >= most && !e.died.Load() {
			best, most = i, held
		}
	}
	if best < 0 {
		return nil
	}
	e := p.idle[best]
	e.expiry.Stop()
	p.idle = slices.Delete(p.idle, best, best+1)
	return e
}

func (p *pool) put(e *executor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		e.kill()
		return
	}
	p.idle = append(p.idle, e)
	e.expiry = time.AfterFunc(idleLimit, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, e); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			e.kill()
		}
	})
}

// unpin frees what idle executors hold for a job. Busy ones have dropped it already.
func (p *pool) unpin(job string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.idle {
		if e.job == job && len(e.pins) > 0 {
			e.pins = nil
			_ = wire.Write(e.orders, task.Order{Unpin: true}) // a dead one holds nothing
		}
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.idle {
		e.expiry.Stop()
		e.kill()
	}
	p.idle, p.closed = nil, true
}

// A pin names a partition that an executor is thought to hold.
type pin struct {
	attempt   uint64
	partition int
}

func pinnedInputs(spec *task.Spec) (pins []pin) {
	for _, input := range spec.Inputs {
		for i := 0; input.Pinned && i < len(input.Sources); i++ {
			pins = append(pins, pin{input.Sources[i].Attempt, input.Partition})
		}
	}
	return pins
}

func (e *executor) notePins(spec *task.Spec) {
	if e.job != spec.Job || e.pins == nil {
		e.job, e.pins = spec.Job, map[pin]bool{}
	}
	for _, p := range pinnedInputs(spec) {
		e.pins[p] = true
	}
	if spec.Output.Pinned && spec.Output.Partitions == 1 {
		e.pins[pin{attempt: spec.Attempt}] = true
	}
}

func (e *executor) pinsHeld(spec *task.Spec) (held int) {
	for _, p := range pinnedInputs(spec) {
		if e.job == spec.Job && e.pins[p] {
			held++
		}
	}
	return held
}
