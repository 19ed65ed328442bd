package yarn

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	reconnectPause = 50 * time.Millisecond
	leaderCheck    = 250 * time.Millisecond
)

// keepSession holds a session with whichever node leads, until the service closes.
func (s *Service) keepSession() {
	for {
		err := s.runSession()
		if s.ctx.Err() != nil {
			return
		}
		s.config.Logger.Debug("no session with the resource manager", "reason", err)
		wait.Sleep(s.ctx, reconnectPause)
	}
}

func (s *Service) runSession() error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	leader, err := s.config.Group.Leader(ctx)
	if err != nil {
		return err
	}
	go s.cancelWhenReplaced(ctx, leader, cancel)
	stream, err := s.config.Mesh.Dial(ctx, leader, sessionService)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer s.endSession()
	return mesh.Converse(ctx, stream, s.beginSession(), s.receive)
}

// cancelWhenReplaced leaves a leader that froze, which closes no stream.
func (s *Service) cancelWhenReplaced(ctx context.Context, leader mesh.ID, cancel func()) {
	for wait.Sleep(ctx, leaderCheck) {
		if current, err := s.config.Group.Leader(ctx); err == nil && current != leader {
			cancel()
		}
	}
}

func (s *Service) beginSession() *mesh.Outbox[update] {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = new(mesh.Outbox[update])
	for _, a := range s.apps {
		s.send(a.opening())
		for _, id := range slices.Sorted(maps.Keys(a.containers)) {
			s.send(update{App: a.id, Container: new(*a.containers[id])})
		}
	}
	s.send(update{Offer: &s.config.Capacity})
	return s.session
}

func (s *Service) endSession() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = nil
	if s.view != nil {
		s.view, s.viewed = nil, make(chan struct{})
	}
}

func (s *Service) receive(notices []notice) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range notices {
		if n.View != nil {
			if s.view == nil {
				close(s.viewed)
			}
			s.view = n.View
		}
		if n.Event != nil && s.apps[n.Event.App] != nil {
			s.apps[n.Event.App].note(*n.Event)
		}
	}
	return true
}
