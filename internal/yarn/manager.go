package yarn

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// settleTime is how long a new manager waits for missing nodes before it grants, refuses or loses anything.
const settleTime = 2 * time.Second

// manager is the resource manager of one term.
type manager struct {
	mesh *mesh.Node
	log  *slog.Logger

	mu        sync.Mutex
	core      *scheduler.Scheduler
	sessions  map[mesh.ID]*session
	homes     map[string]*session // of each application
	settled   bool
	viewStale bool
	lastStamp int64
	timer     *time.Timer // for the core's deadline
}

type session struct {
	node   mesh.ID
	stamp  int64
	out    *mesh.Outbox[notice]
	cancel context.CancelFunc
	// opening holds the updates that precede the offer, so that the core takes a node's state in one step.
	opening []update
	offered bool
}

// manage serves nodes' sessions until term ends.
func manage(term context.Context, network *mesh.Node, log *slog.Logger) {
	m := &manager{mesh: network, log: log, core: scheduler.New(queues.Default()), sessions: map[mesh.ID]*session{}, homes: map[string]*session{}}
	m.mu.Lock()
	m.timer = time.AfterFunc(settleTime, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.settled = true
		m.publish()
	})
	m.mu.Unlock()
	defer m.timer.Stop()
	listener := network.Listen(sessionService)
	defer context.AfterFunc(term, func() { _ = listener.Close() })()
	rpc.AcceptLoop(listener, log, func(stream net.Conn) { m.serve(term, stream) })
}

func (m *manager) serve(term context.Context, stream net.Conn) {
	defer stream.Close()
	ctx, cancel := context.WithCancel(term)
	defer cancel()
	s := m.open(mesh.PeerOf(stream), cancel)
	err := mesh.Converse(ctx, stream, s.out, func(updates []update) bool { return m.receive(s, updates) })
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sessions[s.node] == s && term.Err() == nil { // the end of a term loses no container
		m.log.Info("a node stopped taking tasks", "node", s.node.String(), "reason", err)
		m.close(s)
		m.publish()
	}
}

func (m *manager) open(node mesh.ID, cancel context.CancelFunc) *session {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.sessions[node]; old != nil {
		m.close(old)
	}
	m.lastStamp = max(m.lastStamp+1, time.Now().UnixMilli())
	m.sessions[node] = &session{node: node, stamp: m.lastStamp, out: new(mesh.Outbox[notice]), cancel: cancel}
	return m.sessions[node]
}

func (m *manager) close(s *session) {
	s.cancel()
	delete(m.sessions, s.node)
	for id, home := range m.homes {
		if home == s {
			m.apply(s, update{App: id, Close: true})
		}
	}
	m.core.RemoveNode(scheduler.NodeID(s.node))
	m.viewStale = true
}

func (m *manager) receive(s *session, updates []update) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sessions[s.node] != s {
		return false
	}
	for _, u := range updates {
		switch {
		case s.offered:
			m.apply(s, u)
		case u.Offer == nil:
			s.opening = append(s.opening, u)
		default:
			m.admit(s, *u.Offer)
		}
	}
	m.publish()
	return true
}

func (m *manager) admit(s *session, capacity Resource) {
	m.core.AddNode(scheduler.Node{ID: scheduler.NodeID(s.node), Capacity: capacity})
	for _, u := range s.opening {
		m.apply(s, u)
	}
	s.opening, s.offered, m.viewStale = nil, true, true
	m.settled = m.settled || len(m.core.Nodes()) >= len(m.mesh.Members())
}

func (m *manager) apply(s *session, u update) {
	switch {
	case u.Open != nil:
		m.homes[u.App] = s
		m.core.AddApp(scheduler.App{ID: u.App, Submitted: *u.Open})
	case u.Container != nil && u.Container.Node != 0:
		m.core.Adopt(u.App, u.Container.Request, u.Container.Node)
	case u.Container != nil:
		m.core.Ask(u.App, u.Container.Request)
	case u.Release != nil:
		m.core.Release(u.App, *u.Release)
	case u.Close:
		delete(m.homes, u.App)
		m.core.RemoveApp(u.App)
	}
}

// publish schedules, and tells the nodes what changed.
func (m *manager) publish() {
	if !m.settled {
		return
	}
	if m.viewStale {
		m.viewStale = false
		var nodes []Node
		for _, n := range m.core.Nodes() {
			nodes = append(nodes, Node{ID: mesh.ID(n.ID), Capacity: n.Capacity})
		}
		for _, n := range nodes {
			s := m.sessions[n.ID]
			s.out.Push(notice{View: &view{Stamp: s.stamp, Nodes: nodes}})
		}
	}
	for _, event := range m.core.Schedule(time.Now()) {
		if home := m.homes[event.App]; home != nil {
			home.out.Push(notice{Event: &event})
		}
	}
	if deadline, due := m.core.Deadline(); due {
		m.timer.Reset(time.Until(deadline))
	}
}
