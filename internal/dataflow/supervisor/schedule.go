package supervisor

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
)

// writers returns the tasks of a stage that t reads.
func (j *Job) writers(input int, t *task) []task {
	from, to := j.stages[input].WritersFor(t.Task.Index)
	return j.stages[input].tasks[from:to]
}

func (j *Job) ready(t *task) bool {
	for _, input := range j.stages[t.Task.Stage].Inputs {
		s := j.stages[input]
		if s.readable < len(s.tasks) && (s.Output.Routing != plan.OneToOne || !s.tasks[t.Task.Index].readable) {
			return false
		}
	}
	return true
}

// consider asks for a slot for a waiting task, or else for the lost inputs that it needs.
func (j *Job) consider(t *task) {
	if t.state != waiting {
		return
	}
	if j.ready(t) {
		if s := j.stages[t.Task.Stage]; !s.full() {
			t.state, t.Attempt = requested, j.newAttempt(t)
			j.act(Action{Kind: Request, Attempt: t.Attempt, Prefer: j.preferred(t)})
		} else if !t.held {
			t.held, s.held = true, append(s.held, t)
		}
		return
	}
	for _, input := range j.stages[t.Task.Stage].Inputs {
		writers := j.writers(input, t)
		for i := 0; i < len(writers) && j.stages[input].lost > 0; i++ {
			if writers[i].state == lost {
				j.revive(&writers[i])
				j.consider(&writers[i])
			}
		}
	}
}

func (s *stage) full() bool { return s.MaxRunning > 0 && s.slots >= s.MaxRunning }

func (j *Job) newAttempt(t *task) Attempt {
	j.lastAttempt++
	j.attempts[j.lastAttempt] = t
	j.stages[t.Task.Stage].slots++
	return Attempt{ID: j.lastAttempt, Task: t.Task}
}

// release gives an attempt's slot back, which may let a held task ask for one.
func (j *Job) release(a Attempt) {
	j.act(Action{Kind: Release, Attempt: a})
	s := j.stages[a.Task.Stage]
	for s.slots--; len(s.held) > 0 && !s.full(); {
		t := s.held[0]
		t.held, s.held = false, s.held[1:]
		j.consider(t)
	}
}

func (j *Job) considerAll() {
	for _, s := range j.stages {
		j.considerStage(s)
	}
}

func (j *Job) considerStage(s *stage) {
	for i := range s.tasks {
		j.consider(&s.tasks[i])
	}
}

func (j *Job) preferred(t *task) []string {
	s := j.stages[t.Task.Stage]
	if own := s.Tasks[t.Task.Index].Prefer; len(own) > 0 {
		return own
	}
	for _, input := range s.Inputs {
		if j.stages[input].Output.Routing == plan.OneToOne {
			return []string{j.stages[input].tasks[t.Task.Index].Node}
		}
	}
	return nil
}

func (j *Job) setReadable(t *task, readable bool) {
	if t.readable == readable {
		return
	}
	s := j.stages[t.Task.Stage]
	if t.readable = readable; !readable {
		s.readable--
		return
	}
	s.readable++
	for _, reader := range s.readers {
		if s.Output.Routing == plan.OneToOne {
			j.consider(&j.stages[reader].tasks[t.Task.Index])
		} else if s.readable == len(s.tasks) {
			j.considerStage(j.stages[reader])
		}
	}
}

// restart gives up an attempt that holds a slot, for its backup if that runs.
func (j *Job) restart(t *task) {
	if t.backup != nil && t.backup.Node != "" {
		j.win(t.backup.ID)
		return
	}
	j.dropBackup(t)
	j.release(t.Attempt)
	delete(j.attempts, t.ID)
	t.state = waiting
	j.setReadable(t, false)
	j.consider(t)
}

// failIfCommitting fails the job rather than run a task again whose commit may have taken effect.
func (j *Job) failIfCommitting(t *task, reason string) bool {
	if t.committing {
		j.Fail(fmt.Errorf("%s cannot run again, since it had begun to commit: %s", j.stages[t.Task.Stage].Describe(t.Task.Index), reason))
	}
	return t.committing
}

func (j *Job) interrupt(t *task, reason string) {
	j.failIfCommitting(t, reason)
	if t.interruptions++; t.interruptions > maxInterruptions {
		j.Fail(fmt.Errorf("%s was interrupted %s: %s", j.stages[t.Task.Stage].Describe(t.Task.Index), times(t.interruptions), reason))
	}
	j.restart(t)
}

func (j *Job) loseOutput(t *task) {
	s := j.stages[t.Task.Stage]
	delete(j.attempts, t.ID)
	j.setReadable(t, false)
	t.state = lost
	if s.lost++; s.Output.Routing == plan.Client {
		j.revive(t) // the client may not have read it yet
	}
}

func (j *Job) revive(t *task) {
	s := j.stages[t.Task.Stage]
	j.failIfCommitting(t, "its output was lost")
	t.state = waiting
	s.lost--
	s.done--
	j.unfinished++
}
