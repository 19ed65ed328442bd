package task

import (
	"sync"

	"github.com/hyrax-data/hyrax/internal/task/memory"
)

// pins holds one job's pinned partitions from task to task. It is only a cache over their
// files: it takes at most half the budget, and gives that up to any operator that needs it.
type pins struct {
	mu         sync.Mutex
	job        string
	budget     *memory.Budget
	size       int
	partitions map[pinKey]*pinned
}

type pinKey struct {
	attempt   uint64
	partition int
}

type pinned struct {
	batches [][]byte
	size    int
	whole   bool
}

// attach moves what is held to a new task's budget.
func (p *pins) attach(job string, budget *memory.Budget) {
	if job != p.job || p.size > budget.Limit()/2 || !budget.TryReserve(p.size) {
		p.drop()
	}
	p.job, p.budget, budget.Reclaim = job, budget, p.drop
}

func (p *pins) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.size > 0 {
		p.budget.Release(p.size)
	}
	p.partitions, p.size = nil, 0
}

func (p *pins) get(key pinKey) ([][]byte, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.partitions[key]; held != nil && held.whole {
		return held.batches, true
	}
	return nil, false
}

func (p *pins) begin(key pinKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.partitions == nil {
		p.partitions = map[pinKey]*pinned{}
	}
	p.forget(key)
	p.partitions[key] = &pinned{}
}

func (p *pins) forget(key pinKey) {
	if held := p.partitions[key]; held != nil {
		p.size -= held.size
		p.budget.Release(held.size)
		delete(p.partitions, key)
	}
}

// add keeps a batch of a partition that was begun, or gives the partition up if it does not fit.
func (p *pins) add(key pinKey, batch []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.partitions[key]
	switch {
	case held == nil:
	case p.size+len(batch) > p.budget.Limit()/2 || !p.budget.TryReserve(len(batch)):
		p.forget(key)
	default:
		held.batches = append(held.batches, batch)
		held.size += len(batch)
		p.size += len(batch)
	}
}

func (p *pins) finish(key pinKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.partitions[key]; held != nil {
		held.whole = true
	}
}
