// Package scheduler decides which application may use which node's cores and memory.
//
// Invariants:
//   - Schedule never grants more than a node has free, or than a limit allows. Only Adopt,
//     MoveApp and Configure can leave either exceeded.
//   - After Schedule no request waits that could be granted, except briefly for a node with its
//     input, or because the room is claimed for a request that was ahead of it.
//   - The same calls give the same events: there is no clock, and no map order reaches the output.
//
// Waiting requests are filed by application, priority and size (an ask), those by user and size
// (a lane), and those by queue. Each level is kept in order, so a grant costs one descent, however
// many requests wait.
//
// A Scheduler is not safe for concurrent use.
package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// Request asks for one container.
type Request struct {
	ID       uint64 // unique within its application
	Size     Resource
	Priority int      // lower numbers first
	Prefer   []NodeID // where the container's input is
	Racks    []string `cbor:",omitempty"` // preferred as well
	Only     bool     // no node but a preferred one, or one in Racks, will do
	Master   bool     `cbor:",omitempty"` // an application master, which is never preempted
}

// Kind says what became of a request.
type Kind uint8

// The kinds of event. After Lost, Refused or Preempted the request no longer exists.
const (
	Granted   Kind = iota + 1
	Lost           // the container's node is gone
	Refused        // it could never be granted
	Warned         // the container will be preempted, unless it is released or the need passes
	Preempted      // the container's room went to another
)

// Event tells an application about one of its requests.
type Event struct {
	App     string
	Request uint64
	Kind    Kind
	Node    NodeID
	Reason  string
}

// Scheduler is the core of every policy.
type Scheduler struct {
	config *queues.Config
	now    time.Time // of the last Schedule
	origin time.Time // a second before the first
	serial uint64    // breaks ties in order of creation
	events []Event

	cluster
	root   *queue
	queues map[string]*queue // by path
	// named finds a declared queue by its own name. It holds nil for a name that several have.
	named map[string]*queue
	epoch uint64 // changes when fair shares may

	apps      map[string]*app
	running   map[string]int // applications, by user
	applying  ranking[*member]
	mayAdmit  bool
	wanting   int        // running applications with waiting requests
	unchecked []*request // not yet filed, nor compared with what nodes and queues allow
	recheck   bool       // a node or a limit has shrunk

	parked     []*ask
	wakeAt     time.Duration // the earliest of the parked asks'
	claims     []*claim
	preemptAt  time.Time
	nextVictim int // the node at which the search for victims goes on
}

// New returns a scheduler with no nodes.
func New(config *queues.Config) *Scheduler {
	s := &Scheduler{apps: map[string]*app{}, running: map[string]int{}, cluster: newCluster()}
	s.Configure(config)
	return s
}

func (s *Scheduler) nextSerial() uint64 {
	s.serial++
	return s.serial
}

// Ask queues a request. It replaces an earlier one with the same id.
func (s *Scheduler) Ask(appID string, asked Request) {
	if r := s.record(appID, asked); r != nil {
		s.await(r)
		s.unchecked = append(s.unchecked, r)
	}
}

// Adopt records a container that an earlier scheduler granted, whatever the limits. If its node
// has not been added by the next Schedule, the container is lost.
func (s *Scheduler) Adopt(appID string, held Request, on NodeID) {
	if r := s.record(appID, held); r != nil {
		if !r.app.admitted {
			s.admit(r.app)
		}
		n := s.node(on)
		if !n.live && len(n.containers) == 0 {
			s.absent = append(s.absent, n)
		}
		s.place(r, n)
	}
}

func (s *Scheduler) record(appID string, asked Request) *request {
	a := s.apps[appID]
	if a == nil {
		return nil
	}
	s.Release(appID, asked.ID)
	asked.Size = asked.Size.atLeastZero()
	r := &request{Request: asked, app: a}
	a.requests[r.ID] = r
	return r
}

// Release frees a container, or withdraws its request.
func (s *Scheduler) Release(appID string, id uint64) {
	if a := s.apps[appID]; a != nil && a.requests[id] != nil {
		s.drop(a.requests[id])
	}
}

// Schedule grants all that it may, and returns what has happened since the last call.
func (s *Scheduler) Schedule(now time.Time) []Event {
	if s.now = now; s.origin.IsZero() {
		s.origin = now.Add(-time.Second)
	}
	for _, n := range s.absent {
		if !n.live {
			s.RemoveNode(n.ID)
		}
	}
	s.absent = nil
	s.refresh()
	s.checkRequests()
	s.admitApps()
	s.serveClaims()
	s.grantAll()
	if s.preempt() {
		s.serveClaims()
		s.grantAll()
	}
	events := s.events
	s.events = nil
	return events
}

// Deadline says when Schedule must next run even if nothing changes.
func (s *Scheduler) Deadline() (time.Time, bool) {
	deadline := never
	if s.wakeAt != 0 {
		deadline = s.origin.Add(s.wakeAt)
	}
	for _, c := range s.claims {
		deadline = earlier(deadline, c.until)
	}
	if s.config.Preemption.Enabled && s.wanting > 0 {
		deadline = earlier(deadline, s.preemptAt)
	}
	return deadline, !deadline.IsZero()
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (s *Scheduler) checkRequests() {
	if s.recheck {
		s.recheck = false
		var doubtful []*request
		for _, a := range s.apps {
			for _, r := range a.requests {
				if r.waiting() && s.impossible(r) != "" {
					doubtful = append(doubtful, r)
				}
			}
		}
		slices.SortFunc(doubtful, func(a, b *request) int {
			return cmp.Or(cmp.Compare(a.app.serial, b.app.serial), cmp.Compare(a.ID, b.ID))
		})
		s.unchecked = append(s.unchecked, doubtful...)
	}
	for _, r := range s.unchecked {
		if !r.waiting() {
			continue
		}
		if reason := s.impossible(r); reason != "" {
			s.end(r, Refused, reason)
		} else {
			s.file(r)
		}
	}
	clear(s.unchecked)
	s.unchecked = s.unchecked[:0]
}

// impossible says why r could not be granted even in an empty cluster, or returns "".
func (s *Scheduler) impossible(r *request) string {
	largest, found := s.largestFor(r)
	switch {
	case !found && r.Only:
		return "the node that the task must run on is not usable: start it again"
	case !found:
		return "no node is usable for tasks: start one with hyrax up"
	case !r.Size.within(largest):
		return fmt.Sprintf("a task needs %v, but the largest node offers %v: ask for less, or raise --task-memory or --task-cores of hyrax up", r.Size, largest)
	}
	if leaf := r.app.leaf; !r.Size.within(leaf.largest) {
		return fmt.Sprintf("a task needs %v, but the queue %s allows at most %v: ask for less, or use another queue", r.Size, leaf.path, leaf.largest.least(largest))
	}
	return ""
}

func (s *Scheduler) report(r *request, kind Kind, reason string) {
	event := Event{App: r.app.ID, Request: r.ID, Kind: kind, Reason: reason}
	if r.node != nil {
		event.Node = r.node.ID
	}
	s.events = append(s.events, event)
}

func (s *Scheduler) end(r *request, kind Kind, reason string) {
	s.report(r, kind, reason)
	s.drop(r)
}
