package mapreduce

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// abortLimit is how long AbortJob's context lasts.
const abortLimit = 2 * time.Minute

// A Committer makes a job's effects outside its output directory happen once or not at all, such as
// rows in a database. Any of its functions may be nil. An error fails the task or the job.
//
// The Job functions run in the submitting program. If that dies, the job is killed and none runs.
// The Task functions run in the tasks that write the job's output: the reducers, if there are any.
type Committer struct {
	// SetupJob runs before any task. The tasks see the settings that it adds.
	SetupJob func(ctx context.Context, settings Settings) error
	// SetupTask starts each attempt. Two attempts at a task may run at once: tell them apart by Task.ID.
	SetupTask func(t *Task) error
	// CommitTask ends at most one attempt at each task. If that then fails or is lost, the job fails.
	CommitTask func(t *Task) error
	// AbortTask ends an attempt that has failed. One that is killed or overtaken does not get to it,
	// and leaves its work for CommitJob or AbortJob to remove.
	AbortTask func(t *Task) error
	// CommitJob runs when every task has committed. The output directory appears only after it.
	CommitJob func(ctx context.Context, settings Settings) error
	// AbortJob runs if the job fails or is killed at any point from SetupJob on.
	AbortJob func(ctx context.Context, settings Settings) error
}

func (t *Task) call(name string, hook func(*Task) error) error {
	if hook == nil {
		return nil
	}
	return during(name, t.guard(hook))
}

// guard turns a panic into an error.
func (t *Task) guard(f func(*Task) error) (err error) {
	defer blame(&err, func() string { return "" })
	return f(t)
}

func (p *planner) call(ctx context.Context, name string, hook func(context.Context, Settings) error) error {
	if hook == nil {
		return nil
	}
	return during(name, hook(ctx, p.job.Settings))
}

func during(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (c *Committer) runTask(t *Task, work func(*Task) error) error {
	err := t.call("SetupTask", c.SetupTask)
	if err == nil {
		err = t.guard(work)
	}
	if err == nil && c.CommitTask != nil {
		if err = t.engine.AwaitCommit(); err == nil {
			err = t.call("CommitTask", c.CommitTask)
		}
	}
	if err != nil {
		return errors.Join(err, t.call("AbortTask", c.AbortTask))
	}
	return nil
}

// runJob calls run, with the function that must come between the last task and the output, if any.
func (c *Committer) runJob(p *planner, run func(commit func(context.Context) error) error) error {
	if c == nil {
		return run(nil)
	}
	err := p.call(p.ctx, "SetupJob", c.SetupJob)
	if err == nil {
		err = run(func(ctx context.Context) error { return p.call(ctx, "CommitJob", c.CommitJob) })
	}
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), abortLimit)
	defer cancel()
	return errors.Join(err, p.call(ctx, "AbortJob", c.AbortJob))
}
