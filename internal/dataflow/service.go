// Package dataflow is the engine's service on a node: it takes jobs, and supervises each from
// the node that took it. Package plan describes a job, supervisor decides what runs when, agent
// runs it, and this package connects them to YARN, HDFS and the clients.
//
// A job that only talks to its client lives in memory, and writes nothing to Raft. Any other is stored,
// and another node takes it over if its own is lost.
package dataflow

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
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
	// Files returns an HDFS client for a user, which must be closed.
	Files func(auth.Principal) *hdfs.Client
	// Transient ends the jobs when the node stops, instead of leaving them to be resumed.
	Transient bool
	// Clients is the server on which it takes jobs.
	Clients *rpc.Server
}

// A Service is safe for concurrent use.
type Service struct {
	config  Config
	agent   *agent.Agent
	local   *rpc.Server // the calls about this node's jobs
	relay   *mesh.Relay
	fetcher *shuffle.Client
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	jobs   map[string]*job
	closed bool
}

// Start serves until Close.
func Start(config Config) *Service {
	s := &Service{
		config: config, agent: agent.Start(config.Config), local: rpc.NewServer(config.Logger),
		fetcher: shuffle.NewClient(), jobs: map[string]*job{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	jobclient.SubmitMethod.Handle(config.Clients, s.submit)
	config.Clients.HandleProtocol(jobclient.Protocol, s.route)
	s.relay = mesh.NewRelay(config.Mesh, "hyrax.dataflow.Supervisor", s.local)
	handle(s, jobclient.UploadMethod, (*job).upload)
	handle(s, jobclient.ExtendMethod, (*job).extend)
	handle(s, jobclient.WatchMethod, (*job).watch)
	handle(s, jobclient.ResultsMethod, (*job).results)
	handle(s, jobclient.CloseMethod, (*job).close)
	return s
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
	j.lease = time.AfterFunc(jobclient.Lease, j.abandon)
	s.jobs[j.begin.Job] = j
	s.running.Add(1)
	return nil
}

func (s *Service) forget(j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.jobs[j.begin.Job] == j { // and not a later attempt
		delete(s.jobs, j.begin.Job)
	}
}

// Drain stops this node's jobs and takes no more. Call it while the node still serves clients,
// so that those that will not be resumed can remove their unfinished output.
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
