package scheduler

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"time"
)

// NodeID names a node. Zero is none.
type NodeID uint64

// Node is a machine's share of the cluster.
type Node struct {
	ID       NodeID
	Capacity Resource
	Rack     string
}

type node struct {
	Node
	standing // in its shelf
	tally
	live       bool // false if only requests or adopted containers tell of it
	index      int  // in every nodeSet
	rack       *rack
	room       Resource
	grew       bool
	containers []*request // the oldest first

	// A claim that lapses here doubles the next one's patience, and the node rests from claims for as long.
	lapses    int
	restUntil time.Time
}

func (n *node) free() Resource { return n.Capacity.minus(n.Used) }

// roomier spreads the load by free memory.
func (n *node) roomier(o *node) bool { return o == nil || n.rank.compare(&o.rank) < 0 }

type rack struct {
	name  string
	nodes []*node
	set   nodeSet
}

// A nodeSet has a bit for each node, since it is asked about far more often than a map could answer.
type nodeSet []uint64

func (s nodeSet) has(n *node) bool {
	return n.index/64 < len(s) && s[n.index/64]&(1<<(n.index%64)) != 0
}

func (s *nodeSet) add(n *node) {
	*s = append(*s, make(nodeSet, max(0, n.index/64+1-len(*s)))...)
	(*s)[n.index/64] |= 1 << (n.index % 64)
}

func (s nodeSet) remove(n *node) { s[n.index/64] &^= 1 << (n.index % 64) }

// shared returns the index of a node in both sets, or -1.
func (s nodeSet) shared(o nodeSet) int {
	for i := range min(len(s), len(o)) {
		if both := s[i] & o[i]; both != 0 {
			return 64*i + bits.TrailingZeros64(both)
		}
	}
	return -1
}

// A shelf holds the nodes with one number of free cores, the roomiest first.
// There are few shelves, so finding room does not depend on the number of nodes.
type shelf struct {
	cores int
	nodes ranking[*node]
}

type cluster struct {
	nodes      map[NodeID]*node
	live       []*node // by id
	absent     []*node // not live, with adopted containers
	racks      map[string]*rack
	indexed    []*node
	capacities map[Resource]int // how many nodes have each
	total      Resource
	resized    bool
	shelves    []shelf // the most cores first
	grown      []*node // with more room since parked asks were last woken
}

func newCluster() cluster {
	return cluster{nodes: map[NodeID]*node{}, racks: map[string]*rack{}, capacities: map[Resource]int{}}
}

func (c *cluster) node(id NodeID) *node {
	n := c.nodes[id]
	if n == nil {
		n = &node{ID: id, index: len(c.indexed)}
		c.nodes[id], c.indexed = n, append(c.indexed, n)
	}
	return n
}

// AddNode makes a node's capacity available, or changes it.
func (s *Scheduler) AddNode(added Node) {
	n := s.node(added.ID)
	if n.live {
		s.retire(n)
	}
	name := cmp.Or(added.Rack, "/default-rack")
	if s.racks[name] == nil {
		s.racks[name] = &rack{name: name}
	}
	n.Node, n.live, n.rack = added, true, s.racks[name]
	n.rack.set.add(n)
	i, _ := slices.BinarySearchFunc(s.live, n.ID, func(n *node, id NodeID) int { return cmp.Compare(n.ID, id) })
	s.live, n.rack.nodes = slices.Insert(s.live, i, n), append(n.rack.nodes, n)
	s.capacities[n.Capacity]++
	s.total, s.resized = s.total.plus(n.Capacity), true
	s.shelve(n)
}

// RemoveNode loses the node's containers at the next Schedule.
func (s *Scheduler) RemoveNode(id NodeID) {
	n := s.nodes[id]
	if n == nil {
		return
	}
	if n.live {
		s.retire(n)
	}
	for _, r := range slices.Clone(n.containers) {
		s.end(r, Lost, fmt.Sprintf("node %016x was lost", uint64(id)))
	}
}

