// Package supervisor decides which of a job's tasks runs when. It is a state machine: events go
// in, actions come out, and it has no clock, socket or goroutine.
//
// Invariants:
//   - A task has at most one attempt that counts, and perhaps a backup, which takes its place by
//     getting there first. Events about any other are ignored.
//   - Once an attempt has been let commit, no other attempt at its task runs.
//   - A task starts only when all that it reads is readable: finished, or on a pipelined edge
//     running. Writers never wait for readers, so a job finishes on a single slot.
//   - A lost output is made again only when a task that has yet to run needs it.
//
// A Job is not safe for concurrent use.
package supervisor

import (
	"fmt"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
)

// maxInterruptions bounds how often a task may lose its node or an input through no fault of its own.
const maxInterruptions = 100

// A TaskID names a task.
type TaskID struct{ Stage, Index int }

// An Attempt is one run of a task. Its ID is also that of its request for a slot.
type Attempt struct {
	ID   uint64
	Task TaskID
	Try  int    // how many ran before
	Node string // once it has a slot
}

// An Action is something that the caller must do.
type Action struct {
	Kind Kind
	Attempt
	Prefer  []string    // of a Request
	Avoid   string      // of a Request for a backup: the node on which a slot is of no use
	Sources [][]Attempt // of a Start, for each input
	Err     error       // of a Finish that is a failure
}

// A Kind of Action.
type Kind uint8

// The kinds of Action.
const (
	Request Kind = iota + 1 // ask for a slot
	Release                 // give it back, and stop the attempt if it still runs
	Start                   // run the attempt on its node
	Finish                  // the job is over: stop all that still runs
	Commit                  // let the attempt commit
)

type state uint8

const (
	waiting state = iota // for its inputs
	requested
	running
	done
	lost // done, but its output is gone
)

type task struct {
	Attempt
	state                           state
	readable, held, committing      bool
	failures, losses, interruptions int
	starts                          int
	pace
	backup   *backup
	backedUp bool
}

type stage struct {
	*plan.Stage
	tasks                []task
	readers              []int
	readable, done, lost int
	slots                int     // asked for or held
	held                 []*task // ready, but for MaxRunning
	record
}

// A Job is the state of one job's tasks.
type Job struct {
	stages       []*stage
	attempts     map[uint64]*task // those that count, and their backups
	now          time.Duration
	lastAttempt  uint64
	unfinished   int
	sealed, over bool
	actions      []Action
}

// New returns a job with no stages.
func New() *Job { return NewAfter(0) }

// NewAfter is New for a job whose attempts are numbered from above lastAttempt.
func NewAfter(lastAttempt uint64) *Job {
	return &Job{attempts: map[uint64]*task{}, lastAttempt: lastAttempt}
}

// Actions returns what has to be done since the last call, in order.
func (j *Job) Actions() []Action {
	actions := j.actions
	j.actions = nil
	return actions
}

// Add appends stages that plan has checked. They must not change afterwards.
func (j *Job) Add(stages []plan.Stage) {
	for i := range stages {
		index := len(j.stages)
		s := &stage{Stage: &stages[i], tasks: make([]task, len(stages[i].Tasks))}
		j.stages = append(j.stages, s)
		j.unfinished += len(s.tasks)
		for _, input := range s.Inputs {
			j.stages[input].readers = append(j.stages[input].readers, index)
		}
		for t := range s.tasks {
			s.tasks[t].Task = TaskID{index, t}
			j.consider(&s.tasks[t])
		}
	}
}

// Seal says that no stage will be added.
func (j *Job) Seal() {
	j.sealed = true
	j.finishIfDone()
}

// Fail ends the job.
func (j *Job) Fail(err error) {
	if !j.over {
		j.actions, j.over = append(j.actions, Action{Kind: Finish, Err: err}), true
	}
}

func (j *Job) finishIfDone() {
	if j.sealed && j.unfinished == 0 {
		j.Fail(nil)
	}
}

// Granted says that a request has a slot.
func (j *Job) Granted(attempt uint64, node string) {
	if t := j.findBackup(attempt); t != nil && t.backup.Node == "" {
		j.startBackup(t, node)
		return
	}
	t := j.find(attempt, requested)
	if t == nil {
		return
	}
	if !j.ready(t) {
		j.restart(t)
		return
	}
	t.state, t.Node = running, node
	j.start(t, &t.Attempt, &t.pace)
}

