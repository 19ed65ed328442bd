package placement

import (
	"cmp"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

// Health sorts a block's replicas. Each is in one list, unless its node is gone.
type Health struct {
	Live     []ID // sound, on nodes that take blocks
	Retiring []ID // sound, on live nodes that are being decommissioned
	Damaged  []ID // suspected, on live nodes
	Silent   []ID // on nodes that may soon be back
	Leaving  []ID // live nodes that have yet to say that they deleted theirs
	// Expected counts the Live, and the Silent that were sound and in service.
	Expected int
}

// Sound counts the replicas that can be read and are not in doubt.
func (h *Health) Sound() int { return len(h.Live) + len(h.Retiring) }

// Sources returns the nodes to copy from.
func (h *Health) Sources() []ID { return slices.Concat(h.Retiring, h.Live) }

// Assess sorts a block's replicas.
func (c *Census) Assess(b *namespace.Block) (h Health) {
	for _, id := range b.Nodes {
		switch n, suspect := c.Node(id), slices.Contains(b.Suspects, id); {
		case n.Presence == Gone:
		case n.Presence == Silent:
			if h.Silent = append(h.Silent, id); !suspect && !n.Retiring {
				h.Expected++
			}
		case suspect:
			h.Damaged = append(h.Damaged, id)
		case n.Retiring:
			h.Retiring = append(h.Retiring, id)
		default:
			h.Live = append(h.Live, id)
			h.Expected++
		}
	}
	for _, id := range b.Leaving {
		if c.Node(id).Presence == Alive {
			h.Leaving = append(h.Leaving, id)
		}
	}
	return h
}

// OneRack reports whether a block's replicas should span two racks, and could, but do not.
func (c *Census) OneRack(b *namespace.Block, h *Health) bool {
	if b.Replication < 2 || len(h.Live) == 0 || c.racks(h.Live) > 1 || h.Expected > len(h.Live) {
		return false
	}
	rack := c.Node(h.Live[0]).Rack
	return slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.takesBlocks() && n.Rack != rack })
}

// Drained reports whether a block can do without the nodes that are being decommissioned.
func (c *Census) Drained(b *namespace.Block, h *Health) bool {
	if !b.Finished() || len(h.Live) == 0 {
		return false
	}
	return len(h.Live) >= int(b.Replication) || len(h.Live) >= len(c.Select(func(n *Node) bool { return n.Presence != Gone && !n.Retiring }))
}

// Remedy is the next step for a block. At most one field is set.
type Remedy struct {
	CopyTo []ID
	Evict  ID
}

// Needed reports whether there is a step to take.
func (r Remedy) Needed() bool { return len(r.CopyTo) > 0 || r.Evict != 0 }

// Prescribe returns what a block needs next, without copying to the nodes to avoid. It never
// evicts a replica, even a damaged one, unless the block has its full number of live ones besides.
func (c *Census) Prescribe(b *namespace.Block, h *Health, avoid []ID) Remedy {
	want := int(b.Replication)
	// Replicas that are damaged in different places can give a whole copy between them.
	if !b.Finished() || h.Sound() == 0 && len(h.Damaged) < 2 {
		return Remedy{}
	}
	if oneRack := c.OneRack(b, h); h.Expected < want || oneRack {
		request := Request{Count: max(want-h.Expected, 1), Existing: h.Live, Excluded: slices.Concat(b.Leaving, avoid), Size: b.Length, Exact: true}
		targets, _ := c.Choose(request)
		if h.Expected < want || c.racks(slices.Concat(h.Live, targets)) > 1 {
			return Remedy{CopyTo: targets}
		}
	}
	switch {
	case len(h.Live) >= want && len(h.Damaged) > 0:
		return Remedy{Evict: h.Damaged[0]}
	case len(h.Live) > want:
		// The fullest of those in the most crowded rack.
		return Remedy{Evict: slices.MaxFunc(h.Live, func(a, b ID) int {
			m, n := c.Node(a), c.Node(b)
			return cmp.Or(cmp.Compare(c.inRack(h.Live, m.Rack), c.inRack(h.Live, n.Rack)), cmp.Compare(m.share(), n.share()))
		})}
	}
	return Remedy{}
}

// Troubled reports whether a block has a suspect to check, an eviction to finish or a step to take.
func (c *Census) Troubled(b *namespace.Block, h *Health) bool {
	return b.Finished() && len(h.Damaged)+len(h.Leaving) > 0 || c.Prescribe(b, h, nil).Needed()
}
