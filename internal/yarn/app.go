package yarn

import (
	"context"
	"errors"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// Request asks for one container: the right to use Size on some node until it is released.
type Request struct {
	ID       uint64 // the caller's choice, never used twice in one application
	Size     Resource
	Priority int       // lower numbers are served first
	Prefer   []mesh.ID // where the container's input is
	Only     bool      // no node but a preferred one will do
}

// Kind says what became of a request.
type Kind = scheduler.Kind

// The kinds of event. A request that is Lost or Refused needs no Release.
const (
	Granted = scheduler.Granted
	Lost    = scheduler.Lost    // the container's node is gone
	Refused = scheduler.Refused // no node could ever satisfy it
)

// Event tells an application about one of its requests.
type Event struct {
	Request uint64
	Kind    Kind
	Node    mesh.ID
	Err     error // why it was Lost or Refused
}

// App is a running application. Its methods never block, and are safe for concurrent use.
type App struct {
	service   *Service
	id        string
	submitted time.Time
	pending   *mesh.Outbox[Event]
	events    chan Event
	cancel    context.CancelFunc

	containers map[uint64]*container // guarded by service.mu
}

// container is a request and, once granted, its node.
type container struct {
	scheduler.Request
	Node scheduler.NodeID
}

func newApp(s *Service, id string) *App {
	ctx, cancel := context.WithCancel(s.ctx)
	a := &App{
		service: s, id: id, submitted: time.Now(), pending: new(mesh.Outbox[Event]),
		events: make(chan Event), cancel: cancel, containers: map[uint64]*container{},
	}
	go a.deliver(ctx)
	return a
}

func (a *App) deliver(ctx context.Context) {
	for ctx.Err() == nil {
		for _, event := range a.pending.Take(ctx, nil) {
			select {
			case a.events <- event:
			case <-ctx.Done():
			}
		}
	}
}

// ID returns the application's name in YARN's form, such as application_1700000000000_0001.
func (a *App) ID() string { return a.id }

// Events is never closed. An event may still arrive for a request that was just released.
func (a *App) Events() <-chan Event { return a.events }

// Request queues a request.
func (a *App) Request(r Request) {
	c := container{ID: r.ID, Size: r.Size, Priority: r.Priority, Only: r.Only}
	for _, id := range r.Prefer {
		c.Prefer = append(c.Prefer, scheduler.NodeID(id))
	}
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	a.containers[r.ID] = new(c)
	a.service.send(update{App: a.id, Container: &c})
}

// Release gives a container back, or withdraws its request.
func (a *App) Release(id uint64) {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	delete(a.containers, id)
	a.service.send(update{App: a.id, Release: &id})
}

// Close releases everything.
func (a *App) Close() {
	a.cancel()
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	delete(a.service.apps, a.id)
	a.service.send(update{App: a.id, Close: true})
}

func (a *App) opening() update { return update{App: a.id, Open: new(a.submitted.UnixNano())} }

// note takes an event from the manager. The caller holds service.mu.
func (a *App) note(e scheduler.Event) {
	c := a.containers[e.Request]
	if c == nil {
		return
	}
	event := Event{Request: e.Request, Kind: e.Kind, Node: mesh.ID(e.Node)}
	if c.Node = e.Node; e.Kind != Granted {
		delete(a.containers, e.Request)
		event.Err = errors.New(e.Reason)
	}
	a.pending.Push(event)
}
