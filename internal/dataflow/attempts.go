package dataflow

import (
	"fmt"
	"strings"

	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/dataflow/supervisor"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// The methods in this file run inside job.update.

func (j *job) request(action supervisor.Action) {
	stage := &j.plan.Stages[action.Task.Stage]
	request := yarn.Request{ID: action.ID, Priority: action.Task.Stage, Size: yarn.Resource{MemoryMB: stage.MemoryMB, VCores: stage.VCores}}
	for _, name := range action.Prefer {
		if node, err := mesh.ParseID(name); err == nil {
			request.Prefer = append(request.Prefer, node)
		}
	}
	if len(stage.Tasks[action.Task.Index].Files) > 0 {
		request.Prefer = append(request.Prefer, j.service.config.Mesh.Self())
	}
	j.app.Request(request)
}

func (j *job) onEvent(event yarn.Event) {
	switch a := j.running[event.Request]; {
	case event.Killed != nil:
		j.core.Fail(killed(event.Killed.Error()))
	case event.Dismissed != nil:
		j.dismissed.Store(j.app.Placement().Durable)
		j.core.Fail(event.Dismissed)
	case event.Kind == scheduler.Granted:
		j.core.Granted(event.Request, event.Node.String())
	case event.Kind == scheduler.Lost && a != nil:
		j.loseNode(j.links[a.Node], event.Err)
	case event.Kind == scheduler.Preempted && a != nil:
		j.retries, j.retried = j.retries+1, j.plan.Stages[a.Task.Stage].Describe(a.Task.Index)+" was preempted: "+event.Err.Error()
		j.core.Preempted(a.ID, j.retried)
	}
}

func (j *job) start(action supervisor.Action) {
	spec := j.plan.Spec(action.Task.Stage, action.Task.Index)
	spec.Job, spec.Attempt, spec.Try, spec.FilePrefix = j.begin.Job, action.ID, action.Try, j.output.prefix(action.ID)
	for i, writers := range action.Sources {
		for _, writer := range writers {
			spec.Inputs[i].Sources = append(spec.Inputs[i].Sources, j.source(writer))
		}
	}
	j.running[action.ID] = &attempt{Attempt: action.Attempt}
	j.launched++
	j.linkTo(action.Node).orders.Push(agent.Order{Run: spec})
}

// stop forgets an attempt, and kills it if another has overtaken it.
func (j *job) stop(id uint64) {
	if a := j.running[id]; a != nil && !a.ended && j.links[a.Node] != nil {
		j.links[a.Node].orders.Push(agent.Order{Kill: id})
	}
	delete(j.running, id)
}

func (j *job) source(writer supervisor.Attempt) shuffle.Source {
	source := shuffle.Source{Attempt: writer.ID}
	if l := j.links[writer.Node]; l != nil {
		source.Address = l.shuffle
	}
	return source
}

func (j *job) onReport(report *agent.Report) {
	a := j.running[report.Attempt]
	switch {
	case a == nil || isClosed(j.over):
	case report.Started:
		j.core.Started(a.ID)
	case report.AsksToCommit:
		j.core.AsksToCommit(a.ID)
	case report.Progress != nil:
		if fraction := report.Progress.Fraction; fraction >= 0 && fraction <= 1 {
			a.fraction = fraction
			j.core.Progressed(a.ID, fraction)
		}
		if report.Progress.Status != "" {
			j.message = report.Progress.Status
		}
	case report.Outcome != nil:
		j.onOutcome(a, report.Outcome)
	}
}

func (j *job) onOutcome(a *attempt, outcome *task.Outcome) {
	a.ended = true
	for _, name := range outcome.Files {
		if err := task.CheckFilePath(name); err != nil {
			outcome.Err = err.Error()
		}
	}
	if outcome.Err != "" {
		reason, _, _ := strings.Cut(outcome.Err, "\n")
		j.retries, j.retried = j.retries+1, j.plan.Stages[a.Task.Stage].Describe(a.Task.Index)+": "+reason
		if outcome.Lost != 0 {
			j.core.InputLost(a.ID, outcome.Lost, outcome.Err)
		} else {
			j.core.Failed(a.ID, outcome.Err)
		}
		return
	}
	if _, counted := j.files[a.Task]; !counted { // a rerun for a lost output must not count twice
		if err := j.totals.Add(outcome.Counters); err != nil {
			j.core.Fail(err)
		}
	}
	if j.core.Succeeded(a.ID) {
		j.files[a.Task] = outcome.Files
	}
}

// loseNode gives up all that a link's node has of the job. A later grant there starts afresh.
func (j *job) loseNode(l *link, cause error) {
	if l == nil || j.links[l.node] != l || isClosed(j.over) {
		return
	}
	delete(j.links, l.node)
	l.hangUp()
	j.retried = fmt.Sprintf("node %s was lost: %v", l.node, cause)
	j.retries++
	j.core.NodeLost(l.node, j.retried)
}
