package placement

import (
	"cmp"
	"slices"
)

const (
	// maxRoom is the most free space that a new block of any size asks of a node.
	maxRoom = 128 << 20
	// minRoom will do if too few nodes have more, since most blocks are small.
	minRoom = 1 << 20
)

// Request asks where to put replicas of a block.
type Request struct {
	Count    int
	Existing []ID // that hold it already
	Excluded []ID
	// Favored nodes are taken before any other, and Shunned after every other.
	Favored, Shunned []ID
	Writer           Client
	Size             int64
	Exact            bool // Size is the block's length, and not its limit
}

// Choose returns as many nodes as it can, up to the number asked for, in the order of a pipeline.
// The first replica is near the writer, the second in another rack, the third beside the second, and the rest are spread.
// It also counts the nodes that were passed over for lack of room.
func (c *Census) Choose(r Request) (nodes []ID, full int) {
	least := min(r.Size, minRoom)
	if r.Exact {
		least = r.Size
	}
	candidates := c.Select(func(n *Node) bool {
		if !n.takesBlocks() || slices.Contains(r.Existing, n.ID) || slices.Contains(r.Excluded, n.ID) {
			return false
		}
		if n.Free < least {
			full++
		}
		return n.Free >= least
	})
	c.Shuffled(candidates)
	chosen := slices.Clone(r.Existing)
	for len(candidates) > 0 && len(chosen) < len(r.Existing)+r.Count {
		best := slices.MinFunc(candidates, func(a, b ID) int { return cmp.Compare(c.cost(&r, chosen, a), c.cost(&r, chosen, b)) })
		chosen, candidates = append(chosen, best), slices.DeleteFunc(candidates, func(id ID) bool { return id == best })
	}
	return chosen[len(r.Existing):], full
}

// cost ranks a node as the next of a block's. Its parts do not overlap, and the highest counts first.
func (c *Census) cost(r *Request, chosen []ID, id ID) (cost int) {
	n := c.Node(id)
	switch sharing := c.inRack(chosen, n.Rack); {
	case len(chosen) == 0:
		cost = r.Writer.distance(n)
	case len(chosen) != 2 || c.racks(chosen) == 1:
		cost = sharing
	case n.Rack != c.Node(chosen[1]).Rack:
		cost = 1
	}
	if slices.Contains(r.Shunned, id) {
		cost |= 1 << 21
	} else if !slices.Contains(r.Favored, id) {
		cost |= 1 << 20
	}
	if n.Free-n.Pledged < min(r.Size, maxRoom) {
		cost |= 1 << 22
	}
	return cost
}
