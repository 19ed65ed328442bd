package yarn

import (
	"context"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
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
	stream, err := s.config.Mesh.Dial(ctx, leader, manager.SessionService)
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

func (s *Service) beginSession() *mesh.Outbox[manager.Update] {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = new(mesh.Outbox[manager.Update])
	for _, a := range s.apps {
		a.open()
	}
	s.send(manager.Update{Offer: new(s.offer)})
	return s.session
}

func (s *Service) endSession() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session, s.view = nil, nil
}

func (s *Service) receive(notices []manager.Notice) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range notices {
		switch a := s.apps[n.Attempt]; {
		case n.View != nil:
			s.view = n.View
			s.viewed.Broadcast()
		case n.Run != nil:
			a = s.adopt(n.Run)
			s.running.Go(func() { s.run(a) })
		case a != nil:
			a.take(n)
		}
	}
	return true
}
