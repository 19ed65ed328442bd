package manager

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// app is an application as the manager knows it, which may be ahead of what is stored.
type app struct {
	store.App
	durable bool
	unsaved int // writes on their way

	// These describe its latest attempt.
	name     string   // in the core; "" while it is not there
	home     *session // nil until a node has claimed or been given it
	version  uint64   // of the last Status
	progress float32
	refusal  string // why a request, which is asked again and again, fits nowhere just now
	expiry   *time.Timer
}

func (a *app) tell(n Notice) {
	if a.home != nil {
		n.Attempt = a.AttemptID()
		a.home.out.Push(n)
	}
}

// record returns a copy that may be read outside the lock.
func (a *app) record() *store.App {
	record := a.App
	record.Attempts = slices.Clone(a.Attempts)
	return &record
}

func userOf(p auth.Principal) scheduler.User {
	return scheduler.User{Name: p.User, Groups: p.Groups, Super: p.Super}
}

// restore takes the records that earlier managers left.
func (m *manager) restore(records []*store.App) {
	slices.SortFunc(records, func(a, b *store.App) int { return cmp.Compare(a.Latest().Ended, b.Latest().Ended) })
	for _, record := range records {
		a := &app{App: *record, durable: true}
		switch m.apps[a.ID] = a; {
		case a.Done:
			m.done = append(m.done, a.ID)
		case !m.Passive:
			if m.limitLifetime(a); a.Latest().Home == 0 {
				m.beginAttempt(a)
			}
		}
	}
}

func (m *manager) place(user auth.Principal, requested string) (string, error) {
	queue, err := m.core.Place(userOf(user), requested)
	return queue, refusal(err)
}

func refusal(err error) error {
	if _, denied := errors.AsType[*scheduler.DeniedError](err); denied {
		return rpc.Errorf(rpc.ClassAccessControl, "%v", err)
	}
	return err
}

// admit places a new application, and stores it if it has a spec. Then gets the outcome, under the lock.
func (m *manager) admit(record *store.App, spec []byte, then func(*app, error)) {
	queue, err := m.place(record.Submitter, record.Queue)
	if err != nil {
		then(nil, err)
		return
	}
	a := &app{App: *record, durable: spec != nil}
	a.Queue, m.apps[a.ID] = queue, a
	m.schedule(a)
	if a.Priority = m.core.Priority(a.name); !a.durable {
		then(a, nil)
		return
	}
	a.unsaved++
	m.write(store.Change{App: &a.App, Spec: spec}, func(err error) {
		if a.unsaved--; err != nil {
			m.forget(a)
		} else {
			m.limitLifetime(a)
		}
		then(a, err)
	})
}

// schedule puts the latest attempt in the core, unless it is there.
func (m *manager) schedule(a *app) {
	if a.name == "" {
		a.name = a.AttemptID().String()
		m.scheduled[a.name] = a
		m.core.AddApp(scheduler.App{ID: a.name, Submitted: a.Submitted, User: userOf(a.Submitter), Queue: a.Queue, Priority: a.Priority})
	}
}

// unschedule frees all that the latest attempt holds, and parts it from its home.
func (m *manager) unschedule(a *app) {
	m.core.RemoveApp(a.name)
	delete(m.scheduled, a.name)
	if a.home != nil {
		delete(a.home.apps, a.AttemptID())
	}
	a.name, a.home, a.version, a.refusal = "", nil, 0, ""
}

func (m *manager) forget(a *app) {
	m.unschedule(a)
	delete(m.apps, a.ID)
}

func (m *manager) limitLifetime(a *app) {
	if a.Lifetime > 0 {
		a.expiry = m.after(time.Until(time.UnixMilli(a.Submitted).Add(a.Lifetime)), func() {
			m.kill(a, fmt.Sprintf("it ran for longer than its lifetime of %v", a.Lifetime))
		})
	}
}

// kill leaves the ending to the attempt's home, if there is one. A native application is given one, to remove its output.
func (m *manager) kill(a *app, why string) {
	if a.Outcome != nil || a.Kill != "" {
		return
	}
	if a.Kill = why; a.Kind != store.Native && a.Latest().Home == 0 {
		m.finish(a, store.Killed(why), nil)
		return
	}
	m.save(a, store.Change{}, func() { a.tell(Notice{Kill: why}) })
	if m.Passive && a.name == "" { // it was left for a later manager
		m.endAttempt(a, store.Failure{Reason: "its node stopped"})
	}
}

// finish ends an application for good, and lets the oldest records go.
func (m *manager) finish(a *app, outcome *store.Outcome, then func()) {
	m.unschedule(a)
	if a.expiry != nil {
		a.expiry.Stop()
	}
	a.Outcome, a.Done, a.Latest().Ended = outcome, true, time.Now().UnixMilli()
	var change store.Change
	if a.durable {
		m.done = append(m.done, a.ID)
		surplus := max(0, len(m.done)-m.Settings.KeepFinished)
		change.Forget, m.done = m.done[:surplus], m.done[surplus:]
	}
	m.save(a, change, then)
	for _, id := range change.Forget {
		delete(m.apps, id)
	}
	if !a.durable {
		delete(m.apps, a.ID)
		m.changed.Broadcast()
	}
}

func (m *manager) find(id yarnpb.AppID) (*app, error) {
	if a := m.apps[id]; a != nil {
		return a, nil
	}
	return nil, rpc.Errorf(yarnpb.ClassAppNotFound, "Application with id '%s' doesn't exist in RM. "+
		"It was never submitted, or is older than the last %d that finished", id, m.Settings.KeepFinished)
}
