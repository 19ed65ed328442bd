// Package roster is what one leader knows of the DataNodes: which are alive, how
// much room they have, and which replicas they are to delete. None of it is
// stored; a new leader learns it again from the next heartbeats.
package roster

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// DeadAfter is how long a node may be silent and still get blocks.
	DeadAfter = 10 * time.Second
	// Grace is how long a placement waits for a node that has not yet reported.
	Grace = 500 * time.Millisecond

	maxQueued   = 1 << 20 // deletions for one node; past it, the node must survey
	maxPerOrder = 1000
	// maxRoom is the most free space that a block of any size asks of a node.
	maxRoom = 128 << 20
	// minRoom will do if no node has more, since most blocks are small.
	minRoom = 1 << 20
)

// Space is room for blocks, in bytes.
type Space struct {
	Capacity, Used, Free int64
	Replicas             int64
	FailedDisks          int
}

type node struct {
	Space
	noticed time.Time // when a placement first missed it
	heard   time.Time
	lost    bool

	doomed   []uint64
	handed   int    // how many of doomed are in the last orders
	orders   uint64 // the number of the last orders
	overflow bool
	wake     chan struct{}
}

func (n *node) alive(now time.Time) bool {
	return !n.heard.IsZero() && !n.lost && now.Sub(n.heard) < DeadAfter
}

// Roster is safe for concurrent use.
type Roster struct {
	mu      sync.Mutex
	nodes   map[namespace.NodeID]*node
	random  *rand.Rand
	arrival chan struct{}
}

// New returns an empty roster, whose placements follow from seed.
func New(seed uint64) *Roster {
	return &Roster{nodes: map[namespace.NodeID]*node{}, random: rand.New(rand.NewPCG(seed, 0)), arrival: make(chan struct{})}
}

func (r *Roster) node(id namespace.NodeID) *node {
	if r.nodes[id] == nil {
		r.nodes[id] = &node{wake: make(chan struct{}, 1)}
	}
	return r.nodes[id]
}

// Beat records a heartbeat from a node that has carried out the orders numbered
// done. The channel is ready when there are more.
func (r *Roster) Beat(now time.Time, id namespace.NodeID, space Space, done uint64) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.node(id)
	if !n.alive(now) {
		close(r.arrival)
		r.arrival = make(chan struct{})
	}
	n.Space, n.heard, n.lost = space, now, false
	if done == n.orders {
		n.doomed, n.handed = n.doomed[n.handed:], 0
	}
	if len(n.doomed) > 0 {
		wait.Wake(n.wake)
	} else {
		n.doomed = nil
	}
	return n.wake
}

// Lost records that the connection of the Beat at the given time broke. Unless
// another has come since, the node is dead until one does.
func (r *Roster) Lost(beat time.Time, id namespace.NodeID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.node(id); n.heard.Equal(beat) {
		n.lost = true
	}
}

// Doom queues the replicas of deleted blocks.
func (r *Roster) Doom(blocks []namespace.Block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, block := range blocks {
		for _, id := range block.Nodes {
			if n := r.node(id); len(n.doomed) < maxQueued {
				n.doomed = append(n.doomed, uint64(block.ID))
				wait.Wake(n.wake)
			} else {
				n.overflow = true
			}
		}
	}
}

// Orders returns what a node is to delete next, and whether it must also survey.
// The same blocks are given again until a Beat names these orders' number.
func (r *Roster) Orders(id namespace.NodeID) (number uint64, blocks []uint64, survey bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.node(id)
	n.orders++
	n.handed = min(len(n.doomed), maxPerOrder)
	if n.handed == 0 {
		survey, n.overflow = n.overflow, false
	}
	return n.orders, slices.Clone(n.doomed[:n.handed]), survey
}

// Request asks where to write a block.
type Request struct {
	Members  []namespace.NodeID // that the writer has not excluded
	Writer   namespace.NodeID   // the node nearest to the writer, or 0
	Replicas int
	Size     int64
}

// Placement answers a Request.
type Placement struct {
	Nodes []namespace.NodeID // in pipeline order
	Full  int                // live members that were passed over for lack of room
	// Arrival is not nil if the placement is short and a member may be about to
	// report. It is closed when any node does; ask again then, or after Grace.
	Arrival <-chan struct{}
}

// Place chooses as many live nodes with room as it can, up to the number asked
// for: the writer's first, and the rest at random.
func (r *Roster) Place(now time.Time, req Request) (p Placement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	expected := false
	var tight []namespace.NodeID
	for _, id := range req.Members {
		switch n := r.node(id); {
		case n.heard.IsZero():
			n.noticed = cmp.Or(n.noticed, now)
			expected = expected || now.Sub(n.noticed) < Grace
		case !n.alive(now):
		case n.Free < min(req.Size, minRoom):
			p.Full++
		case n.Free < min(req.Size, maxRoom):
			tight = append(tight, id)
		default:
			p.Nodes = append(p.Nodes, id)
		}
	}
	if len(p.Nodes) == 0 {
		p.Nodes = tight
	}
	r.arrange(p.Nodes, req.Writer)
	if len(p.Nodes) >= req.Replicas {
		p.Nodes = p.Nodes[:req.Replicas]
	} else if expected || len(p.Nodes)+p.Full == 0 && len(req.Members) > 0 {
		p.Arrival = r.arrival
	}
	return p
}

func (r *Roster) arrange(ids []namespace.NodeID, first namespace.NodeID) {
	r.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	if i := slices.Index(ids, first); i > 0 {
		ids[0], ids[i] = ids[i], ids[0]
	}
}

// ReadOrder returns a block's nodes in the order to try them: the reader's, the
// other live ones at random, the dead, and last the suspects. None is left out,
// since both death and damage may be false reports.
func (r *Roster) ReadOrder(now time.Time, block *namespace.Block, reader namespace.NodeID) []namespace.NodeID {
	if len(block.Nodes) < 2 {
		return block.Nodes
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rank := func(id namespace.NodeID) int {
		switch n := r.nodes[id]; {
		case slices.Contains(block.Suspects, id):
			return 2
		case n == nil || !n.alive(now):
			return 1
		}
		return 0
	}
	ids := slices.Clone(block.Nodes)
	r.arrange(ids, reader)
	slices.SortStableFunc(ids, func(a, b namespace.NodeID) int { return rank(a) - rank(b) })
	return ids
}

// Total sums the space of the live nodes.
func (r *Roster) Total(now time.Time) (total Space) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, n := range r.nodes {
		if n.alive(now) {
			total = Space{Capacity: total.Capacity + n.Capacity, Used: total.Used + n.Used, Free: total.Free + n.Free}
		}
	}
	return total
}
