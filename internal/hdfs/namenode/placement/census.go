// Package placement decides where replicas go, which to read first, and what a
// block needs. It has no socket, clock or chance of its own: every answer follows from a Census.
package placement

import (
	"cmp"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

// ID names a node.
type ID = namespace.NodeID

// Presence says whether a node answers.
type Presence uint8

// The values.
const (
	Gone   Presence = iota // for so long that its replicas do not count; so is any node that is not a member
	Silent                 // but it may soon be back
	Alive
)

// Space is a node's room for blocks, in bytes.
type Space struct {
	Capacity, Used, Free int64
	Replicas             int64
	FailedDisks          int
}

// Node is one member.
type Node struct {
	ID       ID
	Rack     string
	Presence Presence
	Retiring bool
	Pledged  int64 // of its free space, to blocks that may be on their way
	Space
}

func (n *Node) takesBlocks() bool { return n.Presence == Alive && !n.Retiring }

// Census is the members at one moment. It never changes.
type Census struct {
	Nodes []Node // in order of id
	// Shuffle breaks ties among nodes. Only what chooses or orders them needs it.
	Shuffle Shuffle
}

// Shuffle is a source of chance, such as rand.Shuffle. It must be safe for all who share the census.
type Shuffle func(n int, swap func(i, j int))

// Node returns a member, or else a node that is Gone and has no id.
func (c *Census) Node(id ID) *Node {
	if i, found := slices.BinarySearchFunc(c.Nodes, id, func(n Node, id ID) int { return cmp.Compare(n.ID, id) }); found {
		return &c.Nodes[i]
	}
	return &Node{}
}

// Select returns the members that match.
func (c *Census) Select(match func(*Node) bool) (ids []ID) {
	for i := range c.Nodes {
		if match(&c.Nodes[i]) {
			ids = append(ids, c.Nodes[i].ID)
		}
	}
	return ids
}

// Alike reports whether every block needs the same under both.
func (c *Census) Alike(other *Census) bool {
	return slices.EqualFunc(c.Nodes, other.Nodes, func(a, b Node) bool {
		return a.ID == b.ID && a.Rack == b.Rack && a.Presence == b.Presence && a.Retiring == b.Retiring && (a.Free < maxRoom) == (b.Free < maxRoom)
	})
}

// Total sums the space of the nodes that take blocks.
func (c *Census) Total() (total Space) {
	for _, n := range c.Nodes {
		if n.takesBlocks() {
			total.Capacity, total.Used, total.Free = total.Capacity+n.Capacity, total.Used+n.Used, total.Free+n.Free
		}
	}
	return total
}

// racks counts the racks that the nodes are in.
func (c *Census) racks(ids []ID) (count int) {
	for i, id := range ids {
		if c.inRack(ids[:i], c.Node(id).Rack) == 0 {
			count++
		}
	}
	return count
}

func (c *Census) inRack(ids []ID, rack string) (count int) {
	for _, id := range ids {
		if c.Node(id).Rack == rack {
			count++
		}
	}
	return count
}

// Client is where a reader or writer is. Either field may be unknown.
type Client struct {
	Node ID
	Rack string
}

// distance is 0 on the client's own node, 1 in its rack and 2 elsewhere.
func (at Client) distance(n *Node) int {
	switch {
	case n.ID == at.Node:
		return 0
	case n.Rack == at.Rack:
		return 1
	}
	return 2
}

// Shuffled reorders ids, and returns them.
func (c *Census) Shuffled(ids []ID) []ID {
	c.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids
}

// ReadOrder returns a block's nodes in the order to try them: the nearest first, and the rest at random.
// Suspects and nodes that are gone are given only if there is nothing better, since either may be a false report.
func (c *Census) ReadOrder(block *namespace.Block, reader Client) []ID {
	if len(block.Nodes) < 2 {
		return block.Nodes
	}
	const retiring, silent, gone, suspect = 3, 4, 5, 6
	rank := func(id ID) int {
		switch n := c.Node(id); {
		case slices.Contains(block.Suspects, id):
			return suspect
		case n.Presence == Gone:
			return gone
		case n.Presence == Silent:
			return silent
		case n.Retiring:
			return retiring
		default:
			return reader.distance(n)
		}
	}
	ids := c.Shuffled(slices.Clone(block.Nodes))
	slices.SortStableFunc(ids, func(a, b ID) int { return rank(a) - rank(b) })
	if rank(ids[0]) < silent {
		ids = slices.DeleteFunc(ids, func(id ID) bool { return rank(id) >= gone })
	}
	return ids
}
