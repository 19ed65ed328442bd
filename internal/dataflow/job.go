package dataflow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/supervisor"
	"github.com/hyrax-data/hyrax/internal/dataflow/workspace"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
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
	unsaved   []int          // the files that its spec lacks
	saved     map[int][]byte // see note
	// A job is dismissed when another attempt has taken its place, and has left once it has stopped for that one's sake.
	dismissed, left atomic.Bool

	staged    chan struct{} // closed when it has all its files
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
	changed  wait.Signal // by each update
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
	j.changed.Broadcast()
}

func (j *job) kill(reason error) { j.update(func() { j.core.Fail(reason) }) }

// supervise is the job's life, from its first task to the removal of its scratch files.
func (j *job) supervise() {
	s := j.service
	defer s.running.Done()
	defer s.forget(j)
	defer j.lease.Stop()
	j.app.Follow(func(event yarn.Event) { j.update(func() { j.onEvent(event) }) })
	j.run()
	if !j.finish() {
		j.left.Store(true)
		s.forget(j)
		j.update(func() { close(j.ended) })
		j.release()
		return
	}
	if j.hasResults() {
		j.awaitClose()
	}
	j.release()
	j.awaitClose()
}

// run returns when the core has finished.
func (j *job) run() {
	var saving sync.WaitGroup
	defer saving.Wait()
	ctx, cancel := context.WithCancel(j.service.ctx)
	defer cancel()
	if j.unsaved != nil && !j.service.config.Transient {
		saving.Go(func() { j.saveFiles(ctx) })
	}
	tick := time.NewTicker(speculateEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			j.update(func() {
				j.core.Speculate()
				j.app.SetProgress(j.status().Fraction())
			})
		case <-ctx.Done():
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

// finish commits the output, or else removes every trace of the job. It reports false if that is left to a later attempt.
func (j *job) finish() bool {
	j.mu.Lock()
	failure, files := j.failure, j.outputFiles()
	j.mu.Unlock()
	resumable := j.app.Placement().Durable && !j.service.config.Transient
	if j.dismissed.Load() || (resumable && errors.Is(failure, errStopping)) {
		return false
	}
	if failure == nil {
		if !j.intend(nil) {
			return false
		}
		failure = j.output.commit(j.service.ctx, files)
	}
	if failure != nil {
		j.release() // first, so that no task writes there afterwards
		if (resumable && j.service.ctx.Err() != nil) || !j.intend(failure) {
			return false
		}
		failure = errors.Join(failure, j.output.abort(j.service.ctx))
		j.service.config.Logger.Info("a job failed", "job", j.begin.Job, "user", j.begin.Submitter.User)
	}
	patience := endLimit
	if !j.app.Placement().Durable {
		patience = 0 // there is no record to wait for
	}
	ctx, cancel := jobclient.Linger(j.service.ctx, patience)
	defer cancel()
	_, wasKilled := errors.AsType[killed](failure)
	j.app.End(ctx, ending(j.finalStatus(failure), wasKilled))
	j.update(func() {
		j.failure = failure
		close(j.ended)
	})
	return true
}

// intend stores how the job ends, before its output shows it. It fails if a later attempt has begun, or the node stops.
func (j *job) intend(failure error) bool {
	if j.output == nil || !j.app.Placement().Durable {
		return true
	}
	ctx, cancel := jobclient.Linger(j.service.ctx, math.MaxInt64)
	defer cancel()
	return j.app.Keep(ctx, pack(note{Saved: j.saved, Ending: j.finalStatus(failure)})) == nil
}

// killed is the failure of a job that somebody ended.
type killed string

func (k killed) Error() string { return string(k) }

const succeeded = yarnpb.FinalApplicationStatusProto_APP_SUCCEEDED

func ending(status *jobclient.Status, wasKilled bool) yarn.Ending {
	outcome, why := store.Finished(succeeded, ""), manager.Shorten(status.Err, manager.MaxDiagnostics)
	if why != "" && wasKilled {
		outcome = store.Killed(why)
	} else if why != "" {
		outcome = store.Finished(yarnpb.FinalApplicationStatusProto_APP_FAILED, why)
	}
	return yarn.Ending{Outcome: outcome, Note: pack(note{Ending: status})}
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
	return hasResults(j.plan)
}

func hasResults(p *plan.Job) bool {
	return slices.ContainsFunc(p.Stages, func(s plan.Stage) bool { return s.Output.Routing == plan.Client })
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
	running := !isClosed(j.over)
	j.kill(killed(j.begin.Job + " was killed by " + caller))
	select {
	case <-j.ended:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if !running { // else its record stays for a lease, so that whoever watches learns why it ended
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
func (j *job) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, min(limit, jobclient.Lease/4))
	defer cancel()
	return j.changed.Until(ctx, &j.mu, done) == nil
}
