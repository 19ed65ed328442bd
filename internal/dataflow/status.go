package dataflow

import (
	"context"
	"maps"

	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/task"
)

func (j *job) watch(ctx context.Context, request *jobclient.WatchRequest) (*jobclient.Status, error) {
	j.await(ctx, request.Wait, func() bool { return isClosed(j.ended) || j.finished(request.Stages) })
	j.mu.Lock()
	status, idle := j.status(), len(j.running) == 0 && j.missing == 0 && !isClosed(j.over)
	j.mu.Unlock()
	if idle {
		status.Waiting = j.app.Sync(ctx).Waiting
	}
	return status, nil
}

// finalStatus is the status with which the job is about to end.
func (j *job) finalStatus(failure error) *jobclient.Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	status := j.status()
	if status.Ended = true; failure != nil {
		status.Err = failure.Error()
	}
	return status
}

// finished reports whether there are that many stages, at least one, with all their tasks done.
func (j *job) finished(stages int) bool {
	if stages <= 0 || stages > j.stages {
		return false
	}
	for stage := range stages {
		if j.core.Done(stage) < len(j.plan.Stages[stage].Tasks) {
			return false
		}
	}
	return true
}

func (j *job) status() *jobclient.Status {
	status := &jobclient.Status{Job: j.begin.Job, Ended: isClosed(j.ended), Retries: j.retries, Retried: j.retried, Message: j.message}
	if status.Ended && j.failure != nil {
		status.Err = j.failure.Error()
	}
	partial := make([]float64, len(j.plan.Stages))
	for id, a := range j.running {
		if current, _, _ := j.core.Current(a.Task); current.ID == id { // and not its backup
			partial[a.Task.Stage] += a.fraction
		}
	}
	for i := range j.plan.Stages {
		stage := &j.plan.Stages[i]
		s := jobclient.StageStatus{Name: stage.Name, Tasks: len(stage.Tasks), Fraction: 1}
		if i < j.stages {
			s.Done = j.core.Done(i)
		}
		if s.Done < s.Tasks {
			s.Fraction = min(0.99, (float64(s.Done)+partial[i])/float64(s.Tasks))
		}
		status.Stages = append(status.Stages, s)
	}
	totals := maps.Clone(j.totals)
	totals[[2]string{task.EngineGroup, "Launched tasks"}] = j.launched
	if j.retries > 0 {
		totals[[2]string{task.EngineGroup, "Retried tasks"}] = int64(j.retries)
	}
	status.Counters = totals.Sorted()
	return status
}
