package dataflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/supervisor"
	"github.com/hyrax-data/hyrax/internal/dataflow/workspace"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/yarn"
)

const (
	farewell       = 500 * time.Millisecond
	speculateEvery = time.Second
)

var errStopping = errors.New("the node is stopping")

// A job carries events to a supervisor.Job and does what that decides.
type job struct {
	service   *Service
	begin     agent.Begin
	began     time.Time
	app       *yarn.App
	workspace *workspace.Workspace
	output    *output // nil if there is no output directory
	lease     *time.Timer
	reader    resultReader

	over      chan struct{} // closed when the core has finished
	ended     chan struct{} // closed when the output is committed or removed
	closed    chan struct{} // closed when the client wants nothing more
	closeOnce sync.Once

	mu       sync.Mutex
	plan     *plan.Job
	core     *supervisor.Job
	stages   int // how many the core has
	missing  int // files that the client has yet to send
	links    map[string]*link
	running  map[uint64]*attempt
	files    map[supervisor.TaskID][]string // of each task that has ever succeeded
	totals   task.Totals
	launched int64
	retries  int
	retried  string
	message  string
	failure  error
	changed  chan struct{} // closed and replaced by each update
}

type attempt struct {
	supervisor.Attempt
	fraction float64
	ended    bool
}

// update makes a change under the lock, and does what the core then asks. Nothing in it blocks.
func (j *job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.core.SetTime(time.Since(j.began))
	change()
	for _, action := range j.core.Actions() {
		switch action.Kind {
		case supervisor.Request:
			j.request(action)
		case supervisor.Release:
			j.stop(action.ID)
			j.app.Release(action.ID)
		case supervisor.Start:
			j.start(action)
		case supervisor.Commit:
			j.linkTo(action.Node).orders.Push(agent.Order{Commit: action.ID})
		case supervisor.Finish:
			j.failure = errors.Join(j.failure, action.Err)
			close(j.over)
		}
	}
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) kill(reason error) { j.update(func() { j.core.Fail(reason) }) }

// supervise is the job's life, from its first task to the removal of its scratch files.
func (j *job) supervise() {
	s := j.service
	defer s.running.Done()
	defer s.forget(j)
	defer j.lease.Stop()
	j.followScheduler()
	j.finish()
	if j.hasResults() {
		j.awaitClose()
	}
	j.release()
	j.awaitClose()
}

func (j *job) followScheduler() {
	speculate := time.NewTicker(speculateEvery)
	defer speculate.Stop()
	for {
		select {
		case <-speculate.C:
			j.update(j.core.Speculate)
		case event := <-j.app.Events():
			j.update(func() { j.onEvent(event) })
		case <-j.service.ctx.Done():
			j.kill(errStopping)
			return
		case <-j.over:
			return
		}
	}
}

func (j *job) awaitClose() {
	select {
	case <-j.closed:
	case <-j.service.ctx.Done():
		select { // the client gets a moment to hear why its job ended
		case <-j.closed:
		case <-time.After(farewell):
		}
	}
}

// finish commits the output, or else removes every trace of the job.
func (j *job) finish() {
	j.mu.Lock()
	failure, files := j.failure, j.outputFiles()
	j.mu.Unlock()
	if failure == nil {
		j.app.Close()
		failure = j.output.commit(j.service.ctx, files)
	}
	if failure != nil {
		j.release() // first, so that no task writes there afterwards
		j.app.Close()
		failure = errors.Join(failure, j.output.abort(j.service.ctx))
		j.service.config.Logger.Info("a job failed", "job", j.begin.Job, "user", j.begin.Submitter.User)
	}
	j.update(func() {
		j.failure = failure
		close(j.ended)
	})
}

func (j *job) outputFiles() (files []outputFile) {
	for id, names := range j.files {
		latest, _, _ := j.core.Current(id)
		for i, name := range names {
			files = append(files, outputFile{task.StoredPath(j.output.prefix(latest.ID), i), name})
		}
	}
	return files
}

// release ends the job on every node. It may be called again.
func (j *job) release() {
	j.reader.close()
	j.mu.Lock()
	links := j.links
	j.links = nil
	j.mu.Unlock()
	if links == nil {
		return
	}
	endAll(j.service.ctx, links)
	if err := j.closeWorkspace(); err != nil {
		j.service.config.Logger.Warn("cannot remove a job's scratch files", "job", j.begin.Job, "error", err)
	}
}

func (j *job) closeWorkspace() error {
	if j.workspace == nil {
		return nil
	}
	return j.workspace.Close()
}

func (j *job) hasResults() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.ContainsFunc(j.plan.Stages, func(s plan.Stage) bool { return s.Output.Routing == plan.Client })
}

// abandon runs when the client has been silent for a lease. A job that can finish without it goes on.
func (j *job) abandon() {
	needsClient := j.hasResults()
	j.update(func() {
		if needsClient || j.plan.Open || j.missing > 0 {
			j.core.Fail(fmt.Errorf("the job's client was silent for %v", jobclient.Lease))
		}
	})
	if isClosed(j.ended) {
		j.closeOnce.Do(func() { close(j.closed) })
	} else {
		j.lease.Reset(jobclient.Lease)
	}
}

func (j *job) close(ctx context.Context, _ *jobclient.Ref) (*struct{}, error) {
	caller := rpc.CallFrom(ctx).Principal.User
	killed := !isClosed(j.over)
	j.kill(fmt.Errorf("%s was killed by %s", j.begin.Job, caller))
	select {
	case <-j.ended:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !killed { // else its record stays for a lease, so that whoever watches learns why it ended
		j.closeOnce.Do(func() { close(j.closed) })
	}
	return nil, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// await calls done under the lock after each change, until it reports true or wait has passed.
func (j *job) await(ctx context.Context, wait time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, min(wait, jobclient.Lease/4))
	defer cancel()
	for {
		j.mu.Lock()
		satisfied, changed := done(), j.changed
		j.mu.Unlock()
		if satisfied {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