func (j *Job) start(t *task, a *Attempt, p *pace) {
	a.Try, *p = t.starts, pace{began: j.now, moved: j.now}
	t.starts++
	start := Action{Kind: Start, Attempt: *a}
	for _, input := range j.stages[t.Task.Stage].Inputs {
		writers := j.writers(input, t)
		sources := make([]Attempt, len(writers))
		for i := range writers {
			sources[i] = writers[i].Attempt
		}
		start.Sources = append(start.Sources, sources)
	}
	j.act(start)
}

// Started says that an attempt's node can serve its output.
func (j *Job) Started(attempt uint64) {
	if t := j.find(attempt, running); t != nil && j.stages[t.Task.Stage].Output.Pipelined {
		j.setReadable(t, true)
	}
}

// Succeeded says that an attempt is done, and reports whether it still counted.
func (j *Job) Succeeded(attempt uint64) bool {
	t := j.win(attempt)
	if t == nil {
		return false
	}
	t.state = done
	j.stages[t.Task.Stage].note(t.Node, j.now-t.began)
	j.stages[t.Task.Stage].done++
	j.unfinished--
	j.setReadable(t, true)
	j.release(t.Attempt)
	j.finishIfDone()
	return true
}

// AsksToCommit says that an attempt has done all but what only one attempt at a task may do.
func (j *Job) AsksToCommit(attempt uint64) {
	if t := j.win(attempt); t != nil {
		t.committing = true
		j.act(Action{Kind: Commit, Attempt: t.Attempt})
	}
}

// Failed says that an attempt failed by its own fault.
func (j *Job) Failed(attempt uint64, reason string) {
	j.dropBackup(j.findBackup(attempt))
	t := j.find(attempt, running)
	if t == nil || j.failIfCommitting(t, reason) {
		return
	}
	s := j.stages[t.Task.Stage]
	if t.failures++; t.failures >= s.Attempts() {
		j.Fail(fmt.Errorf("%s failed %s: %s", s.Describe(t.Task.Index), times(t.failures), reason))
		return
	}
	j.restart(t)
}

// Preempted says that an attempt's slot was taken away, which may happen any number of times.
func (j *Job) Preempted(attempt uint64, reason string) {
	j.dropBackup(j.findBackup(attempt))
	if t := j.find(attempt, running); t != nil && !j.failIfCommitting(t, reason) {
		j.restart(t)
	}
}

// InputLost says that an attempt could not read the output of source.
func (j *Job) InputLost(attempt, source uint64, reason string) {
	j.dropBackup(j.findBackup(attempt))
	t := j.find(attempt, running)
	if t == nil {
		return
	}
	if writer := j.find(source, running); writer != nil {
		j.setReadable(writer, false) // its own end will tell what happened
	} else if writer := j.find(source, done); writer != nil {
		s := j.stages[writer.Task.Stage]
		if writer.losses++; writer.losses > max(s.Attempts(), plan.DefaultAttempts) {
			j.Fail(fmt.Errorf("the output of %s was lost %s: %s", s.Describe(writer.Task.Index), times(writer.losses), reason))
			return
		}
		j.loseOutput(writer)
	}
	j.interrupt(t, reason)
	j.considerAll()
}

// NodeLost says that a node's attempts and outputs are gone.
func (j *Job) NodeLost(node, reason string) {
	var interrupted []*task
	for _, s := range j.stages {
		for i := range s.tasks {
			t := &s.tasks[i]
			if t.backup != nil && t.backup.Node == node {
				j.dropBackup(t)
			}
			switch {
			case t.Node != node || j.over:
			case t.state == running:
				j.setReadable(t, false)
				interrupted = append(interrupted, t)
			case t.state == done && s.Output.Routing != plan.None:
				j.loseOutput(t)
			}
		}
	}
	for _, t := range interrupted {
		j.interrupt(t, reason)
	}
	j.considerAll()
}

// Current returns a task's latest attempt, and whether that has finished or can be read.
func (j *Job) Current(id TaskID) (attempt Attempt, finished, readable bool) {
	t := &j.stages[id.Stage].tasks[id.Index]
	return t.Attempt, t.state == done || t.state == lost, t.readable
}

// Done returns how many of a stage's tasks have finished.
func (j *Job) Done(stage int) int { return j.stages[stage].done }

func (j *Job) find(attempt uint64, in state) *task {
	if t := j.attempts[attempt]; t != nil && t.ID == attempt && t.state == in && !j.over {
		return t
	}
	return nil
}

func (j *Job) act(action Action) {
	if !j.over {
		j.actions = append(j.actions, action)
	}
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprint(n, " times")
}
