// Package scheduler decides which application may use which node's cores and memory.
//
// Invariants:
//   - Schedule never grants more than a node has free. Only Adopt can overcommit one.
//   - Applications are served in order of submission, and within one, lower priority numbers first.
//   - The same calls give the same events: there is no clock, and no map order reaches the output.
//
// A Scheduler is not safe for concurrent use.
package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// NodeID names a node. Zero is none.
type NodeID uint64

// Resource is an amount of memory and cores.
type Resource struct{ MemoryMB, VCores int }

func (r Resource) String() string { return fmt.Sprintf("%d MB and %d cores", r.MemoryMB, r.VCores) }

// within lets a request for none of something pass even where that is overcommitted.
func (r Resource) within(limit Resource) bool {
	return r.MemoryMB <= max(limit.MemoryMB, 0) && r.VCores <= max(limit.VCores, 0)
}

// Request asks for one container.
type Request struct {
	ID       uint64 // unique within its application
	Size     Resource
	Priority int
	Prefer   []NodeID // where the container's input is
	Only     bool     // no node but a preferred one will do
}

// Kind says what became of a request.
type Kind uint8

// The kinds of event. After Lost or Refused the request no longer exists.
const (
	Granted Kind = iota + 1
	Lost         // the container's node is gone
	Refused      // no node could ever satisfy it
)

// Event tells an application about one of its requests.
type Event struct {
	App     string
	Request uint64
	Kind    Kind
	Node    NodeID
	Reason  string
}

// Node is a machine's share of the cluster.
type Node struct {
	ID       NodeID
	Capacity Resource
}

type node struct {
	Node
	live bool // false while only adopted containers tell of it
	used Resource
}

func (n *node) free() Resource {
	return Resource{n.Capacity.MemoryMB - n.used.MemoryMB, n.Capacity.VCores - n.used.VCores}
}

// Scheduler is the first-in-first-out core.
type Scheduler struct {
	nodes []*node // by id
	apps  []*app  // by submission
	byID  map[string]*app
	// unchecked are the requests not yet compared with the nodes' capacities.
	unchecked []*request
	events    []Event
}

// New returns a scheduler with no nodes.
func New() *Scheduler { return &Scheduler{byID: map[string]*app{}} }

func (s *Scheduler) node(id NodeID) *node {
	i, found := slices.BinarySearchFunc(s.nodes, id, func(n *node, id NodeID) int { return cmp.Compare(n.ID, id) })
	if !found {
		s.nodes = slices.Insert(s.nodes, i, &node{ID: id})
	}
	return s.nodes[i]
}

// AddNode makes a node's capacity available.
func (s *Scheduler) AddNode(added Node) {
	n := s.node(added.ID)
	n.Node, n.live = added, true
}

// RemoveNode loses the node's containers at the next Schedule.
func (s *Scheduler) RemoveNode(id NodeID) {
	s.nodes = slices.DeleteFunc(s.nodes, func(n *node) bool { return n.ID == id })
	s.unchecked = nil
	for _, a := range s.apps {
		for _, requestID := range slices.Sorted(maps.Keys(a.requests)) {
			switch r := a.requests[requestID]; {
			case r.node == nil:
				s.unchecked = append(s.unchecked, r)
			case r.node.ID == id:
				s.end(r, Event{Kind: Lost, Node: id, Reason: fmt.Sprintf("node %016x was lost", uint64(id))})
			}
		}
	}
}

// Nodes returns the usable nodes, in order of id.
func (s *Scheduler) Nodes() []Node {
	var nodes []Node
	for _, n := range s.nodes {
		if n.live {
			nodes = append(nodes, n.Node)
		}
	}
	return nodes
}

// AddApp queues an application behind those submitted no later. Any clock will do for submitted.
func (s *Scheduler) AddApp(id string, submitted int64) {
	s.RemoveApp(id)
	a := &app{id: id, submitted: submitted, requests: map[uint64]*request{}}
	i := len(s.apps)
	for i > 0 && s.apps[i-1].submitted > submitted {
		i--
	}
	s.apps, s.byID[id] = slices.Insert(s.apps, i, a), a
}

// RemoveApp frees all that an application holds or awaits.
func (s *Scheduler) RemoveApp(id string) {
	a := s.byID[id]
	if a == nil {
		return
	}
	for _, r := range a.requests {
		r.drop()
	}
	delete(s.byID, id)
	s.apps = slices.DeleteFunc(s.apps, func(other *app) bool { return other == a })
}

// Ask queues a request. It replaces an earlier one with the same id.
func (s *Scheduler) Ask(appID string, asked Request) {
	if r := s.record(appID, asked); r != nil {
		r.app.level(r.Priority).add(r)
		s.unchecked = append(s.unchecked, r)
	}
}

// Adopt records a container that an earlier scheduler granted. If its node
// has not been added by the next Schedule, the container is lost.
func (s *Scheduler) Adopt(appID string, held Request, on NodeID) {
	if r := s.record(appID, held); r != nil {
		r.place(s.node(on))
	}
}

func (s *Scheduler) record(appID string, asked Request) *request {
	a := s.byID[appID]
	if a == nil {
		return nil
	}
	s.Release(appID, asked.ID)
	r := &request{Request: asked, app: a}
	a.requests[r.ID] = r
	return r
}

// Release frees a container, or withdraws its request.
func (s *Scheduler) Release(appID string, id uint64) {
	if a := s.byID[appID]; a != nil && a.requests[id] != nil {
		a.requests[id].drop()
	}
}

// Schedule grants all that fits, and returns what has happened since the last call.
func (s *Scheduler) Schedule() []Event {
	for _, n := range slices.Clone(s.nodes) {
		if !n.live {
			s.RemoveNode(n.ID)
		}
	}
	for _, r := range s.unchecked {
		if reason := s.impossible(r); reason != "" && r.waiting() {
			s.end(r, Event{Kind: Refused, Reason: reason})
		}
	}
	s.unchecked = nil
	for _, a := range s.apps {
		for _, l := range a.levels {
			for r, n := l.match(s.nodes); r != nil; r, n = l.match(s.nodes) {
				r.place(n)
				s.events = append(s.events, Event{App: a.id, Request: r.ID, Kind: Granted, Node: n.ID})
			}
		}
	}
	events := s.events
	s.events = nil
	return events
}

// impossible says why no node could hold r even when empty, or returns "".
func (s *Scheduler) impossible(r *request) string {
	var largest *node
	for _, n := range s.nodes {
		if r.Only && !slices.Contains(r.Prefer, n.ID) {
			continue
		}
		if r.Size.within(n.Capacity) {
			return ""
		}
		if largest == nil || n.Capacity.MemoryMB > largest.Capacity.MemoryMB {
			largest = n
		}
	}
	switch {
	case largest != nil:
		return fmt.Sprintf("a task needs %v, but the largest node offers %v: ask for less, or raise --task-memory or --task-cores of hyrax up", r.Size, largest.Capacity)
	case r.Only:
		return "the node that the task must run on is not usable: start it again"
	}
	return "no node is usable for tasks: start one with hyrax up"
}

func (s *Scheduler) end(r *request, event Event) {
	r.drop()
	event.App, event.Request = r.app.id, r.ID
	s.events = append(s.events, event)
}
