package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// User is who submits or administers.
type User struct {
	Name   string
	Groups []string // the primary one first
	Super  bool
}

// App describes an application.
type App struct {
	ID        string
	Submitted int64 // by any clock
	User      User
	Queue     string // as Place returned it
	Priority  int    // higher numbers first; 0 takes the queue's default
}

type app struct {
	App
	standing // among its member's applicants
	tally
	serial   uint64
	leaf     *queue
	member   *member
	admitted bool // it counts as running
	wanting  bool // it runs, and has waiting requests
	requests map[uint64]*request
	asks     []*ask
	avoid    map[NodeID]bool

	starvedSince time.Time
}

// A member is one user's part of a leaf.
type member struct {
	standing // among the members with applicants
	tally
	user       string
	weight     float64
	apps       int
	wanting    int
	applicants ranking[*app] // held back by a limit on running applications
	lanes      map[shape]*lane
}

// AddApp registers an application, in place of any with its id. It checks nothing: Place does.
func (s *Scheduler) AddApp(added App) {
	s.RemoveApp(added.ID)
	a := &app{App: added, serial: s.nextSerial(), requests: map[uint64]*request{}}
	s.apps[a.ID] = a
	s.attach(a)
}

// RemoveApp frees all that an application holds or awaits.
func (s *Scheduler) RemoveApp(id string) {
	if a := s.apps[id]; a != nil {
		for _, r := range a.requests {
			s.drop(r)
		}
		s.detach(a)
		delete(s.apps, id)
	}
}

// MoveApp puts an application and its containers in another queue. If it runs, it goes on running.
func (s *Scheduler) MoveApp(id, queue string) {
	if a := s.apps[id]; a != nil {
		s.dropClaims(func(c *claim) bool { return c.request.app == a })
		s.detach(a)
		a.Queue, s.recheck = queue, true
		s.attach(a)
	}
}

// SetPriority changes an application's priority.
func (s *Scheduler) SetPriority(id string, priority int) {
	if a := s.apps[id]; a != nil {
		a.Priority = priority
		if s.rerank(a); !a.admitted {
			s.apply(a)
		}
	}
}

// Priority returns an application's priority, after its queue's default and the cluster's limit.
func (s *Scheduler) Priority(id string) int {
	if a := s.apps[id]; a != nil {
		return s.priority(a)
	}
	return 0
}

func (s *Scheduler) priority(a *app) int {
	return max(min(cmp.Or(a.Priority, a.leaf.DefaultPriority), s.config.MaxPriority), -queues.Unlimited)
}

// Avoid replaces the nodes on which an application is granted nothing.
func (s *Scheduler) Avoid(appID string, nodes []NodeID) {
	a := s.apps[appID]
	if a == nil {
		return
	}
	a.avoid = map[NodeID]bool{}
	for _, id := range nodes {
		a.avoid[id] = true
	}
	s.dropClaims(func(c *claim) bool { return c.request.app == a && a.avoid[c.node.ID] })
	for _, k := range a.asks {
		s.unpark(k)
	}
}

func (s *Scheduler) sortedApps() []*app {
	return slices.SortedFunc(maps.Values(s.apps), func(a, b *app) int { return cmp.Compare(a.serial, b.serial) })
}

// attach enters an application, with all that it has, in the queue that it names.
func (s *Scheduler) attach(a *app) {
	a.leaf = s.leafAt(a.Queue)
	if a.member = a.leaf.members[a.User.Name]; a.member == nil {
		a.member = &member{user: a.User.Name, weight: 1, lanes: map[shape]*lane{}}
		if weight, given := a.leaf.UserWeights[a.User.Name]; given {
			a.member.weight = weight
		}
		a.leaf.members[a.User.Name] = a.member
	}
	s.count(a, 1)
	if a.admitted {
		s.setRunning(a, 1)
	} else {
		s.apply(a)
	}
}

func (s *Scheduler) detach(a *app) {
	if a.admitted {
		s.setRunning(a, -1)
	} else {
		s.withdraw(a)
	}
	if s.count(a, -1); a.member.apps == 0 {
		delete(a.leaf.members, a.User.Name)
	}
	s.prune(a.leaf)
}

func (s *Scheduler) count(a *app, sign int) {
	a.member.apps += sign
	a.member.add(&a.tally, sign)
	for q := a.leaf; q != nil; q = q.parent {
		q.apps += sign
		q.add(&a.tally, sign)
		s.rerankQueue(q)
	}
}

// charge changes the tally of an application and of all that it is part of.
func (s *Scheduler) charge(a *app, change *tally, sign int) {
	a.add(change, sign)
	a.member.add(change, sign)
	moved := change.load() != Resource{}
	for q := a.leaf; q != nil; q = q.parent {
		if q.add(change, sign); moved {
			s.rerankQueue(q)
		}
	}
	if moved && a.leaf.Order != queues.ByArrival {
		s.rerank(a)
	}
}

func (s *Scheduler) apply(a *app) {
	a.member.applicants.put(a, rank{tier: -s.priority(a), since: a.Submitted, serial: a.serial})
	s.applying.put(a.member, a.member.applicants[0].rank)
	s.mayAdmit = true
}

func (s *Scheduler) withdraw(a *app) {
	m := a.member
	if m.applicants.remove(a); len(m.applicants) == 0 {
		s.applying.remove(m)
	} else {
		s.applying.put(m, m.applicants[0].rank)
	}
}

func (s *Scheduler) admitApps() {
	if !s.mayAdmit {
		return
	}
	for i := 0; i < len(s.applying); {
		if a := s.applying[i].applicants[0]; a.leaf.crowded() != nil || s.running[a.User.Name] >= s.maxRunning(a.User.Name) {
			i++
		} else {
			s.admit(a) // which can only move its member back
		}
	}
	s.mayAdmit = false
}

func (s *Scheduler) maxRunning(user string) int {
	if limit, given := s.config.UserMaxRunningApps[user]; given {
		return limit
	}
	return s.config.DefaultUserMaxRunningApps
}

func (s *Scheduler) admit(a *app) {
	s.withdraw(a)
	a.admitted = true
	s.setRunning(a, 1)
}

func (s *Scheduler) setRunning(a *app, sign int) {
	if s.running[a.User.Name] += sign; s.running[a.User.Name] == 0 {
		delete(s.running, a.User.Name)
	}
	for q := a.leaf; q != nil; q = q.parent {
		if q.running += sign; q.running == max(sign, 0) {
			s.epoch++
		}
	}
	s.mayAdmit = s.mayAdmit || sign < 0
	s.setWanting(a, sign > 0 && len(a.asks) > 0)
	for _, k := range a.asks {
		if s.unpark(k); sign > 0 {
			s.enqueue(k)
		} else {
			s.dequeue(k)
		}
	}
}

func (s *Scheduler) setWanting(a *app, wanting bool) {
	if a.wanting == wanting {
		return
	}
	sign := -1
	if a.wanting, a.starvedSince = wanting, (time.Time{}); wanting {
		sign = 1
	}
	s.wanting += sign
	if a.member.wanting += sign; a.member.wanting == max(sign, 0) {
		a.leaf.wantingWeight += float64(sign) * a.member.weight
	}
}
