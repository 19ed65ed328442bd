// Package masters serves the application masters of Apache's YARN, such as MapReduce's and Spark's.
//
// The node that runs a master's container is its attempt's home: it answers the master's calls, whichever
// node took them, and holds its requests and containers. The two fail together, so a change of leader loses nothing.
//
// The home holds a link to the agent of each node that it was granted. When a link ends, the agent stops the
// attempt's containers and the home counts them as lost, so neither side ever has to catch up.
package masters

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Config is what the service needs from its node.
type Config struct {
	Mesh     *mesh.Node
	Keys     *auth.Keys
	YARN     *yarn.Service
	Settings manager.Settings
	// Containers starts masters on this node.
	Containers Containers
	// Masters is the server behind token.ManagerGate.
	Masters *rpc.Server
	Logger  *slog.Logger
}

// Containers is this node's container manager.
type Containers interface {
	Launch(grant token.Grant, context *yarnpb.ContainerLaunchContextProto, extra ...auth.Token) error
	Stop(id yarnpb.ContainerID, exitStatus int, diagnostics string)
	FinishApp(yarnpb.AppID)
}

// A Service is safe for concurrent use.
type Service struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	masters map[yarnpb.AttemptID]*master
}

// Start serves masters until Close.
func Start(config Config) *Service {
	s := &Service{Config: config, masters: map[yarnpb.AttemptID]*master{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	config.Masters.HandleProtocol(yarnpb.MasterProtocol, s.route)
	serve(s, yarnpb.RegisterApplicationMaster, (*master).register)
	serve(s, yarnpb.Allocate, (*master).allocate)
	serve(s, yarnpb.FinishApplicationMaster, (*master).finish)
	return s
}

// Close leaves the attempts unfinished, for the manager to start again.
func (s *Service) Close() { s.cancel() }

func (s *Service) find(id yarnpb.AttemptID) *master {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.masters[id]
}

func (s *Service) route(ctx context.Context, method string, request []byte) ([]byte, error) {
	id := token.Attempt(ctx)
	if s.find(id) != nil {
		return s.YARN.AtHome.Invoke(ctx, yarnpb.MasterProtocol, method, request)
	}
	response, err := s.YARN.ToHome(ctx, id.App, yarnpb.MasterProtocol, method, request)
	_, homeless := errors.AsType[*yarn.NoHomeError](err)
	switch class := rpc.ClassOf(err); {
	case homeless || class == yarnpb.ClassAppNotFound:
		err = manager.NoSuchAttempt(id)
	case err != nil && class == "": // another node may reach its home
		err = rpc.Errorf(rpc.ClassStandby, "%v", err)
	}
	return response, err
}

// serve runs one call of a master at a time.
func serve[Req, Resp any](s *Service, method rpc.Method[Req, Resp], handle func(*master, context.Context, *Req) (*Resp, error)) {
	method.Handle(s.YARN.AtHome, func(ctx context.Context, request *Req) (*Resp, error) {
		id := token.Attempt(ctx)
		m := s.find(id)
		if m == nil {
			return nil, manager.NoSuchAttempt(id)
		}
		m.calling.Lock()
		defer m.calling.Unlock()
		m.silence.Reset(s.Settings.MasterSilence)
		return handle(m, ctx, request)
	})
}
