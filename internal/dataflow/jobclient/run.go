package jobclient

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const progressInterval = 200 * time.Millisecond

// A Submission is a sealed job with all that its client must provide.
type Submission struct {
	Job  plan.Job
	Open Opener
	// Result takes the batches that are routed to the client, stage by stage and task by task.
	Result func(batch []byte) error
	// Progress, if set, is called a few times a second, and once when the job has ended.
	Progress func(*Status)
	// Commit, if set, is called when every task has succeeded. Only if it does too is the output published.
	Commit func(context.Context) error
}

// Run submits a job and waits for it. If ctx ends first, the job is killed.
func Run(ctx context.Context, caller rpc.Caller, s Submission) (*Status, error) {
	s.Job.Open = s.Commit != nil
	job, err := Submit(ctx, caller, s.Job, s.Open)
	if err != nil {
		return nil, err
	}
	var status *Status
	group, groupCtx := errgroup.WithContext(ctx)
	read := make(chan struct{})
	group.Go(func() error {
		defer close(read)
		if err := job.readResults(groupCtx, s); err != nil || s.Commit == nil {
			return err
		}
		return job.commit(groupCtx, s)
	})
	group.Go(func() (err error) {
		if status, err = job.wait(groupCtx, s.Progress); err == nil {
			job.renewUntil(groupCtx, read)
		}
		return err
	})
	err = group.Wait()
	if _, unreachable := errors.AsType[*rpc.UnreachableError](err); unreachable {
		return nil, fmt.Errorf("lost touch with %s, which may go on: see `hyrax job status %[1]s` later: %w", job.Job, err)
	}
	closeErr := job.Close(ctx)
	switch {
	case err == nil:
		return status, nil // had Close failed, the lease would do its work
	case ctx.Err() == nil:
		return nil, err
	case closeErr != nil:
		return nil, fmt.Errorf("%s was not killed: %w", job.Job, closeErr)
	}
	return nil, fmt.Errorf("%s was killed: %w", job.Job, context.Cause(ctx))
}

func (j *Job) wait(ctx context.Context, progress func(*Status)) (*Status, error) {
	for {
		status, err := j.Watch(ctx, progressInterval, 0)
		if err != nil {
			return nil, err
		}
		if progress != nil {
			progress(status)
		}
		if status.Err != "" {
			return nil, errors.New(status.Err)
		}
		if status.Ended {
			return status, nil
		}
	}
}

// commit seals the job, once its tasks and then the client's own commit have succeeded.
func (j *Job) commit(ctx context.Context, s Submission) error {
	for stages := len(s.Job.Stages); ; {
		status, err := j.Watch(ctx, Lease, stages)
		if err != nil || status.Ended {
			return err // wait reports a failure
		}
		if !slices.ContainsFunc(status.Stages, func(s StageStatus) bool { return s.Done < s.Tasks }) {
			if err := s.Commit(ctx); err != nil {
				return err
			}
			return j.Extend(ctx, stages, nil, true)
		}
	}
}

// renewUntil keeps the results from being freed while whoever takes them is slow.
func (j *Job) renewUntil(ctx context.Context, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(Lease / 4):
			_, _ = j.Watch(ctx, 0, 0) // the reader meets any failure too
		}
	}
}

func (j *Job) readResults(ctx context.Context, s Submission) error {
	for stage := range s.Job.Stages {
		if s.Job.Stages[stage].Output.Routing != plan.Client {
			continue
		}
		for task := range s.Job.Stages[stage].Tasks {
			if err := j.Results(ctx, stage, task, s.Result); err != nil {
				return err
			}
		}
	}
	return nil
}
