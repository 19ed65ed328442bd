package roster

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

var (
	start = time.Unix(1000, 0)
	roomy = placement.Space{Free: 1 << 30}
)

func threeNodes() *Roster {
	return New(time.Minute, func() []placement.Node { return []placement.Node{{ID: 1}, {ID: 2}, {ID: 3}} }, rand.New(rand.NewPCG(1, 1)).Shuffle)
}

func TestPresence(t *testing.T) {
	r := threeNodes()
	expect := func(after time.Duration, wantExpected bool, want ...placement.Presence) {
		t.Helper()
		census, expected, _ := r.Census(start.Add(after))
		if expected != wantExpected || !slices.EqualFunc(census.Nodes, want, func(n placement.Node, p placement.Presence) bool { return n.Presence == p }) {
			t.Fatalf("after %v: got %+v, and a node is expected: %v", after, census.Nodes, expected)
		}
	}
	r.Beat(start, 1, roomy, 0)
	expect(0, true, placement.Alive, placement.Silent, placement.Silent)
	_, _, changed := r.Census(start)
	r.Beat(start.Add(time.Millisecond), 2, roomy, 0)
	<-changed
	r.Lost(start, 2) // which is older news than its beat
	r.Lost(start, 3)
	expect(time.Millisecond, false, placement.Alive, placement.Alive, placement.Silent)
	r.Beat(start.Add(SilentAfter), 2, roomy, 0)
	expect(SilentAfter, false, placement.Silent, placement.Alive, placement.Silent)
	expect(time.Minute, false, placement.Gone, placement.Silent, placement.Gone)
}

func TestBlocksThatWereHandedOutCountAgainstRoom(t *testing.T) {
	r := threeNodes()
	first := func() namespace.NodeID {
		census, _, _ := r.Census(start)
		nodes, _ := census.Choose(placement.Request{Count: 1, Size: 128 << 20, Writer: placement.Client{Node: 1}})
		return nodes[0]
	}
	r.Beat(start, 1, placement.Space{Free: 200 << 20}, 0)
	r.Beat(start, 2, roomy, 0)
	before := first()
	r.Pledge([]namespace.NodeID{before}, 128<<20)
	if after := first(); before != 1 || after != 2 {
		t.Fatalf("the blocks went to %d and %d", before, after)
	}
}

func TestOrdersAreRepeatedUntilDone(t *testing.T) {
	r := threeNodes()
	r.Doom([]namespace.Block{{ID: 7, Nodes: []namespace.NodeID{1}}})
	<-r.Beat(start, 1, roomy, 0)
	r.Orders(1) // these never arrive
	<-r.Beat(start, 1, roomy, 0)
	number, blocks, _, _ := r.Orders(1)
	r.Doom([]namespace.Block{{ID: 8, Leaving: []namespace.NodeID{1}}})
	r.Ask(1, 9)
	r.Beat(start, 1, roomy, number)
	if _, next, asked, _ := r.Orders(1); !slices.Equal(blocks, []uint64{7}) || !slices.Equal(next, []uint64{8}) || !slices.Equal(asked, []uint64{9}) {
		t.Fatalf("got %v, then %v and %v", blocks, next, asked)
	}
}
