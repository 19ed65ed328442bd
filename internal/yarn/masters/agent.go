package masters

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// An Agent tells attempts' homes about their containers on this node, and sees to it that none outlives its attempt.
type Agent struct {
	containers Containers
	group      *replog.Group
	ctx        context.Context
	cancel     context.CancelFunc
	working    sync.WaitGroup
	arrived    chan struct{} // a new attempt

	mu       sync.Mutex
	attempts map[yarnpb.AttemptID]*guest // until their applications are done
	changed  wait.Signal
}

// guest is an attempt that has used this node.
type guest struct {
	reports *mesh.Outbox[report] // nil while it has no link
	early   []report             // the endings that came before its first link
	evicted bool
	running map[yarnpb.ContainerID]bool
}

// NewAgent returns an agent that can take reports, and does no more until Start.
func NewAgent() *Agent {
	a := &Agent{attempts: map[yarnpb.AttemptID]*guest{}, arrived: make(chan struct{}, 1)}
	a.ctx, a.cancel = context.WithCancel(context.Background())
	return a
}

// Start serves links until Close. The group holds the applications' records.
func (a *Agent) Start(network *mesh.Node, group *replog.Group, containers Containers, log *slog.Logger) {
	a.containers, a.group = containers, group
	listener := network.Listen(linkService)
	context.AfterFunc(a.ctx, func() { _ = listener.Close() })
	a.working.Go(func() { rpc.AcceptLoop(listener, log, a.converse) })
	a.working.Go(a.followRecords)
}

// Close ends the links.
func (a *Agent) Close() {
	a.cancel()
	a.working.Wait()
}

// Report says that a container was accepted, or has ended. It never blocks.
func (a *Agent) Report(id yarnpb.ContainerID, ended bool, exitStatus int, diagnostics string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	g := a.guest(id.Attempt)
	if g.running[id] = true; ended {
		delete(g.running, id)
		a.changed.Broadcast()
	}
	switch r := (report{id, ended, exitStatus, diagnostics}); {
	case g.reports != nil:
		g.reports.Push(r)
	case g.evicted && !ended:
		go a.stop(id)
	case !g.evicted && ended:
		g.early = append(g.early, r)
	}
}

// guest is called with mu held.
func (a *Agent) guest(id yarnpb.AttemptID) *guest {
	if a.attempts[id] == nil {
		a.attempts[id] = &guest{running: map[yarnpb.ContainerID]bool{}}
		wait.Wake(a.arrived)
	}
	return a.attempts[id]
}

// evict stops an attempt's containers, and any that it starts before it has another link.
func (a *Agent) evict(id yarnpb.AttemptID) {
	a.mu.Lock()
	g := a.guest(id)
	g.reports, g.evicted = nil, true
	running := slices.Collect(maps.Keys(g.running))
	a.mu.Unlock()
	for _, container := range running {
		a.stop(container)
	}
}

func (a *Agent) stop(id yarnpb.ContainerID) {
	a.containers.Stop(id, yarnpb.ExitKilledByManager, "Container killed since its application's attempt is over")
}

func (a *Agent) converse(stream net.Conn) {
	defer stream.Close()
	var attempt yarnpb.AttemptID
	reports := new(mesh.Outbox[report])
	_ = mesh.Converse(a.ctx, stream, reports, func(orders []order) bool { // however it ends, the containers do
		for _, o := range orders {
			switch {
			case o.Begin != nil:
				attempt = *o.Begin
				a.attach(attempt, reports)
			case o.Stop != nil:
				a.containers.Stop(o.Stop.ID, o.Stop.ExitStatus, o.Stop.Diagnostics)
			case o.End:
				return false
			}
		}
		return true
	})
	a.mu.Lock()
	g := a.attempts[attempt]
	current := g != nil && g.reports == reports
	a.mu.Unlock()
	if current {
		a.evict(attempt)
		_ = a.changed.Until(a.ctx, &a.mu, func() bool { return len(g.running) == 0 || g.reports != nil })
	}
}

// attach passes on what was reported before the link came, or is still running from an earlier one.
func (a *Agent) attach(id yarnpb.AttemptID, reports *mesh.Outbox[report]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	g := a.guest(id)
	for _, early := range g.early {
		reports.Push(early)
	}
	for container := range g.running {
		reports.Push(report{ID: container})
	}
	g.reports, g.early, g.evicted = reports, nil, false
}

// followRecords cleans up after the attempts that are over, even if their homes could not say so.
func (a *Agent) followRecords() {
	for a.ctx.Err() == nil {
		changed := a.group.Changed()
		var retry <-chan time.Time
		if a.sweep() != nil {
			retry = time.After(time.Second)
		}
		select {
		case <-changed:
		case <-a.arrived:
		case <-retry:
		case <-a.ctx.Done():
		}
	}
}

func (a *Agent) sweep() error {
	a.mu.Lock()
	ids := slices.Collect(maps.Keys(a.attempts))
	a.mu.Unlock()
	if len(ids) == 0 {
		return nil
	}
	records := make([]*store.App, len(ids))
	err := a.group.Read(a.ctx, func(r replog.Reader) error {
		for i, id := range ids {
			records[i] = store.Find(r, id.App)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, id := range ids {
		if record := records[i]; record == nil || record.Done {
			a.containers.FinishApp(id.App)
			a.mu.Lock()
			delete(a.attempts, id)
			a.mu.Unlock()
		} else if record.AttemptID() != id {
			a.evict(id)
		}
	}
	return nil
}
