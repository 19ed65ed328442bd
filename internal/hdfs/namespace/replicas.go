package namespace

import (
	"slices"

	"github.com/hyrax-data/hyrax/internal/record"
)

// without returns a copy of nodes that lacks the unwanted ones.
func without(nodes []NodeID, unwanted ...NodeID) []NodeID {
	return slices.DeleteFunc(slices.Clone(nodes), func(n NodeID) bool { return slices.Contains(unwanted, n) })
}

func including(nodes []NodeID, node NodeID) []NodeID {
	if slices.Contains(nodes, node) {
		return nodes
	}
	return append(nodes, node)
}

// Condition is what was learned of one replica. The log stores these numbers.
type Condition uint8

// The conditions.
const (
	Present  Condition = iota + 1 // it is there, with the right stamp and length
	Absent                        // it is not
	Accused                       // a listed one is said to be damaged
	Damaged                       // it is there, but stale, short or corrupt
	Verified                      // it was read whole
	Spared                        // it was to leave, and may be needed after all
	Ahead                         // it has a later stamp
)

// Sighting is news of one replica.
type Sighting struct {
	Block     BlockID
	Node      NodeID
	Condition Condition
	// Stamp, unless 0, and Length say which version of the block the news was judged against.
	Stamp  uint64
	Length int64
}

// Sighting returns news that holds only while the block is as it is now.
func (b *Block) Sighting(node NodeID, condition Condition) Sighting {
	return Sighting{b.ID, node, condition, b.Stamp, b.Length}
}

// Fields implements record.Record.
func (s *Sighting) Fields(c *record.Codec) {
	record.Number(c, &s.Block)
	record.Number(c, &s.Node)
	record.Number(c, &s.Condition)
	record.Number(c, &s.Stamp)
	record.Number(c, &s.Length)
}

// MaxSightings is the most that one Relocate may hold.
const MaxSightings = 2000

// Relocate corrects where blocks are known to be. It passes over deleted blocks, and outdated news.
type Relocate struct{ Sightings []Sighting }

// Fields implements record.Record.
func (r *Relocate) Fields(c *record.Codec) { record.List(c, &r.Sightings, record.Nested) }

func (r *Relocate) apply(t *tx) error {
	if len(r.Sightings) > MaxSightings {
		return refuse(Impossible, "a report of %d replicas is over the limit of %d", len(r.Sightings), MaxSightings)
	}
	for _, s := range r.Sightings {
		b, found := t.Block(s.Block)
		if !found || s.Stamp != 0 && (s.Stamp != b.Stamp || s.Length != b.Length) {
			continue
		}
		switch leaving := slices.Contains(b.Leaving, s.Node); {
		case s.Condition == Absent && (b.Finished() || leaving):
			b.Nodes, b.Suspects, b.Leaving = without(b.Nodes, s.Node), without(b.Suspects, s.Node), without(b.Leaving, s.Node)
		case s.Condition == Spared:
			b.Leaving = without(b.Leaving, s.Node)
		case !b.Finished(), leaving:
			continue
		case s.Condition == Ahead:
			b.Nodes, b.Altered = including(b.Nodes, s.Node), true
		case s.Condition == Present:
			b.Nodes = including(b.Nodes, s.Node)
		case s.Condition == Verified:
			b.Nodes, b.Suspects = including(b.Nodes, s.Node), without(b.Suspects, s.Node)
		case s.Condition == Damaged, s.Condition == Accused && slices.Contains(b.Nodes, s.Node):
			b.Nodes, b.Suspects = including(b.Nodes, s.Node), including(b.Suspects, s.Node)
		default:
			continue
		}
		t.saveBlock(&b)
	}
	return nil
}

// Evict marks a replica for deletion, if the block has not changed since the
// replicas on Keepers were confirmed, and those are enough.
type Evict struct {
	Replica Sighting
	Keepers []NodeID
}

// Fields implements record.Record.
func (e *Evict) Fields(c *record.Codec) {
	record.Nested(c, &e.Replica)
	record.List(c, &e.Keepers, record.Number)
}

func (e *Evict) apply(t *tx) error {
	node := e.Replica.Node
	b, _ := t.Block(e.Replica.Block)
	kept := 0
	for _, keeper := range without(b.Nodes, b.Suspects...) {
		if keeper != node && slices.Contains(e.Keepers, keeper) {
			kept++
		}
	}
	if !b.Finished() || b.Stamp != e.Replica.Stamp || b.Length != e.Replica.Length || kept < max(int(b.Replication), 1) {
		return refuse(Impossible, "block %d has changed, or would be left with too few replicas", e.Replica.Block)
	}
	b.Nodes, b.Suspects, b.Leaving = without(b.Nodes, node), without(b.Suspects, node), including(b.Leaving, node)
	t.saveBlock(&b)
	return nil
}
