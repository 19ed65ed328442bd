package yarn

import (
	"context"
	"errors"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// syncPatience is how long Sync waits for a manager that does not answer.
const syncPatience = time.Second

// Event tells an application about one of its requests, or about itself.
type Event struct {
	Kind    scheduler.Kind // zero if it is about the application
	Request uint64
	Node    mesh.ID
	Err     error // why it was Lost or Preempted

	// Killed says why the application must end. Its master ends it, since it may have got too far to stop.
	Killed error
	// Dismissed says why this attempt no longer counts. It must stop, and touch nothing that a later one may use.
	Dismissed error

	reached chan struct{} // a Sync waits for it
}

// App is an attempt of an application, at its home. It is safe for concurrent use.
type App struct {
	// Record is as the attempt began. It is never changed.
	Record  *store.App
	ID      yarnpb.AttemptID
	service *Service
	events  mesh.Outbox[Event]
	ctx     context.Context
	cancel  context.CancelFunc

	// The rest is guarded by service.mu.
	spec      []byte // until accepted
	accepted  bool
	placement manager.Placement
	dismissed error
	holdings
	status   manager.Status
	stored   uint64 // the last Version that the manager acknowledged
	syncs    map[uint64]chan struct{}
	lastSync uint64
	standing manager.Standing
	changed  wait.Signal
}

// adopt makes this node the home of a record's latest attempt. The caller holds mu.
func (s *Service) adopt(record *store.App) *App {
	a := &App{
		Record: record, ID: record.AttemptID(), service: s, accepted: true, holdings: newHoldings(record.Master), syncs: map[uint64]chan struct{}{},
		placement: manager.Placement{Queue: record.Queue, Priority: record.Priority, Durable: true},
	}
	a.ctx, a.cancel = context.WithCancel(s.ctx)
	if s.apps[a.ID] = a; record.Kill != "" {
		a.take(manager.Notice{Kill: record.Kill})
	}
	return a
}

// Follow calls handle with each event in turn, until End. An event may still come for a request that was just released.
func (a *App) Follow(handle func(Event)) {
	go func() {
		for a.ctx.Err() == nil {
			for _, event := range a.events.Take(a.ctx, nil) {
				if event.reached != nil {
					close(event.reached)
				} else {
					handle(event)
				}
			}
		}
	}()
}

// Blobs returns an application's spec, unless it is done, and the last note that any of its attempts kept.
func (s *Service) Blobs(ctx context.Context, id yarnpb.AppID) (spec, note []byte, err error) {
	err = s.config.Group.Read(ctx, func(r replog.Reader) error {
		spec, note = store.Blobs(r, id)
		return nil
	})
	return spec, note, err
}

// Placement returns the application's queue and priority, and whether it is stored.
func (a *App) Placement() manager.Placement {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	return a.placement
}

// Sync returns once Follow has handled all that the manager could grant at once. Without a manager it gives the last answer.
func (a *App) Sync(ctx context.Context) manager.Standing {
	s, reached := a.service, make(chan struct{})
	s.mu.Lock()
	a.lastSync++
	number := a.lastSync
	if a.syncs[number] = reached; s.session == nil {
		close(reached)
	}
	a.send(manager.Update{Sync: number})
	s.mu.Unlock()
	select {
	case <-reached:
	case <-ctx.Done():
	case <-a.ctx.Done():
	case <-time.After(syncPatience):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(a.syncs, number)
	return a.standing
}

// Announce tells clients where the master is.
func (a *App) Announce(endpoint store.Endpoint) {
	a.report(func(status *manager.Status) { status.Endpoint = &endpoint })
}

// Keep stores a note for later attempts, and for those who ask once the application has ended.
// If it succeeds, no later attempt has begun.
func (a *App) Keep(ctx context.Context, note []byte) error {
	return a.awaitStored(ctx, a.report(func(status *manager.Status) { status.Note = note }))
}

// Finish stores the application's outcome. Its master may go on for a while, until End.
func (a *App) Finish(ctx context.Context, outcome *store.Outcome) error {
	return a.awaitStored(ctx, a.report(func(status *manager.Status) { status.Outcome = outcome }))
}

// An Ending says how an attempt ended. Without an Outcome, here or from Finish, it needs a Failure.
type Ending struct {
	Outcome *store.Outcome
	Failure *store.Failure
	Note    []byte
}

// End releases everything, and waits until clients can see that. If ctx ends first, the manager is still told.
func (a *App) End(ctx context.Context, ending Ending) {
	a.cancel()
	version := a.report(func(status *manager.Status) {
		if status.Outcome == nil {
			status.Outcome = ending.Outcome
		}
		status.Failure, status.Note, status.Over = ending.Failure, ending.Note, true
	})
	_ = a.awaitStored(ctx, version) // a dismissal ends it as well
}

func (a *App) report(change func(*manager.Status)) (version uint64) {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	if !a.status.Over {
		change(&a.status)
		a.status.Version++
		a.sendStatus()
	}
	return a.status.Version
}

func (a *App) sendStatus() {
	a.sendProgress()
	a.send(manager.Update{Status: new(a.status)})
}

func (a *App) awaitStored(ctx context.Context, version uint64) error {
	return a.await(ctx, func() bool { return a.stored >= version })
}

// await gives up when the attempt is dismissed.
func (a *App) await(ctx context.Context, done func() bool) (err error) {
	waited := a.service.await(ctx, &a.changed, func() bool {
		if done() {
			return true
		}
		err = a.dismissed
		return err != nil
	})
	return errors.Join(waited, err)
}

// The methods below are called with service.mu held.

func (a *App) send(u manager.Update) {
	if u.Attempt = a.ID; a.dismissed == nil {
		a.service.send(u)
	}
}

// open tells a manager all about the attempt.
func (a *App) open() {
	opening := &manager.Opening{New: !a.accepted, Spec: a.spec}
	if !a.accepted || !a.placement.Durable {
		opening.Record = new(*a.Record)
		opening.Record.Queue, opening.Record.Priority = a.placement.Queue, a.placement.Priority
	}
	a.send(manager.Update{Open: opening})
	a.sendHoldings()
	if a.status.Version > 0 {
		a.sendStatus()
	}
}

func (a *App) take(n manager.Notice) {
	defer a.changed.Broadcast()
	switch {
	case n.Event != nil:
		a.takeEvent(n.Event)
	case n.Accepted != nil:
		a.accepted, a.placement, a.spec = true, *n.Accepted, nil
	case n.Standing != nil:
		if a.standing = *n.Standing; a.syncs[n.Standing.Sync] != nil {
			a.events.Push(Event{reached: a.syncs[n.Standing.Sync]})
		}
	case n.Kill != "":
		a.events.Push(Event{Killed: errors.New(n.Kill)})
	case n.Dismiss != nil:
		a.dismissed = n.Dismiss
		delete(a.service.apps, a.ID)
		a.events.Push(Event{Dismissed: n.Dismiss})
	case n.Stored != 0:
		if a.stored = max(a.stored, n.Stored); a.status.Over && a.stored == a.status.Version {
			delete(a.service.apps, a.ID)
		}
	}
}
