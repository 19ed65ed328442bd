// Package repair keeps every block at its number of sound replicas, in two racks, and spreads them over the nodes.
//
// Invariants:
//   - A replica is listed only after its node has said that it holds it durably.
//   - A replica is evicted only after the block's full number of others has been
//     confirmed, one of them by reading it whole.
//   - A crew keeps nothing that matters: the next leader's audit finds what is left to do.
package repair

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// Leader is what a crew needs of the NameNode.
type Leader interface {
	// Census returns the members, and a channel that is closed when one arrives or is lost.
	Census() (*placement.Census, <-chan struct{})
	// Read sees at least all that this leader has committed.
	Read(func(namespace.View)) error
	Commit(namespace.Command) error
	DataNode(namespace.NodeID) rpc.Caller
	// Ask has a node report on a block, which is how it learns of an eviction.
	Ask(namespace.NodeID, namespace.BlockID)
}

const (
	// maxNoticed bounds the blocks that wait for a worker. Past it, an audit takes their place.
	maxNoticed = 100_000
	// maxAtOnce bounds the blocks being worked on. What limits a small cluster is each node's streams.
	maxAtOnce = 256
	// A node takes part in streams copies and checks of small blocks at once, or two of large ones.
	streams     = 16
	streamBytes = 4 << 20
)

// Crew works for one term of one leader.
type Crew struct {
	ctx    context.Context
	leader Leader
	log    *slog.Logger

	audited atomic.Pointer[placement.Census] // as the last audit began

	noticed  chan namespace.BlockID
	auditDue chan struct{}
	slots    chan struct{}

	mu      sync.Mutex
	claimed map[namespace.BlockID]bool // true if it was noticed again meanwhile
	streams map[namespace.NodeID]*semaphore.Weighted
	tally   tally

	balancing sync.Mutex
	cursor    namespace.BlockID // where the next round of balancing starts
}

// New returns a crew that works until ctx ends.
func New(ctx context.Context, leader Leader, log *slog.Logger) *Crew {
	return &Crew{
		ctx: ctx, leader: leader, log: log,
		noticed: make(chan namespace.BlockID, maxNoticed), auditDue: make(chan struct{}, 1), slots: make(chan struct{}, maxAtOnce),
		claimed: map[namespace.BlockID]bool{}, streams: map[namespace.NodeID]*semaphore.Weighted{},
	}
}

// Run returns once the crew's context and its work have ended.
func (c *Crew) Run() {
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(c.auditWhenDue)
	for {
		select {
		case <-c.ctx.Done():
			return
		case id := <-c.noticed:
			c.start(&work, id, func() {
				if err := c.mend(id); err != nil {
					c.log.Debug("cannot repair a block yet", "block", id, "error", err)
					c.Audit()
				}
			})
		}
	}
}

// Notice takes blocks that may need work. It does not wait.
func (c *Crew) Notice(blocks []namespace.Block) {
	if len(blocks) == 0 {
		return
	}
	census := c.census()
	for i := range blocks {
		if census.Troubled(&blocks[i], new(census.Assess(&blocks[i]))) {
			c.notice(blocks[i].ID)
		}
	}
}

// census returns the members to judge blocks by. If they are not as the last audit found them, another is
// due: they may be so again before anyone looks, and what was left undone meanwhile would stay undone.
func (c *Crew) census() *placement.Census {
	census, _ := c.leader.Census()
	if audited := c.audited.Load(); audited != nil && !census.Alike(audited) {
		c.Audit()
	}
	return census
}

func (c *Crew) notice(id namespace.BlockID) {
	select {
	case c.noticed <- id:
	default:
		c.Audit()
	}
}

// Audit asks for a look at every block.
func (c *Crew) Audit() { wait.Wake(c.auditDue) }

// start waits for a free slot, and runs task as the only one on its block. If
// there is another, the block is looked at again after that.
func (c *Crew) start(work *sync.WaitGroup, id namespace.BlockID, task func()) {
	c.mu.Lock()
	_, taken := c.claimed[id]
	c.claimed[id] = taken
	c.mu.Unlock()
	if taken {
		return
	}
	c.slots <- struct{}{}
	work.Go(func() {
		task()
		<-c.slots
		c.mu.Lock()
		again := c.claimed[id]
		delete(c.claimed, id)
		c.mu.Unlock()
		if again {
			c.notice(id)
		}
	})
}

// stream runs f once a node has room for work on that many bytes.
func (c *Crew) stream(node namespace.NodeID, bytes int64, f func() error) error {
	c.mu.Lock()
	if c.streams[node] == nil {
		c.streams[node] = semaphore.NewWeighted(streams)
	}
	room := c.streams[node]
	c.mu.Unlock()
	weight := min(1+bytes/streamBytes, streams/2)
	if err := room.Acquire(c.ctx, weight); err != nil {
		return err
	}
	defer room.Release(weight)
	return f()
}

var errSafeMode = errors.New("the namespace is in safe mode; leave it with dfsadmin -safemode leave")

// block returns the zero Block for one that is deleted.
func (c *Crew) block(id namespace.BlockID) (block namespace.Block, err error) {
	var safeMode bool
	err = c.leader.Read(func(v namespace.View) {
		block, _ = v.Block(id)
		safeMode = v.SafeMode()
	})
	if err == nil && safeMode {
		err = errSafeMode
	}
	return block, err
}
