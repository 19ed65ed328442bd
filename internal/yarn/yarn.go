// Package yarn shares the cluster's cores and memory among applications.
//
// The resource manager runs on the leader of the control group, and keeps everything in memory.
// Each node holds one session with it, which offers the node's capacity and carries the requests of the
// applications that run there. A session begins with the node's whole state, so a new leader rebuilds
// its own from the nodes, and running containers are not disturbed.
package yarn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// managerPatience is how long a new application waits for an election.
const managerPatience = 10 * time.Second

// Resource is an amount of memory and cores.
type Resource = scheduler.Resource

// Node is a usable node, and what it offers to tasks.
type Node struct {
	ID       mesh.ID
	Capacity Resource
}

// Leadership is the replicated group whose leader runs the resource manager.
type Leadership interface {
	// Leader waits until a leader is known.
	Leader(context.Context) (mesh.ID, error)
	// WhileLeader runs lead for each term in which this node leads.
	WhileLeader(lead func(context.Context))
}

// Config describes this node's part in scheduling.
type Config struct {
	Mesh     *mesh.Node
	Group    Leadership
	Capacity Resource // what this node offers
	Logger   *slog.Logger
}

// Service is a node's access to the resource manager, wherever that runs.
type Service struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	session  *mesh.Outbox[update] // nil between sessions
	view     *view                // nil until the session's manager knows the cluster
	viewed   chan struct{}        // closed when view is set
	apps     map[string]*App
	appCount int
}

// Start offers this node's capacity to the cluster until Close.
func Start(config Config) *Service {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Service{config: config, apps: map[string]*App{}, viewed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	config.Group.WhileLeader(func(term context.Context) {
		term, cancel := context.WithCancel(term)
		defer cancel()
		defer context.AfterFunc(s.ctx, cancel)()
		manage(term, config.Mesh, config.Logger)
	})
	s.running.Go(s.keepSession)
	return s
}

// Close withdraws this node and its applications.
func (s *Service) Close() {
	s.cancel()
	s.running.Wait()
}

// Nodes returns the usable nodes.
func (s *Service) Nodes(ctx context.Context) ([]Node, error) {
	v, err := s.awaitView(ctx)
	if err != nil {
		return nil, err
	}
	return v.Nodes, nil
}

// Register queues a new application. It writes nothing to disk.
func (s *Service) Register(ctx context.Context, name string, submitter auth.Principal) (*App, error) {
	v, err := s.awaitView(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appCount++
	a := newApp(s, fmt.Sprintf("application_%d_%04d", v.Stamp, s.appCount))
	s.apps[a.id] = a
	s.send(a.opening())
	s.config.Logger.Debug("registered an application", "id", a.id, "name", name, "user", submitter.User)
	return a, nil
}

func (s *Service) awaitView(ctx context.Context) (*view, error) {
	timeout := time.NewTimer(managerPatience)
	defer timeout.Stop()
	for {
		s.mu.Lock()
		v, viewed := s.view, s.viewed
		s.mu.Unlock()
		if v != nil {
			return v, nil
		}
		select {
		case <-viewed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-s.ctx.Done():
			return nil, errors.New("the node is stopping")
		case <-timeout.C:
			return nil, errors.New("the cluster has no leader to schedule tasks: start enough nodes for a majority")
		}
	}
}

// send may drop u between sessions, since the next one begins with the whole state. The caller holds mu.
func (s *Service) send(u update) {
	if s.session != nil {
		s.session.Push(u)
	}
}
