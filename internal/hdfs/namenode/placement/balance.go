package placement

import (
	"cmp"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

// share is the part of a node's disks that its blocks take.
func (s Space) share() float64 { return float64(s.Used) / float64(max(s.Capacity, 1)) }

// A Ledger plans one round of moves that bring every node's share of used space within a threshold of the cluster's.
type Ledger struct {
	census *Census
	// Left is how many bytes had to move when the round began.
	Left int64
	// excess is how far each node is above the cluster's share, in bytes, and slack how far it may be either way.
	excess, slack map[ID]int64
	traffic       map[ID]int64
	allowance     int64
}

// NewLedger starts a round in which a node is given no further move once it has sent or taken allowance bytes.
func (c *Census) NewLedger(threshold float64, allowance int64) *Ledger {
	l := &Ledger{census: c, excess: map[ID]int64{}, slack: map[ID]int64{}, traffic: map[ID]int64{}, allowance: allowance}
	mean := c.Total().share()
	for _, n := range c.Nodes {
		if n.takesBlocks() && n.Capacity > 0 {
			l.excess[n.ID], l.slack[n.ID] = n.Used-int64(mean*float64(n.Capacity)), int64(threshold*float64(n.Capacity))
		}
	}
	var over, under int64
	for id, excess := range l.excess {
		over, under = over+max(excess-l.slack[id], 0), under+max(-excess-l.slack[id], 0)
	}
	l.Left = max(over, under)
	return l
}

func (l *Ledger) outside(id ID) bool { return max(l.excess[id], -l.excess[id]) > l.slack[id] }

func (l *Ledger) busy(id ID) bool { return l.traffic[id] >= l.allowance }

// Open reports whether any move could still be planned.
func (l *Ledger) Open() bool {
	var source, target, needed bool
	for id, excess := range l.excess {
		if !l.busy(id) {
			source, target, needed = source || excess > 0, target || excess < 0, needed || l.outside(id)
		}
	}
	return source && target && needed
}

// Busiest returns the most bytes that any node is to send or take.
func (l *Ledger) Busiest() (bytes int64) {
	for _, traffic := range l.traffic {
		bytes = max(bytes, traffic)
	}
	return bytes
}

// Move plans to move one of a healthy block's replicas, if that helps and leaves it in as many racks.
func (l *Ledger) Move(b *namespace.Block) (from, to ID, ok bool) {
	h := l.census.Assess(b)
	if !b.Finished() || len(h.Live) != int(b.Replication) || len(h.Live) != len(b.Nodes) || len(b.Leaving) > 0 {
		return 0, 0, false
	}
	byExcess := func(a, b ID) int { return cmp.Compare(l.excess[a], l.excess[b]) }
	targets := l.census.Select(func(n *Node) bool {
		return l.excess[n.ID] < 0 && !l.busy(n.ID) && n.Free-l.traffic[n.ID] >= b.Length && !slices.Contains(b.Nodes, n.ID)
	})
	slices.SortFunc(targets, byExcess)
	slices.SortFunc(h.Live, byExcess)
	for i, from := range slices.Backward(h.Live) {
		for _, to := range targets {
			// A move that only swaps the two nodes' places would be undone by the next.
			helps := l.excess[from] > 0 && l.excess[from]-l.excess[to] > b.Length && (l.outside(from) || l.outside(to))
			if helps && !l.busy(from) && l.census.racks(slices.Concat(h.Live[:i], h.Live[i+1:], []ID{to})) >= min(l.census.racks(h.Live), 2) {
				l.excess[from], l.excess[to] = l.excess[from]-b.Length, l.excess[to]+b.Length
				l.traffic[from], l.traffic[to] = l.traffic[from]+b.Length, l.traffic[to]+b.Length
				return from, to, true
			}
		}
	}
	return 0, 0, false
}
