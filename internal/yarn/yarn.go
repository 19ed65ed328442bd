// Package yarn is a node's part in sharing the cluster's cores and memory: it offers the node's capacity,
// is the home of the applications whose masters run here, and takes clients' calls to where they are answered.
package yarn

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// managerPatience is how long a new application waits for an election.
const managerPatience = 10 * time.Second

var (
	errNoManager = errors.New("the cluster has no leader to schedule tasks: start enough nodes for a majority")
	// ErrStopping ends what waits on a service that is closed.
	ErrStopping = errors.New("the node is stopping")
)

// Resource is an amount of memory and cores.
type Resource = scheduler.Resource

// Node is a usable node, and what it offers to tasks.
type Node = manager.Node

// Config describes this node's part in scheduling.
type Config struct {
	manager.Config
	Capacity Resource // what this node offers
	Queues   QueueFile
	Clients  *rpc.Server
}

// Service is safe for concurrent use.
type Service struct {
	config  Config
	manager *manager.Service
	// AtHome holds the handlers of the calls that ToHome brings here.
	AtHome  *rpc.Server
	homes   *mesh.Relay
	run     func(*App)
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup

	mu       sync.Mutex
	session  *mesh.Outbox[manager.Update] // nil between sessions
	view     *manager.View                // nil until the session's manager knows the cluster
	viewed   wait.Signal
	offer    manager.Offer
	apps     map[yarnpb.AttemptID]*App
	appCount int32
}

// New returns a service that offers nothing until Start.
func New(config Config) *Service {
	s := &Service{config: config, AtHome: rpc.NewServer(config.Logger), apps: map[yarnpb.AttemptID]*App{}, offer: manager.Offer{Capacity: config.Capacity}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.manager = manager.Start(s.ctx, config.Config)
	s.homes = mesh.NewRelay(config.Mesh, "hyrax.yarn.Home", s.AtHome)
	s.serveClients()
	return s
}

// Start offers this node's capacity to the cluster until Close. Run gets, in a goroutine of its own,
// each attempt that the manager gives to this node, and must see to it that that ends.
func (s *Service) Start(run func(*App)) {
	s.run = run
	s.running.Go(s.keepSession)
	if s.config.Queues.Dir != "" {
		s.running.Go(s.watchQueues)
	}
}

// Close withdraws this node. Its unfinished applications start again elsewhere.
func (s *Service) Close() {
	s.cancel(ErrStopping)
	s.running.Wait()
}

// SetHealth takes the node out of scheduling, unless the problem is "".
func (s *Service) SetHealth(problem string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.offer.Problem = problem
	s.send(manager.Update{Offer: new(s.offer)})
}

// Nodes returns the usable nodes.
func (s *Service) Nodes(ctx context.Context) (nodes []Node, err error) {
	err = s.withView(ctx, func(v *manager.View) { nodes = v.Nodes })
	return nodes, err
}

// NewID returns an id for a native application, which no other has. It writes nothing to disk.
func (s *Service) NewID(ctx context.Context) (id yarnpb.AppID, err error) {
	err = s.withView(ctx, func(v *manager.View) {
		s.appCount++
		id = yarnpb.AppID{Stamp: v.Stamp, Number: s.appCount}
	})
	return id, err
}

func (s *Service) withView(ctx context.Context, use func(*manager.View)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, managerPatience, errNoManager)
	defer cancel()
	return s.await(ctx, &s.viewed, func() bool {
		if s.view != nil {
			use(s.view)
		}
		return s.view != nil
	})
}

// await calls done under the lock after each signal, until it reports true.
func (s *Service) await(ctx context.Context, signal *wait.Signal, done func() bool) error {
	ctx, cancel := wait.Either(ctx, s.ctx)
	defer cancel()
	return signal.Until(ctx, &s.mu, done)
}

// Registration describes a native application.
type Registration struct {
	ID                yarnpb.AppID
	Name, Type, Queue string
	Priority          int
	Submitter         auth.Principal
	// Spec is what another node needs to resume it. Without one it is never stored, and ends with this node.
	Spec []byte
}

// Register queues a native application whose home is this node.
func (s *Service) Register(ctx context.Context, r Registration) (*App, error) {
	now := time.Now().UnixMilli()
	s.mu.Lock()
	a := s.adopt(&store.App{
		ID: r.ID, Submitter: r.Submitter, Name: manager.Shorten(r.Name, manager.MaxName), Type: r.Type, Queue: r.Queue, Priority: r.Priority, Submitted: now,
		Kind: store.Native, Attempts: []store.Attempt{{Home: s.config.Mesh.Self(), Started: now, Registered: true}},
	})
	a.spec, a.accepted = r.Spec, false
	a.open()
	s.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, managerPatience, errNoManager)
	defer cancel()
	if err := a.await(ctx, func() bool { return a.accepted }); err != nil {
		a.report(func(status *manager.Status) {
			status.Outcome, status.Over = store.Failed("its submission broke off: "+err.Error()), true
		})
		a.cancel()
		return nil, err
	}
	return a, nil
}

// Find returns an application's record, if the caller in ctx may look into it.
func (s *Service) Find(ctx context.Context, id yarnpb.AppID) (*store.App, error) {
	return manager.Find.Call(ctx, s.manager, &id)
}

// ToHome takes the call in ctx to the AtHome of the node where an application's master runs.
// If there is none it returns a *NoHomeError.
func (s *Service) ToHome(ctx context.Context, id yarnpb.AppID, protocol, method string, request []byte) ([]byte, error) {
	record, err := s.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if record.Done || record.Latest().Home == 0 {
		return nil, &NoHomeError{record}
	}
	return s.homes.Invoke(ctx, record.Latest().Home, protocol, method, request)
}

// NoHomeError means that an application has ended, or waits for its next attempt.
type NoHomeError struct{ Record *store.App }

func (e *NoHomeError) Error() string { return e.Record.ID.String() + " has no master that runs" }

// send may drop u between sessions, since the next one begins with the whole state. The caller holds mu.
func (s *Service) send(u manager.Update) {
	if s.session != nil {
		s.session.Push(u)
	}
}
