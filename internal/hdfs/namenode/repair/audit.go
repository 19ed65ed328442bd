package repair

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	auditInterval = time.Hour
	// settleDelay lets nodes that come or go together cost one audit.
	settleDelay = 200 * time.Millisecond
	// An audit that leaves work undone is repeated after a delay that doubles between these.
	minRetry, maxRetry = time.Second, 5 * time.Minute
	pageBlocks         = 5000
)

// scan visits the blocks from an id on, a page at a time, until visit returns false. It rests
// between pages for twice as long as it read, and holds nothing while visit waits.
func (c *Crew) scan(from namespace.BlockID, visit func(*placement.Census, *namespace.Block) bool) error {
	page := make([]namespace.Block, 0, 64)
	for {
		start := time.Now()
		err := c.leader.Read(func(v namespace.View) {
			v.AllBlocks(from, func(b namespace.Block) bool {
				page = append(page, b)
				return len(page) < pageBlocks
			})
		})
		rest := 2 * time.Since(start)
		if err != nil {
			return err
		}
		census := c.census()
		for i := range page {
			if !visit(census, &page[i]) {
				return nil
			}
		}
		if len(page) < pageBlocks {
			return nil
		}
		if from, page = page[len(page)-1].ID+1, page[:0]; !wait.Sleep(c.ctx, rest) {
			return c.ctx.Err()
		}
	}
}

// auditWhenDue audits at the start of the term, whenever the members change, and now and then.
func (c *Crew) auditWhenDue() {
	for retry := minRetry; wait.Sleep(c.ctx, settleDelay); {
		audited, _ := c.leader.Census()
		c.audited.Store(audited)
		pause := auditInterval
		if failures := c.audit(); failures == 0 {
			retry = minRetry
		} else {
			pause, retry = retry, min(2*retry, maxRetry)
		}
		for due := time.After(pause); due != nil; {
			census, changed := c.leader.Census()
			if !census.Alike(audited) {
				break
			}
			select {
			case <-c.ctx.Done():
				return
			case <-changed:
			case <-time.After(time.Second): // silence announces nothing
			case <-c.auditDue:
				due = nil
			case <-due:
				due = nil
			}
		}
	}
}

// audit mends the blocks that are down to one replica, and then the others. It returns how many it could not.
func (c *Crew) audit() int64 {
	var failures, mended atomic.Int64
	var lastFailure atomic.Pointer[error]
	pass := func(visit func(*placement.Census, *namespace.Block, *placement.Health) (mend bool)) error {
		var work sync.WaitGroup
		defer work.Wait()
		return c.scan(0, func(census *placement.Census, b *namespace.Block) bool {
			if id := b.ID; visit(census, b, new(census.Assess(b))) {
				c.start(&work, id, func() {
					if err := c.mend(id); err != nil {
						failures.Add(1)
						lastFailure.Store(&err)
					} else {
						mended.Add(1)
					}
				})
			}
			return c.ctx.Err() == nil
		})
	}
	counts, troubled := c.newCounts(), false
	err := pass(func(census *placement.Census, b *namespace.Block, h *placement.Health) bool {
		counts.add(census, b, h)
		if !census.Troubled(b, h) {
			return false
		}
		troubled = true
		return h.Sound() <= 1
	})
	if err == nil && troubled {
		if err = pass((*placement.Census).Troubled); err == nil {
			counts, err = c.count()
		}
	}
	if err != nil || c.ctx.Err() != nil {
		return 1
	}
	c.publish(counts)
	if failures.Load() > 0 {
		c.log.Warn("some blocks cannot be repaired yet", "blocks", failures.Load(), "error", *lastFailure.Load())
	} else if mended.Load() > 0 {
		c.log.Info("blocks were checked and repaired", "blocks", mended.Load(), "still short of replicas", counts.Short, "missing", counts.Missing)
	}
	return failures.Load()
}
