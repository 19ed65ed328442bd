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
		j.lastAttempt++
		t.state, t.ID, t.Node = requested, j.lastAttempt, ""
		j.attempts[t.ID] = t
		j.act(Action{Kind: Request, Attempt: t.Attempt, Prefer: j.preferred(t)})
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

// restart gives up an attempt that holds a slot.
func (j *Job) restart(t *task) {
	j.act(Action{Kind: Release, Attempt: t.Attempt})
	delete(j.attempts, t.ID)
	if t.state == running {
		t.Try++
	}
	t.state = waiting
	j.setReadable(t, false)
	j.consider(t)
}

func (j *Job) interrupt(t *task, reason string) {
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
	t.state = waiting
	t.Try++
	s.lost--
	s.done--
	j.unfinished++
}
