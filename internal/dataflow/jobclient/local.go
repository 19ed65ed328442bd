package jobclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

const localMemoryMB = 512

// RunLocal runs a job in this process, one task at a time and each only once, through the same
// operators and shuffle files as a cluster. The job can have no output directory.
func RunLocal(ctx context.Context, catalog task.Catalog, s Submission) (status *Status, err error) {
	if err := s.Job.Check(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "hyrax-job-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	l := &local{Submission: s, dir: dir, side: map[string]string{}, totals: task.Totals{}}
	l.host.ToClient = s.Result
	for i, file := range s.Job.Files {
		if err := l.stage(i); err != nil {
			return nil, err
		}
		if file.Kind == plan.SideFile {
			l.side[file.Name] = l.path("in", i)
		}
	}
	for i := range s.Job.Stages {
		stage := &s.Job.Stages[i]
		operator := catalog(stage.Operator)
		if operator == nil {
			return nil, fmt.Errorf("there is no operator %q", stage.Operator)
		}
		l.outputs = append(l.outputs, nil)
		for index := range stage.Tasks {
			if err := l.run(ctx, i, index, operator); err != nil {
				return nil, fmt.Errorf("%s failed: %w", stage.Describe(index), err)
			}
		}
	}
	if s.Commit != nil {
		if err := s.Commit(ctx); err != nil {
			return nil, err
		}
	}
	return &Status{Job: localJob, Ended: true, Counters: l.totals.Sorted()}, nil
}

const localJob = "job_local_0001"

type local struct {
	Submission
	dir      string
	side     map[string]string
	host     task.Host
	attempts int
	outputs  [][]shuffle.Source // by stage and task
	totals   task.Totals
}

func (l *local) path(kind string, n int) string {
	return filepath.Join(l.dir, kind+"-"+strconv.Itoa(n))
}

func (l *local) stage(file int) error {
	source, err := l.Open(file)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(l.path("in", file), os.O_WRONLY|os.O_CREATE, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}

func (l *local) run(ctx context.Context, stage, index int, operator task.Operator) error {
	l.attempts++
	spec := l.Job.Spec(stage, index)
	spec.Job, spec.Attempt, spec.SideFiles = localJob, uint64(l.attempts), l.side
	spec.WorkDir, spec.Output.Path = l.path("work", l.attempts), l.path("out", l.attempts)
	if spec.MemoryMB == 0 {
		spec.MemoryMB = localMemoryMB
	}
	for file := range spec.Staged {
		spec.Staged[file] = l.path("in", file)
	}
	for i, input := range l.Job.Stages[stage].Inputs {
		from, to := l.Job.Stages[input].WritersFor(index)
		spec.Inputs[i].Sources = l.outputs[input][from:to]
	}
	outcome := l.host.Run(ctx, spec, operator)
	if err := ctx.Err(); err != nil {
		return err
	}
	if outcome.Err != "" {
		return errors.New(outcome.Err)
	}
	l.outputs[stage] = append(l.outputs[stage], shuffle.Source{Attempt: spec.Attempt, Path: spec.Output.Path})
	if err := l.totals.Add(outcome.Counters); err != nil || l.Job.Stages[stage].Output.Routing != plan.Client {
		return err
	}
	runs, err := shuffle.Runs(spec.Output.Path, 0, 0)
	if err != nil {
		return err
	}
	return shuffle.Each(shuffle.Read(runs...), l.Result)
}
