package supervisor

import (
	"slices"
	"time"
)

const (
	// leastRun is how long a task runs before it can be called slow.
	leastRun = 3 * time.Second
	// leastFraction stands in for no progress at all.
	leastFraction = 0.001
	// hints bounds the nodes that a request for a backup prefers.
	hints = 3
)

// A backup is a second attempt at a slow task. It has no node until it runs.
type backup struct {
	Attempt
	pace
}

// pace is how an attempt gets on.
type pace struct {
	began, moved time.Duration
	fraction     float64
}

// left estimates the time that the attempt still needs. One that stands still may do so as long again.
func (p pace) left(now time.Duration) time.Duration {
	return max(time.Duration(float64(now-p.began)*(1/max(p.fraction, leastFraction)-1)), now-p.moved)
}

// record is what a stage's finished attempts tell about the others.
type record struct {
	finished int
	spent    time.Duration
	nodes    []string // of the latest ones
}

func (r *record) note(node string, spent time.Duration) {
	r.finished++
	if r.spent += spent; !slices.Contains(r.nodes, node) {
		r.nodes = append(r.nodes[max(0, len(r.nodes)-hints):], node)
	}
}

// SetTime gives the age of the job, for the events that follow.
func (j *Job) SetTime(now time.Duration) { j.now = now }

// Progressed says what fraction of its work an attempt has done.
func (j *Job) Progressed(attempt uint64, fraction float64) {
	if t := j.find(attempt, running); t != nil && t.fraction != fraction {
		t.fraction, t.moved = fraction, j.now
	}
}

// Speculate asks for a backup of each task that one is likely to overtake. Call it now and then.
func (j *Job) Speculate() {
	for _, s := range j.stages {
		if s.MaxBackups > 0 && !s.Output.Pipelined && s.finished > 0 && s.slots > 0 {
			j.speculate(s)
		}
	}
}

func (j *Job) speculate(s *stage) {
	usual, backups := s.spent/time.Duration(s.finished), 0
	var slow []*task
	for i := range s.tasks {
		switch t := &s.tasks[i]; {
		case t.state == waiting || t.state == requested:
			return // slots are better spent on first attempts
		case t.backup != nil:
			backups++
		case t.state == running && !t.backedUp && !t.committing && j.now-t.began >= max(leastRun, usual*3/2) && t.left(j.now) > usual:
			slow = append(slow, t)
		}
	}
	for _, t := range slow {
		if backups >= s.MaxBackups || s.full() || !j.ready(t) {
			continue
		}
		backups++
		t.backup = &backup{Attempt: j.newAttempt(t)}
		elsewhere := slices.DeleteFunc(slices.Concat(j.preferred(t), s.nodes), func(node string) bool { return node == t.Node })
		j.act(Action{Kind: Request, Attempt: t.backup.Attempt, Prefer: elsewhere, Avoid: t.Node})
	}
}

// startBackup declines the slow attempt's own node, where a second would only slow it further.
func (j *Job) startBackup(t *task, node string) {
	if node == t.Node || !j.ready(t) {
		j.dropBackup(t)
		return
	}
	t.backup.Node, t.backedUp = node, true
	j.start(t, &t.backup.Attempt, &t.backup.pace)
}

func (j *Job) findBackup(attempt uint64) *task {
	if t := j.attempts[attempt]; t != nil && t.ID != attempt && !j.over {
		return t
	}
	return nil
}

// dropBackup does nothing if there is no task, or it has no backup.
func (j *Job) dropBackup(t *task) {
	if t == nil || t.backup == nil {
		return
	}
	dropped := t.backup.Attempt
	t.backup = nil
	delete(j.attempts, dropped.ID)
	j.release(dropped)
}

// win makes a running attempt its task's only one, and returns the task, or else nil.
func (j *Job) win(attempt uint64) *task {
	if t := j.findBackup(attempt); t != nil && t.backup.Node != "" {
		t.Attempt, t.backup.Attempt, t.pace = t.backup.Attempt, t.Attempt, t.backup.pace
	}
	t := j.find(attempt, running)
	j.dropBackup(t)
	return t
}
