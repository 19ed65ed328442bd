package roster

import (
	"slices"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
)

type ids = []namespace.NodeID

var (
	start = time.Unix(1000, 0)
	roomy = Space{Free: 1 << 30}
)

func TestPlacementPassesOverTheDeadAndTheFull(t *testing.T) {
	r, now := New(1), start.Add(DeadAfter)
	r.Beat(start, 1, roomy, 0)
	r.Beat(now, 2, Space{Free: 100}, 0)
	for _, id := range (ids{3, 4, 5}) {
		r.Beat(now, id, roomy, 0)
	}
	r.Lost(now, 3)
	r.Lost(start, 4)
	p := r.Place(now, Request{Members: ids{1, 2, 3, 4, 5}, Writer: 5, Replicas: 3, Size: 512})
	if !slices.Equal(p.Nodes, ids{5, 4}) || p.Full != 1 || p.Arrival != nil {
		t.Fatalf("got %+v", p)
	}
	block := &namespace.Block{Nodes: ids{1, 4, 5}, Suspects: ids{5}}
	if got := r.ReadOrder(now, block, 5); !slices.Equal(got, ids{4, 1, 5}) {
		t.Fatalf("a reader tries %v", got)
	}
}

func TestNodesWithLittleRoomAreTheLastResort(t *testing.T) {
	r := New(1)
	r.Beat(start, 1, Space{Free: 50 << 20}, 0)
	r.Beat(start, 2, roomy, 0)
	for _, members := range []ids{{1, 2}, {1}} {
		p := r.Place(start, Request{Members: members, Writer: 1, Replicas: 3, Size: 128 << 20})
		if want := members[len(members)-1:]; !slices.Equal(p.Nodes, want) {
			t.Errorf("of %v it chose %v, want %v", members, p.Nodes, want)
		}
	}
}

func TestPlacementWaitsBrieflyForANodeThatHasNotReported(t *testing.T) {
	r, request := New(1), Request{Members: ids{1, 2, 3}, Replicas: 3}
	r.Beat(start, 1, roomy, 0)
	arrival := r.Place(start, request).Arrival
	if arrival == nil {
		t.Fatal("it does not wait")
	}
	r.Beat(start, 2, roomy, 0)
	<-arrival
	if p := r.Place(start.Add(Grace), request); len(p.Nodes) != 2 || p.Arrival != nil {
		t.Fatalf("after the grace, got %+v", p)
	}
}

func TestOrdersAreRepeatedUntilDone(t *testing.T) {
	r := New(1)
	r.Doom([]namespace.Block{{ID: 7, Nodes: ids{1}}})
	<-r.Beat(start, 1, roomy, 0)
	r.Orders(1) // these never arrive
	<-r.Beat(start, 1, roomy, 0)
	number, blocks, _ := r.Orders(1)
	r.Doom([]namespace.Block{{ID: 8, Nodes: ids{1}}})
	r.Beat(start, 1, roomy, number)
	if _, next, _ := r.Orders(1); !slices.Equal(blocks, []uint64{7}) || !slices.Equal(next, []uint64{8}) {
		t.Fatalf("got %v, then %v", blocks, next)
	}
}
