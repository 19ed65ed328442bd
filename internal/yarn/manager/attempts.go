package manager

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// masterRequest is the manager's own request for a master's container.
	masterRequest = math.MaxUint64
	// maxAttempts also counts those that were nobody's fault, in case an application is what brings nodes down.
	maxAttempts = 100
)

// masterOf asks for no core: a master mostly waits, and would take half of a small machine from its own tasks.
func masterOf(a *app) scheduler.Request {
	return scheduler.Request{ID: masterRequest, Size: scheduler.Resource{MemoryMB: a.Master.MemoryMB}, Priority: math.MinInt32, Master: true}
}

// beginAttempt looks for a home for the latest attempt.
func (m *manager) beginAttempt(a *app) {
	switch m.schedule(a); {
	case a.Done:
		m.unschedule(a)
	case a.Kill != "" && a.Kind != store.Native:
		m.finish(a, store.Killed(a.Kill), nil)
	case a.Kind == store.Managed:
		m.core.Ask(a.name, masterOf(a))
	default:
		m.homeless = append(m.homeless, a)
	}
}

func (m *manager) onMasterEvent(a *app, event scheduler.Event) {
	switch event.Kind {
	case scheduler.Granted:
		m.assign(a, m.sessions[mesh.ID(event.Node)])
	case scheduler.Lost, scheduler.Preempted:
		m.endAttempt(a, store.Failure{Reason: "its master's container was taken away: " + event.Reason})
	case scheduler.Refused: // it fitted when it was submitted, so it waits for that node to come back
		name := a.name
		m.after(AskAgainAfter, func() {
			if a.name == name {
				m.core.Ask(name, masterOf(a))
			}
		})
	case scheduler.Warned:
	}
}

// findHomes spreads the applications that need no container for their masters.
func (m *manager) findHomes() {
	for len(m.homeless) > 0 {
		usable := slices.DeleteFunc(slices.Collect(maps.Values(m.sessions)), func(s *session) bool { return !s.usable() })
		if len(usable) == 0 {
			return
		}
		if a := m.homeless[0]; !a.Done {
			m.assign(a, slices.MinFunc(usable, func(a, b *session) int { return len(a.apps) - len(b.apps) }))
		}
		m.homeless = m.homeless[1:]
	}
}

func (m *manager) assign(a *app, s *session) {
	id := a.AttemptID()
	a.home, s.apps[id] = s, a
	a.Latest().Home, a.Latest().Started = s.node, time.Now().UnixMilli()
	m.save(a, store.Change{}, func() {
		if s.apps[id] == a {
			a.tell(Notice{Run: a.record()})
		}
	})
}

// claim takes a node's word that it is an attempt's home.
func (m *manager) claim(s *session, id yarnpb.AttemptID, open *Opening) {
	a := m.apps[id.App]
	switch {
	case a == nil && open.New:
		m.claimNew(s, id, open)
		return
	case a == nil && open.Record != nil:
		a = &app{App: *open.Record}
		m.apps[a.ID] = a
	case a == nil || a.Done || a.AttemptID() != id || a.Latest().Home != s.node || (open.New && a.Submitted != open.Record.Submitted):
		dismiss(s, id, errors.New("it was given up while its node was out of touch"))
		return
	}
	a.home, s.apps[id] = s, a
	if m.schedule(a); a.Kind == store.Managed {
		m.core.Adopt(a.name, masterOf(a), scheduler.NodeID(s.node))
	}
	m.afterSaving(a, func(err error) { m.accept(s, id, a, err) })
}

func (m *manager) claimNew(s *session, id yarnpb.AttemptID, open *Opening) {
	spec := open.Spec
	if m.checkUpgraded() != nil {
		spec = nil
	}
	m.admit(open.Record, spec, func(a *app, err error) { m.accept(s, id, a, err) })
	if a := m.apps[id.App]; a != nil {
		a.home, s.apps[id] = s, a
	}
}

