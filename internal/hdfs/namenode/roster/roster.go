// Package roster is what one leader knows of the DataNodes: which are alive, how
// much room they have, and what they are to be told. None of it is stored; a
// new leader learns it again from the next heartbeats.
package roster

import (
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// SilentAfter is how long a node may go unheard and still get blocks.
	SilentAfter = 5 * time.Second
	// Grace is how long a node that has not yet reported is waited for.
	Grace = 500 * time.Millisecond
	// censusLife is how out of date a census's free space may be.
	censusLife = 100 * time.Millisecond

	maxQueued   = 1 << 20 // blocks in one of a node's queues; past it, the node must survey
	maxPerOrder = 1000
	// maxPledged is about what a node can write between two beats. Most blocks never reach their size.
	maxPledged = 1 << 30
)

// queue holds block ids until a node confirms the orders that named them.
type queue struct {
	blocks []uint64
	handed int // how many are in the last orders
}

func (q *queue) confirm() {
	if q.blocks, q.handed = q.blocks[q.handed:], 0; len(q.blocks) == 0 {
		q.blocks = nil
	}
}

func (q *queue) hand() []uint64 {
	q.handed = min(len(q.blocks), maxPerOrder)
	return slices.Clone(q.blocks[:q.handed])
}

type node struct {
	placement.Space
	noticed time.Time // when a census first had it
	heard   time.Time
	lost    bool
	pledged [2]int64 // the sizes of the blocks placed on it since its last beat, and the one before

	doomed, asked queue
	orders        uint64 // the number of the last orders
	overflow      bool
	wake          chan struct{}
}

func (n *node) alive(now time.Time) bool {
	return !n.heard.IsZero() && !n.lost && now.Sub(n.heard) < SilentAfter
}

func (n *node) push(q *queue, block namespace.BlockID) {
	if len(q.blocks) == maxQueued {
		n.overflow = true
		return
	}
	q.blocks = append(q.blocks, uint64(block))
	wait.Wake(n.wake)
}

// Roster is safe for concurrent use.
type Roster struct {
	deadAfter time.Duration
	members   func() []placement.Node
	shuffle   placement.Shuffle

	mu       sync.Mutex
	nodes    map[namespace.NodeID]*node
	retiring []namespace.NodeID
	census   *placement.Census // nil when out of date
	taken    time.Time
	expected bool
	changed  chan struct{}
}

// New returns a roster that has heard nothing. Members gives each member's id and rack, in order of id.
func New(deadAfter time.Duration, members func() []placement.Node, shuffle placement.Shuffle) *Roster {
	return &Roster{deadAfter: deadAfter, members: members, shuffle: shuffle, nodes: map[namespace.NodeID]*node{}, changed: make(chan struct{})}
}

func (r *Roster) node(id namespace.NodeID) *node {
	if r.nodes[id] == nil {
		r.nodes[id] = &node{wake: make(chan struct{}, 1)}
	}
	return r.nodes[id]
}

func (r *Roster) announce() {
	close(r.changed)
	r.census, r.changed = nil, make(chan struct{})
}

// Beat records a heartbeat from a node that has carried out the orders numbered
// done. The channel is ready when there are more.
func (r *Roster) Beat(now time.Time, id namespace.NodeID, space placement.Space, done uint64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.node(id)
	if !n.alive(now) {
		r.announce()
	}
	n.Space, n.heard, n.lost, n.pledged = space, now, false, [2]int64{0, n.pledged[0]}
	if done == n.orders {
		n.doomed.confirm()
		n.asked.confirm()
	}
	if len(n.doomed.blocks)+len(n.asked.blocks) > 0 {
		wait.Wake(n.wake)
	}
	return n.wake
}

// Lost records that a node could not be reached at the given time. Unless a Beat
// has come since, the node is silent until one does.
func (r *Roster) Lost(at time.Time, id namespace.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.node(id); !n.heard.After(at) && !n.lost {
		n.lost = true
		r.announce()
	}
}

// Heard returns the time of a node's last Beat, which is zero if it has made none.
func (r *Roster) Heard(id namespace.NodeID) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.node(id).heard
}

// SetRetiring says which nodes are being decommissioned.
func (r *Roster) SetRetiring(nodes []namespace.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retiring = nodes
	r.announce()
}

// Census describes the members. The channel is closed when one arrives or is lost. If one is
// expected, it may be about to report for the first time: ask again then, or after Grace.
func (r *Roster) Census(now time.Time) (census *placement.Census, expected bool, changed <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.census == nil || now.Sub(r.taken) > censusLife {
		r.census, r.taken, r.expected = &placement.Census{Nodes: r.members(), Shuffle: r.shuffle}, now, false
		for i := range r.census.Nodes {
			r.describe(now, &r.census.Nodes[i])
		}
	}
	return r.census, r.expected, r.changed
}

func (r *Roster) describe(now time.Time, member *placement.Node) {
	n := r.node(member.ID)
	if n.noticed.IsZero() {
		n.noticed = now
	}
	member.Space, member.Retiring = n.Space, slices.Contains(r.retiring, member.ID)
	member.Pledged = min(n.pledged[0]+n.pledged[1], maxPledged)
	silence := min(now.Sub(n.heard), now.Sub(n.noticed))
	switch {
	case n.alive(now):
		member.Presence = placement.Alive
	case silence < max(r.deadAfter, Grace):
		member.Presence = placement.Silent
	}
	r.expected = r.expected || n.heard.IsZero() && !n.lost && silence < Grace
}

// Pledge records that nodes are about to be sent a block, which their heartbeats will be late to show.
func (r *Roster) Pledge(nodes []namespace.NodeID, size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range nodes {
		n := r.node(id)
		if n.pledged[0] = min(n.pledged[0]+size, maxPledged); n.Free < 2*maxPledged {
			r.census = nil
		}
	}
}

// Doom queues the replicas of deleted blocks.
func (r *Roster) Doom(blocks []namespace.Block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, block := range blocks {
		for _, id := range slices.Concat(block.Nodes, block.Leaving) {
			n := r.node(id)
			n.push(&n.doomed, block.ID)
		}
	}
}

// Ask has a node report on a block.
func (r *Roster) Ask(id namespace.NodeID, block namespace.BlockID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.node(id)
	n.push(&n.asked, block)
}

// PendingDeletions counts the replicas of deleted blocks that are still queued.
func (r *Roster) PendingDeletions() (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		count += len(n.doomed.blocks)
	}
	return count
}

// Orders returns what a node is to delete and report on next, and whether it must also survey.
// The same blocks are given again until a Beat names these orders' number.
func (r *Roster) Orders(id namespace.NodeID) (number uint64, doomed, asked []uint64, survey bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.node(id)
	n.orders++
	if doomed, asked = n.doomed.hand(), n.asked.hand(); len(doomed)+len(asked) == 0 {
		survey, n.overflow = n.overflow, false
	}
	return n.orders, doomed, asked, survey
}
