package yarn

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/mesh/meshtest"
)

// election lets a test name the leader.
type election struct {
	mu      sync.Mutex
	leader  mesh.ID
	leads   map[mesh.ID]func(context.Context)
	endTerm context.CancelFunc
}

func (e *election) elect(t *testing.T, id mesh.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.endTerm != nil {
		e.endTerm()
	}
	term, end := context.WithCancel(t.Context())
	e.leader, e.endTerm = id, end
	go e.leads[id](term)
}

type voter struct {
	*election
	id mesh.ID
}

func (v voter) WhileLeader(lead func(context.Context)) { v.leads[v.id] = lead }

func (v voter) Leader(context.Context) (mesh.ID, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.leader == 0 {
		return 0, errors.New("no leader")
	}
	return v.leader, nil
}

// startNodes returns nodes 1 to 3, with one core each and no leader.
func startNodes(t *testing.T) (*meshtest.Network, *election, map[mesh.ID]*Service) {
	t.Cleanup(func() { time.Sleep(time.Minute) }) // in the bubble's time, for streams that nobody accepted
	network, e, services := meshtest.New(t), &election{leads: map[mesh.ID]func(context.Context){}}, map[mesh.ID]*Service{}
	for id := mesh.ID(1); id <= 3; id++ {
		services[id] = Start(Config{Mesh: network.Add(id), Group: voter{e, id}, Capacity: Resource{MemoryMB: 1000, VCores: 1}})
		t.Cleanup(services[id].Close)
	}
	return network, e, services
}

func register(t *testing.T, s *Service) *App {
	app, err := s.Register(t.Context(), "test", auth.Principal{})
	if err != nil {
		t.Fatal(err)
	}
	return app
}

func ask(app *App, id uint64, prefer ...mesh.ID) {
	app.Request(Request{ID: id, Size: Resource{MemoryMB: 100, VCores: 1}, Prefer: prefer})
}

// expect checks all the events of the next minute.
func expect(t *testing.T, app *App, want ...Event) {
	t.Helper()
	for end := time.After(time.Minute); ; want = want[1:] {
		select {
		case got := <-app.Events():
			if got.Err = nil; len(want) == 0 || got != want[0] {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		case <-end:
			if len(want) > 0 {
				t.Fatalf("never got %+v", want)
			}
			return
		}
	}
}

func TestContainersOutliveTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, e, services := startNodes(t)
		e.elect(t, 1)
		first, second := register(t, services[2]), register(t, services[3])
		if first.ID() == second.ID() {
			t.Errorf("two applications are both %s", first.ID())
		}
		for id := range mesh.ID(3) {
			ask(first, uint64(id+1), id+1)
			expect(t, first, Event{Request: uint64(id + 1), Kind: Granted, Node: id + 1})
		}
		ask(second, 1)
		expect(t, second)

		e.elect(t, 2)
		expect(t, first)
		expect(t, second)

		network.Isolate(1)
		expect(t, first, Event{Request: 1, Kind: Lost, Node: 1})
		if nodes, err := services[3].Nodes(t.Context()); err != nil || len(nodes) != 2 {
			t.Errorf("the nodes are %v, %v", nodes, err)
		}
		first.Release(3)
		expect(t, second, Event{Request: 1, Kind: Granted, Node: 3})

		ask(second, 2)
		first.Close()
		expect(t, second, Event{Request: 2, Kind: Granted, Node: 2})
	})
}

func TestNoLeaderIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, services := startNodes(t)
		if app, err := services[1].Register(t.Context(), "test", auth.Principal{}); err == nil {
			t.Errorf("registered %s with no leader", app.ID())
		}
	})
}