// accept answers an Opening.
func (m *manager) accept(s *session, id yarnpb.AttemptID, a *app, refusal error) {
	if refusal != nil {
		dismiss(s, id, refusal)
		return
	}
	s.out.Push(Notice{Attempt: id, Accepted: m.placement(a)})
	if a.Kill != "" {
		s.out.Push(Notice{Attempt: id, Kill: a.Kill})
	}
}

func (m *manager) placement(a *app) *Placement {
	return &Placement{a.Queue, a.Priority, a.durable, m.core.Largest(a.Queue)}
}

func dismiss(s *session, id yarnpb.AttemptID, why error) {
	remote, typed := errors.AsType[*rpc.RemoteError](why)
	if !typed {
		remote = &rpc.RemoteError{Class: yarnpb.ClassYarn, Message: why.Error()}
	}
	s.out.Push(Notice{Attempt: id, Dismiss: remote})
}

// giveUpOnHomes ends the attempts that the chosen nodes should have claimed, and have not.
func (m *manager) giveUpOnHomes(chosen func(mesh.ID) bool) {
	if m.Passive {
		return
	}
	for _, a := range m.apps {
		if home := a.Latest().Home; !a.Done && a.home == nil && home != 0 && chosen(home) {
			member, _ := m.Mesh.Member(home)
			m.endAttempt(a, store.Failure{Reason: fmt.Sprintf("node %s stopped or was lost", member.Address(mesh.Containers))})
		}
	}
}

func (m *manager) takeStatus(a *app, status *Status) {
	if status.Version <= a.version {
		return
	}
	a.version = status.Version
	home, id := a.home, a.AttemptID()
	acknowledge := func() { home.out.Push(Notice{Attempt: id, Stored: status.Version}) }
	if status.Endpoint != nil {
		a.Latest().Endpoint, a.Latest().Registered = *status.Endpoint, true
	}
	if a.Outcome == nil {
		a.Outcome = status.Outcome
	}
	if !status.Over {
		m.save(a, store.Change{Note: status.Note}, acknowledge)
		return
	}
	m.unschedule(a)
	if status.Note != nil {
		m.save(a, store.Change{Note: status.Note}, nil)
	}
	if a.Outcome != nil {
		m.finish(a, a.Outcome, acknowledge)
		return
	}
	m.endAttempt(a, *status.Failure)
	m.save(a, store.Change{}, acknowledge)
}

// endAttempt starts another, if the application may have one.
func (m *manager) endAttempt(a *app, failure store.Failure) {
	if a.home != nil {
		dismiss(a.home, a.AttemptID(), errors.New(failure.Reason))
	}
	m.unschedule(a)
	if a.Outcome != nil {
		m.finish(a, a.Outcome, nil)
		return
	}
	m.Logger.Info("an application's master ended early", "attempt", a.AttemptID().String(), "user", a.Submitter.User)
	a.Latest().Failure, a.Latest().Ended, a.progress = &failure, time.Now().UnixMilli(), 0
	switch failures := a.failures(); {
	case a.Kill != "" && a.Kind != store.Native:
		m.finish(a, store.Killed(a.Kill), nil)
	case failure.Counted && failures >= a.MaxFailures, a.Kind == store.Unmanaged, len(a.Attempts) >= maxAttempts:
		m.finish(a, store.Failed(fmt.Sprintf("%s failed for good in its attempt %d: %s", a.ID, len(a.Attempts), failure.Reason)), nil)
	default:
		a.Attempts = append(a.Attempts, store.Attempt{})
		m.save(a, store.Change{}, nil)
		m.beginAttempt(a)
	}
}

func (a *app) failures() (count int) {
	for _, attempt := range a.Attempts {
		recent := a.FailureWindow == 0 || time.Since(time.UnixMilli(attempt.Ended)) <= a.FailureWindow
		if attempt.Failure != nil && attempt.Failure.Counted && recent {
			count++
		}
	}
	return count
}
