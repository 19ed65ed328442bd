package repair

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// roundSeconds is about how long a round's moves take at the full bandwidth.
	roundSeconds = 10
	roundBlocks  = 20_000
	// reportTime is how long nodes get to delete what was moved and say how full they now are.
	reportTime = 1500 * time.Millisecond
)

// Balance makes one round of moves. The threshold is a fraction, and the bandwidth is in bytes a second for each node.
func (c *Crew) Balance(threshold float64, bandwidth int64) (*admin.Round, error) {
	if !c.balancing.TryLock() {
		return nil, errors.New("another balancer is running; wait for it, or stop it")
	}
	defer c.balancing.Unlock()
	if _, err := c.block(0); err != nil {
		return nil, err
	}
	start := time.Now()
	census, _ := c.leader.Census()
	ledger := census.NewLedger(threshold, min(bandwidth, 1<<50)*roundSeconds)
	var work sync.WaitGroup
	var blocks, bytes atomic.Int64
	var failure atomic.Pointer[error]
	planned, first := 0, c.cursor
	open := ledger.Open()
	plan := func(_ *placement.Census, b *namespace.Block) bool {
		c.cursor = b.ID + 1
		if from, to, ok := ledger.Move(b); ok {
			block := *b
			c.start(&work, b.ID, func() {
				if err := c.move(census, &block, from, to, bandwidth); err != nil {
					failure.Store(&err)
					c.notice(block.ID)
					return
				}
				blocks.Add(1)
				bytes.Add(block.Length)
			})
			planned++
			open = planned < roundBlocks && ledger.Open()
		}
		return open
	}
	var err error
	if open {
		err = c.scan(first, plan)
	}
	if open && err == nil && first > 0 {
		err = c.scan(0, func(census *placement.Census, b *namespace.Block) bool { return b.ID < first && plan(census, b) })
	}
	work.Wait()
	if planned > 0 {
		// A node limits what it takes. This limits what it sends.
		paced := time.Duration(float64(ledger.Busiest()) / float64(bandwidth) * float64(time.Second))
		wait.Sleep(c.ctx, max(paced-time.Since(start), reportTime))
	}
	if last := failure.Load(); last != nil && blocks.Load() == 0 {
		err = errors.Join(err, *last)
	}
	return &admin.Round{Blocks: blocks.Load(), Moved: bytes.Load(), Left: ledger.Left}, err
}

func (c *Crew) move(census *placement.Census, block *namespace.Block, from, to namespace.NodeID, bandwidth int64) error {
	if err := c.copy(census, block, to, []namespace.NodeID{from}, bandwidth); err != nil {
		return err
	}
	if err := c.evict(census, block, from, append(census.Assess(block).Live, to)); err != nil {
		return err
	}
	c.leader.Ask(from, block.ID)
	return nil
}
