package manager

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// A Service is the manager whenever this node leads, and the way to it from here at all times.
type Service struct {
	config   Config
	handlers *rpc.Server
	relay    *mesh.Relay

	current atomic.Pointer[manager]
}

// Start manages in each term that this node leads, until ctx ends.
func Start(ctx context.Context, config Config) *Service {
	s := &Service{config: config, handlers: rpc.NewServer(config.Logger)}
	s.relay = mesh.NewRelay(config.Mesh, "hyrax.yarn.Leader", s.handlers)
	s.serveApplications()
	s.serveCluster()
	answer(s, Find, func(c *call, id *yarnpb.AppID) (*store.App, error) {
		a, err := c.find(*id)
		if err == nil && c.client.Principal.Proof != 0 { // which a master has not
			a, err = c.findViewable(*id)
		}
		if err != nil {
			return nil, err
		}
		return a.record(), nil
	})
	serve(s, SetQueues, (*call).setQueues)
	config.Group.WhileLeader(func(term context.Context) {
		term, cancel := context.WithCancel(term)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		manage(term, config, s.current.Store)
	})
	return s
}

// Invoke takes the call in ctx to the leader, and holds it through an election.
func (s *Service) Invoke(ctx context.Context, protocol, method string, request []byte) (response []byte, err error) {
	err = s.config.Group.AtLeader(ctx, func(ctx context.Context, leader mesh.ID) (err error) {
		response, err = s.relay.Invoke(ctx, leader, protocol, method, request)
		return err
	})
	if errors.Is(err, replog.ErrNoLeader) || errors.Is(err, replog.ErrClosed) {
		err = rpc.Errorf(rpc.ClassStandby, "%v", err)
	}
	return response, err
}

// call is one client's call at the leader.
type call struct {
	*manager
	ctx    context.Context
	client rpc.Call
}

// serve registers a handler that runs at the leader, once that knows the cluster. It takes the lock itself.
func serve[Req, Resp any](s *Service, method rpc.Method[Req, Resp], handle func(*call, *Req) (*Resp, error)) {
	method.Handle(s.handlers, func(ctx context.Context, request *Req) (response *Resp, err error) {
		m := s.current.Load()
		if m == nil || m.term.Err() != nil {
			return nil, replog.ForRPC(replog.ErrNotLeader)
		}
		if err = m.await(ctx, func() bool { return m.settled }); err == nil {
			response, err = handle(&call{m, ctx, rpc.CallFrom(ctx)}, request)
		}
		if err = replog.ForRPC(err); err != nil && rpc.ClassOf(err) == "" {
			err = rpc.Errorf(yarnpb.ClassYarn, "%v", err)
		}
		return response, err
	})
}

// answer is serve for a handler that only reads, under the lock. A leader that was deposed unawares gives no answer.
func answer[Req, Resp any](s *Service, method rpc.Method[Req, Resp], handle func(*call, *Req) (*Resp, error)) {
	serve(s, method, func(c *call, request *Req) (*Resp, error) {
		if c.Group.Read(c.ctx, func(replog.Reader) error { return nil }) != nil || c.term.Err() != nil {
			return nil, replog.ErrNotLeader
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return handle(c, request)
	})
}

// commit makes a change under the lock, and waits until that calls done.
func (c *call) commit(change func(done func(error))) error {
	outcome := make(chan error, 1)
	c.update(func() { change(func(err error) { outcome <- err }) })
	select {
	case err := <-outcome:
		return err
	case <-c.term.Done():
		return replog.ErrNotLeader
	}
}

func (c *call) setQueues(stored *store.Queues) (*struct{}, error) {
	return nil, c.commit(func(done func(error)) {
		if err := c.checkUpgraded(); err != nil {
			done(err)
		} else if err := c.configure(stored); err != nil {
			done(err)
		} else {
			c.write(store.Change{Queues: stored}, done)
		}
	})
}
