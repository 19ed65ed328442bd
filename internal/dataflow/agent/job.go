package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/workspace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

// A job is an agent's part in one session.
type job struct {
	*Begin
	agent      *Agent
	supervisor mesh.ID
	reports    *mesh.Outbox[Report]
	ctx        context.Context
	stop       context.CancelFunc
	tasks      sync.WaitGroup

	refusal   error // why no task can run; if it is set, the next three are not
	workspace *workspace.Workspace
	pool      *pool
	shared    []int // the files that every task needs

	mu      sync.Mutex
	outputs map[uint64]output
	running map[uint64]*attempt
}

// An attempt is a task that has yet to end.
type attempt struct {
	spec      *task.Spec
	kill      context.CancelFunc
	mayCommit chan struct{}
	onReport  func(*task.Report)
}

type output struct {
	*shuffle.Output
	finishedAt string // its path, once it is whole
}

func (a *Agent) begin(begin *Begin, supervisor mesh.ID, reports *mesh.Outbox[Report]) *job {
	j := &job{Begin: begin, agent: a, supervisor: supervisor, reports: reports, pool: a.builtin, outputs: map[uint64]output{}, running: map[uint64]*attempt{}}
	j.ctx, j.stop = context.WithCancel(a.ctx)
	if j.workspace, j.refusal = a.Workspace(begin); j.refusal != nil {
		return j
	}
	if begin.Runtime != plan.Builtin {
		j.pool = &pool{path: a.builtin.path, mode: task.ModeCommands, dir: j.workspace.WorkDir(), account: j.workspace.Account}
	}
	for i, file := range begin.Files {
		if file.Kind != plan.InputFile {
			j.shared = append(j.shared, i)
		}
		if file.Kind == plan.ProgramFile {
			j.pool.path, j.pool.mode = j.workspace.Path(i), task.ModeProgram
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.jobs[begin.Job] = j
	return j
}

func (j *job) end() {
	a := j.agent
	a.mu.Lock()
	if a.jobs[j.Job] == j {
		delete(a.jobs, j.Job)
	}
	a.mu.Unlock()
	j.stop()
	j.tasks.Wait()
	if j.refusal != nil {
		return
	}
	if j.pool == a.builtin {
		j.pool.unpin(j.Job)
	} else {
		j.pool.close()
	}
	if err := j.workspace.Close(); err != nil {
		a.config.Logger.Warn("cannot remove a job's scratch files", "job", j.Job, "error", err)
	}
}

func (j *job) output(attempt uint64) output {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.outputs[attempt]
}

func (j *job) setOutput(attempt uint64, o output) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outputs[attempt] = o
}

func (j *job) obey(order Order) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if a := j.running[order.Kill]; a != nil {
		a.kill()
	}
	if a := j.running[order.Commit]; a != nil && len(a.mayCommit) == 0 {
		a.mayCommit <- struct{}{}
	}
	if order.Run != nil {
		ctx, kill := context.WithCancel(j.ctx)
		a := &attempt{spec: order.Run, kill: kill, mayCommit: make(chan struct{}, 1)}
		j.running[a.spec.Attempt] = a
		j.tasks.Go(func() { j.run(ctx, a) })
	}
}

func (j *job) run(ctx context.Context, a *attempt) {
	defer a.kill()
	spec := a.spec
	var outcome *task.Outcome
	if err := j.prepare(spec); err != nil {
		outcome = &task.Outcome{Err: fmt.Sprintf("node %s cannot start it: %v", j.agent.config.Mesh.Self(), err)}
	} else {
		outcome = j.execute(ctx, a)
	}
	j.mu.Lock()
	delete(j.running, spec.Attempt)
	j.mu.Unlock()
	if ctx.Err() == nil { // else it was killed, which is not its fault
		j.reports.Push(Report{Attempt: spec.Attempt, Outcome: outcome})
	}
}

// prepare fills in what only this node knows.
func (j *job) prepare(spec *task.Spec) (err error) {
	if j.refusal != nil {
		return j.refusal
	}
	spec.Secret, spec.Cluster, spec.Token = j.Secret, j.agent.config.HDFS, j.agent.Token(j.Submitter).Encode()
	spec.WorkDir = filepath.Join(j.workspace.WorkDir(), strconv.FormatUint(spec.Attempt, 10))
	spec.SideFiles = map[string]string{}
	for _, i := range j.shared {
		if err := j.fetch(i); err != nil {
			return err
		}
		if j.Files[i].Kind == plan.SideFile {
			spec.SideFiles[j.Files[i].Name] = j.workspace.Path(i)
		}
	}
	for i := range spec.Staged {
		if err := j.fetch(i); err != nil {
			return err
		}
		spec.Staged[i] = j.workspace.Path(i)
	}
	for _, input := range spec.Inputs {
		for i := range input.Sources {
			input.Sources[i].Path = j.output(input.Sources[i].Attempt).finishedAt
		}
	}
	if spec.Output.Partitions > 0 {
		spec.Output.Path, err = j.workspace.CreateOutput(spec.Attempt)
	}
	return err
}

func (j *job) fetch(file int) error {
	return j.workspace.Ensure(file, func() (io.ReadCloser, error) {
		return j.agent.fetchFile(j.ctx, j.supervisor, fileRequest{j.Job, file})
	})
}

func (j *job) execute(ctx context.Context, a *attempt) *task.Outcome {
	spec := a.spec
	out := shuffle.NewOutput(spec.Output.Path)
	if spec.Output.Partitions > 0 {
		j.setOutput(spec.Attempt, output{Output: out})
	}
	if spec.Output.Pipelined {
		j.reports.Push(Report{Attempt: spec.Attempt, Started: true})
	}
	a.onReport = func(report *task.Report) {
		if report.Whole > 0 {
			out.Grow(report.Whole)
		}
		if report.Progress != nil || report.AsksToCommit {
			j.reports.Push(Report{Attempt: spec.Attempt, Progress: report.Progress, AsksToCommit: report.AsksToCommit})
		}
	}
	outcome := j.pool.run(ctx, a)
	out.End(outcome.Err == "")
	switch {
	case spec.Output.Partitions == 0:
	case outcome.Err == "":
		j.setOutput(spec.Attempt, output{out, spec.Output.Path})
	default:
		_ = os.Remove(spec.Output.Path) // it goes with the workspace at the latest
	}
	return outcome
}
