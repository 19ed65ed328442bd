// Package dataflow is the engine's service on a node: it takes jobs, and supervises each from
// the node that took it. Package plan describes a job, supervisor decides what runs when, agent
// runs it, and this package connects them to YARN, HDFS and the clients.
//
// Jobs live in memory, so one with no output directory writes nothing to Raft.
package dataflow

import (
	"context"
	"fmt"
	"sync"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
	"github.com/hyrax-data/hyrax/internal/yarn"
)

// maxJobs bounds the jobs that one node supervises at once.
const maxJobs = 10_000

// Config is what the service needs from its node.
type Config struct {
	agent.Config
	YARN *yarn.Service
	// Clients is the server on which it takes jobs.
	Clients *rpc.Server
}

// A Service is safe for concurrent use.
type Service struct {
	config  Config
	agent   *agent.Agent
	local   *rpc.Server // the calls about this node's jobs
	fetcher *shuffle.Client
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	jobs   map[string]*job
	closed bool
}

// forwarded is a client's call, passed on to the node that supervises its job.
type forwarded struct {
	Caller  auth.Principal
	Method  string
	Request []byte
}

var forwardMethod = rpc.Native[forwarded, []byte]("hyrax.dataflow.Forward", "forward")

// Start serves until Close.
func Start(config Config) *Service {
	s := &Service{
		config: config, agent: agent.Start(config.Config), local: rpc.NewServer(config.Logger),
		fetcher: shuffle.NewClient(), jobs: map[string]*job{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	jobclient.SubmitMethod.Handle(config.Clients, s.submit)
	config.Clients.HandleProtocol(jobclient.Protocol, s.route)
	forwardMethod.Handle(config.Mesh.Server(), func(ctx context.Context, f *forwarded) (*[]byte, error) {
		response, err := s.serve(rpc.WithCall(ctx, rpc.Call{Principal: f.Caller}), f.Method, f.Request)
		return &response, err
	})
	handle(s, jobclient.UploadMethod, (*job).upload)
	handle(s, jobclient.ExtendMethod, (*job).extend)
	handle(s, jobclient.WatchMethod, (*job).watch)
	handle(s, jobclient.ResultsMethod, (*job).results)
	handle(s, jobclient.CloseMethod, (*job).close)
	return s
}

// route sends a call about a job to its supervisor, since a client may reconnect to any node.
func (s *Service) route(ctx context.Context, method string, request []byte) ([]byte, error) {
	var ref jobclient.Ref
	if err := rpc.Decode(request, &ref); err != nil {
		return nil, fmt.Errorf("the request to %s is malformed: %w", method, err)
	}
	node, err := mesh.ParseID(ref.Node)
	if err != nil {
		return nil, err
	}
	if node == s.config.Mesh.Self() {
		return s.serve(ctx, method, request)
	}
	response, err := forwardMethod.Call(ctx, s.config.Mesh.To(node), &forwarded{rpc.CallFrom(ctx).Principal, method, request})
	if err == nil {
		return *response, nil
	}
	if rpc.ClassOf(err) == "" {
		err = fmt.Errorf("the node that supervises %s cannot be reached (%w). If it has stopped, "+
			"remove the job's output directory and run the job again", ref.Job, err)
	}
	return nil, err
}

func (s *Service) serve(ctx context.Context, method string, request []byte) ([]byte, error) {
	return s.local.Invoke(ctx, jobclient.Protocol, method, request)
}

// handle serves a call about one job, for its submitter or the superuser.
func handle[Req interface{ JobID() string }, Resp any](s *Service, method rpc.Method[Req, Resp],
	serve func(*job, context.Context, *Req) (*Resp, error),
) {
	method.Handle(s.local, func(ctx context.Context, request *Req) (*Resp, error) {
		id := (*request).JobID()
		s.mu.Lock()
		j := s.jobs[id]
		s.mu.Unlock()
		if j == nil {
			return nil, fmt.Errorf("there is no job %.64s: it has been closed, or its node stopped. In that case, remove its output directory and run it again", id)
		}
		if caller := rpc.CallFrom(ctx).Principal; caller.User != j.begin.Submitter.User && !caller.Super {
			return nil, rpc.Errorf(rpc.ClassAccessControl, "%s belongs to another user than %s", id, caller.User)
		}
		j.lease.Reset(jobclient.Lease)
		return serve(j, ctx, request)
	})
}

// admit makes a job known, and counts it as running until it calls running.Done.
func (s *Service) admit(j *job) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errStopping
	}
	if len(s.jobs) >= maxJobs {
		return fmt.Errorf("this node has %d jobs already: wait, or submit to another node", maxJobs)
	}
	s.jobs[j.begin.Job] = j
	s.running.Add(1)
	return nil
}

func (s *Service) forget(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.jobs, j.begin.Job)
}

// Drain kills this node's jobs and takes no more. Call it while the node still serves clients,
// so that the jobs can remove their unfinished output.
func (s *Service) Drain() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.stop()
	s.running.Wait()
}

// Close also kills the tasks that run here for other nodes' jobs.
func (s *Service) Close() {
	s.Drain()
	s.agent.Close()
	s.fetcher.Close()
}
