package repair

import (
	"context"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

// Counts is the health of all finished blocks.
type Counts struct {
	Began time.Time
	// Short blocks can be read, but have fewer live replicas than they should. Of them, Endangered have one.
	Short, Endangered int64
	// Damaged blocks have a suspect replica. Missing ones have no sound one on a live node.
	Damaged, Missing, MissingUnreplicated int64
	// Holding has an entry for each node that was being decommissioned: how many blocks cannot do without it.
	Holding map[namespace.NodeID]int64
}

func (c *Crew) newCounts() *Counts {
	counts := &Counts{Began: time.Now(), Holding: map[namespace.NodeID]int64{}}
	census, _ := c.leader.Census()
	for _, id := range census.Select(func(n *placement.Node) bool { return n.Retiring }) {
		counts.Holding[id] = 0
	}
	return counts
}

func (n *Counts) add(census *placement.Census, b *namespace.Block, h *placement.Health) {
	for _, id := range b.Nodes {
		if _, retiring := n.Holding[id]; retiring && !census.Drained(b, h) {
			n.Holding[id]++
		}
	}
	if !b.Finished() {
		return
	}
	if len(h.Damaged) > 0 {
		n.Damaged++
	}
	switch sources := h.Sound(); {
	case sources == 0:
		if n.Missing++; b.Replication == 1 {
			n.MissingUnreplicated++
		}
	case len(h.Live) < int(b.Replication):
		if n.Short++; sources == 1 {
			n.Endangered++
		}
	}
}

func (c *Crew) count() (*Counts, error) {
	counts := c.newCounts()
	return counts, c.scan(0, func(census *placement.Census, b *namespace.Block) bool {
		counts.add(census, b, new(census.Assess(b)))
		return true
	})
}

// tally holds the newest counts, and the count that is under way.
type tally struct {
	newest   *Counts
	counting chan struct{}
}

func (c *Crew) publish(counts *Counts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tally.newest == nil || counts.Began.After(c.tally.newest.Began) {
		c.tally.newest = counts
	}
}

// Counts returns the newest counts, or nil if there are none yet.
func (c *Crew) Counts() *Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tally.newest
}

// Recount is Counts, after waiting as long as ctx allows for a count that begins now. Callers share one.
func (c *Crew) Recount(ctx context.Context) *Counts {
	for asked := time.Now(); ctx.Err() == nil && c.ctx.Err() == nil; {
		c.mu.Lock()
		if newest := c.tally.newest; newest != nil && !newest.Began.Before(asked) {
			c.mu.Unlock()
			return newest
		}
		if c.tally.counting == nil {
			c.tally.counting = make(chan struct{})
			go c.countInBackground()
		}
		counting := c.tally.counting
		c.mu.Unlock()
		select {
		case <-counting:
		case <-ctx.Done():
		}
	}
	return c.Counts()
}

func (c *Crew) countInBackground() {
	if counts, err := c.count(); err == nil {
		c.publish(counts)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.tally.counting)
	c.tally.counting = nil
}
