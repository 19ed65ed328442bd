package manager

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

type session struct {
	node   mesh.ID
	stamp  int64
	out    mesh.Outbox[Notice]
	cancel context.CancelFunc
	// opening holds the updates that precede the offer, so that the core takes a node's state in one step.
	opening []Update
	offer   *Offer                    // nil before the first, and once the stream has ended
	apps    map[yarnpb.AttemptID]*app // whose home it is
}

func (s *session) usable() bool { return s.offer != nil && s.offer.Problem == "" }

func (m *manager) converse(stream net.Conn) {
	defer stream.Close()
	ctx, cancel := context.WithCancel(m.term)
	defer cancel()
	s := &session{node: mesh.PeerOf(stream), cancel: cancel, apps: map[yarnpb.AttemptID]*app{}}
	m.update(func() { m.open(s) })
	err := mesh.Converse(ctx, stream, &s.out, func(updates []Update) bool {
		return m.update(func() { m.receive(s, updates) })
	})
	m.update(func() {
		if m.sessions[s.node] == s {
			m.Logger.Info("a node stopped taking tasks", "node", s.node.String(), "reason", err)
			m.suspend(s)
			m.after(reconnectTime, func() { m.lose(s) })
		}
	})
}

// open leaves the applications of the node's last session unclaimed.
func (m *manager) open(s *session) {
	if old := m.sessions[s.node]; old != nil {
		m.suspend(old)
		m.releaseApps(old)
	}
	m.lastStamp = max(m.lastStamp+2, time.Now().UnixMilli()&^1)
	s.stamp, m.sessions[s.node] = m.lastStamp, s
}

// suspend keeps a node's containers, and grants it no more.
func (m *manager) suspend(s *session) {
	s.cancel()
	if s.offer != nil {
		m.setOffer(s, nil)
	}
}

// setOffer leaves a node that is not usable the containers that it has.
func (m *manager) setOffer(s *session, offer *Offer) {
	member, _ := m.Mesh.Member(s.node)
	node := scheduler.Node{ID: scheduler.NodeID(s.node), Rack: member.Location()}
	if s.offer, m.viewStale = offer, true; s.usable() {
		node.Capacity = offer.Capacity
	}
	m.core.AddNode(node)
}

// lose gives up on a node that has not come back.
func (m *manager) lose(s *session) {
	if m.sessions[s.node] == s {
		delete(m.sessions, s.node)
		m.releaseApps(s)
		m.core.RemoveNode(scheduler.NodeID(s.node))
		m.giveUpOnHomes(func(id mesh.ID) bool { return id == s.node })
	}
}

func (m *manager) releaseApps(s *session) {
	for _, a := range s.apps {
		if m.unschedule(a); !a.durable {
			m.forget(a)
		}
	}
}

func (m *manager) receive(s *session, updates []Update) {
	if m.sessions[s.node] != s {
		return
	}
	for _, u := range updates {
		switch {
		case u.Offer != nil:
			m.takeOffer(s, u.Offer)
		case s.offer == nil:
			s.opening = append(s.opening, u)
		default:
			m.apply(s, u)
		}
	}
}

func (m *manager) takeOffer(s *session, offer *Offer) {
	first := s.offer == nil
	if m.setOffer(s, offer); !s.usable() {
		m.Logger.Warn("a node is unhealthy, and gets no tasks", "node", s.node.String(), "reason", offer.Problem)
	}
	if !first {
		return
	}
	for _, u := range s.opening {
		m.apply(s, u)
	}
	s.opening = nil
	m.giveUpOnHomes(func(id mesh.ID) bool { return id == s.node })
	missing := func(member mesh.Member) bool {
		return m.sessions[member.ID] == nil || m.sessions[member.ID].offer == nil
	}
	if !m.settled && !slices.ContainsFunc(m.Mesh.Members(), missing) {
		m.settle()
	}
}

func (m *manager) apply(s *session, u Update) {
	if u.Open != nil {
		m.claim(s, u.Attempt, u.Open)
		return
	}
	a := s.apps[u.Attempt]
	switch {
	case a == nil: // its dismissal is on the way
	case u.Container != nil && u.Container.Node != 0:
		m.core.Adopt(a.name, u.Container.Request, u.Container.Node)
	case u.Container != nil:
		m.core.Ask(a.name, u.Container.Request)
	case u.Release != nil:
		m.core.Release(a.name, *u.Release)
		a.refusal = "" // one that still holds is soon repeated
	case u.Avoid != nil:
		m.core.Avoid(a.name, *u.Avoid)
	case u.Progress != nil:
		a.progress, a.Latest().Spent = u.Progress.Fraction, u.Progress.Spent
	case u.Status != nil:
		m.takeStatus(a, u.Status)
	case u.Sync != 0:
		m.syncs = append(m.syncs, pendingSync{a, u.Sync})
	}
}

func (m *manager) sendViews() {
	if !m.viewStale {
		return
	}
	m.viewStale = false
	var nodes []Node
	for _, s := range m.sessions {
		if s.usable() {
			nodes = append(nodes, Node{ID: s.node, Capacity: s.offer.Capacity})
		}
	}
	for _, s := range m.sessions {
		if s.offer != nil {
			s.out.Push(Notice{View: &View{Stamp: s.stamp, Nodes: nodes}})
		}
	}
}