func (s *Scheduler) retire(n *node) {
	s.dropClaims(func(c *claim) bool { return c.node == n })
	s.unshelve(n)
	n.live, n.room = false, Resource{}
	n.rack.set.remove(n)
	if s.live, n.rack.nodes = without(s.live, n), without(n.rack.nodes, n); len(n.rack.nodes) == 0 {
		delete(s.racks, n.rack.name)
	}
	if s.capacities[n.Capacity]--; s.capacities[n.Capacity] == 0 {
		delete(s.capacities, n.Capacity)
	}
	s.total, s.resized, s.recheck = s.total.minus(n.Capacity), true, true
}

// Nodes returns the usable nodes, in order of id.
func (s *Scheduler) Nodes() []Node {
	var nodes []Node
	for _, n := range s.live {
		nodes = append(nodes, n.Node)
	}
	return nodes
}

func (c *cluster) findShelf(cores int) (int, bool) {
	return slices.BinarySearchFunc(c.shelves, cores, func(s shelf, cores int) int { return cmp.Compare(cores, s.cores) })
}

func (c *cluster) unshelve(n *node) {
	i, _ := c.findShelf(n.room.VCores)
	if c.shelves[i].nodes.remove(n); len(c.shelves[i].nodes) == 0 {
		c.shelves = slices.Delete(c.shelves, i, i+1)
	}
}

// shelve files a node under the room that it now has.
func (c *cluster) shelve(n *node) {
	if !n.live {
		return
	}
	room := n.free().minus(n.claimed).atLeastZero()
	if (!n.ranked || !room.within(n.room)) && !n.grew {
		n.grew, c.grown = true, append(c.grown, n)
	}
	if n.ranked && room.VCores != n.room.VCores {
		c.unshelve(n)
	}
	i, found := c.findShelf(room.VCores)
	if !found {
		c.shelves = slices.Insert(c.shelves, i, shelf{cores: room.VCores})
	}
	n.room = room
	c.shelves[i].nodes.put(n, rank{tier: -room.MemoryMB, since: int64(-room.VCores), serial: uint64(n.ID)})
}

func (c *cluster) hasRoom(size Resource) bool {
	for _, s := range c.shelves {
		if s.cores < size.VCores {
			break
		}
		if s.nodes[0].room.MemoryMB >= size.MemoryMB {
			return true
		}
	}
	return false
}

// roomiest returns the best of the suitable nodes that have room for size, or nil.
func (c *cluster) roomiest(size Resource, suits func(*node) bool) (best *node) {
	for _, s := range c.shelves {
		if s.cores < size.VCores {
			break
		}
		for _, n := range s.nodes {
			if n.room.MemoryMB < size.MemoryMB || !n.roomier(best) {
				break
			}
			if suits(n) {
				best = n
			}
		}
	}
	return best
}

func larger(a, b Resource) bool {
	return cmp.Or(cmp.Compare(a.MemoryMB, b.MemoryMB), cmp.Compare(a.VCores, b.VCores)) > 0
}

// largestFor returns a capacity that holds r, of a node that r allows, or else the largest such.
func (c *cluster) largestFor(r *request) (largest Resource, found bool) {
	consider := func(capacity Resource) {
		fits, fitted := r.Size.within(capacity), found && r.Size.within(largest)
		if !found || fits && !fitted || fits == fitted && larger(capacity, largest) {
			largest, found = capacity, true
		}
	}
	if !r.Only {
		for capacity := range c.capacities {
			consider(capacity)
		}
		return largest, found
	}
	for _, id := range r.Prefer {
		if n := c.nodes[id]; n != nil && n.live {
			consider(n.Capacity)
		}
	}
	for _, name := range r.Racks {
		if rack := c.racks[name]; rack != nil {
			for _, n := range rack.nodes {
				consider(n.Capacity)
			}
		}
	}
	return largest, found
}
