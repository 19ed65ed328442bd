package mapreduce

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
)

var errTaskOver = errors.New("the task is over")

// A Task is one attempt at a share of a job. It may be repeated after a failure, or while it is slow,
// so what it does besides emitting must be safe to do twice, or have a Committer. Its methods are safe for concurrent use.
type Task struct {
	engine *task.Context
	config stageConfig
	work   assignment
	piece  atomic.Int64 // the one of work that is being read
	// limit, if positive, is the most records that a map task reads.
	limit int64
	// failure is the first error of an emit function, which has no result to give it in.
	failure atomic.Pointer[error]
	named   namedOutputs
	files   outputFiles
}

// stageConfig tells a task which part of its program it is.
type stageConfig struct {
	Step       int
	Reduce     bool
	Reducers   int
	Archives   map[string]string `cbor:",omitempty"` // the side files that are unpacked, each with its own name
	Boundaries [][]byte          `cbor:",omitempty"` // of a total order: the first key of each later partition
}

// An assignment is a map task's input.
type assignment []piece

type piece struct {
	Split
	Bzip2  bool `cbor:",omitempty"` // it is a part of such a file
	Staged bool // it is the job's file number File, and not in HDFS
	File   int
	Mapper int `cbor:",omitempty"` // which of Inputs reads it
}

// A Split is the part of an input that one map task reads.
type Split struct {
	Path          string // absolute in HDFS, or beginning with file:
	Start, Length int64
}

// Context ends when the task is no longer wanted.
func (t *Task) Context() context.Context { return t.engine }

// Settings returns the job's settings, which must not be changed.
func (t *Task) Settings() Settings { return t.engine.Spec.Settings }

// Split returns a map task's input. Of a task with several files, it returns the one that is being read.
func (t *Task) Split() Split { return t.current().Split }

func (t *Task) current() piece {
	if len(t.work) == 0 {
		return piece{}
	}
	return t.work[t.piece.Load()]
}

// inFile names the file in the error of a task that has several.
func (t *Task) inFile(err error) error {
	if err == nil || len(t.work) < 2 {
		return err
	}
	return fmt.Errorf("in %s: %w", t.Split().Path, err)
}

// Index returns the task's place among the job's map tasks or reduce tasks, from 0.
func (t *Task) Index() int { return t.engine.Spec.Index }

// Tasks returns how many of those there are.
func (t *Task) Tasks() int { return t.engine.Spec.Tasks }

// Reducers returns the job's number of reduce tasks.
func (t *Task) Reducers() int { return t.config.Reducers }

// ID names the attempt in Hadoop's way, such as attempt_1700000000000_0001_m_000003_0.
func (t *Task) ID() string {
	spec := t.engine.Spec
	return fmt.Sprintf("attempt%s_%s_%06d_%d", strings.TrimPrefix(spec.Job, "job"), t.kind(), spec.Index, spec.Try)
}

func (t *Task) kind() string {
	if t.config.Reduce {
		return "r"
	}
	return "m"
}

// Counter returns a sum that is added to the job's if this attempt succeeds. A job may have 1,000.
func (t *Task) Counter(group, name string) *atomic.Int64 { return t.engine.Counter(group, name) }

// SetStatus shows a few words beside the job's progress. It also calls KeepAlive.
func (t *Task) SetStatus(status string) { t.engine.SetStatus(status) }

// SetProgress says what fraction of its work the task has done, where reading its input does not show that.
func (t *Task) SetProgress(fraction float64) { t.engine.SetProgress(fraction) }

// KeepAlive restarts mapreduce.task.timeout, as reading and writing records do.
func (t *Task) KeepAlive() { t.engine.Alive() }

// Dir returns a private directory that holds the job's side files and archives by name, and is
// removed when the task ends. Other tasks share those, so they must not be changed.
func (t *Task) Dir() (string, error) {
	dir, err := t.engine.WorkDir()
	if err != nil {
		return "", err
	}
	for name := range t.engine.Spec.SideFiles {
		path, err := t.sideFile(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(dir, name))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return dir, nil
}

// Open opens one of the job's side files, or as ARCHIVE/ENTRY a file in one of its archives.
func (t *Task) Open(name string) (*os.File, error) {
	name, entry, _ := strings.Cut(name, "/")
	path, err := t.sideFile(name)
	if err != nil {
		return nil, err
	}
	return os.Open(filepath.Join(path, filepath.FromSlash(entry)))
}

func (t *Task) sideFile(name string) (string, error) {
	if format, packed := t.config.Archives[name]; packed {
		return t.engine.Unpacked(name, format)
	}
	if path, given := t.engine.Spec.SideFiles[name]; given {
		return path, nil
	}
	return "", fmt.Errorf("the job has no side file %q (%w): give it with -files or -archives", name, fs.ErrNotExist)
}

// sampling reports whether the task only finds the boundaries of a total order, and so writes nothing.
func (t *Task) sampling() bool { return t.limit > 0 }

func (t *Task) count(name string, n int64) { t.Counter(task.FrameworkGroup, name).Add(n) }

func (t *Task) fail(err error) {
	if err != nil {
		first := err // so that only a failure allocates
		t.failure.CompareAndSwap(nil, &first)
	}
}

// proceed is called for the n-th record, and reports whether the task should go on.
func (t *Task) proceed(n int64) bool {
	if t.engine.Alive(); n%1024 == 0 {
		t.fail(t.engine.Err())
	}
	return t.failure.Load() == nil
}

// Err returns why reading or emitting has failed, or nil. The task then fails whatever its code
// returns: its records end early, and what it emits is dropped.
func (t *Task) Err() error { return t.outcome(nil) }

// outcome prefers the engine's error to one of the job's own code, which it may have caused.
func (t *Task) outcome(err error) error {
	if failure := t.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// operator returns what a worker runs for each of a program's tasks.
func operator(program Program) task.Operator {
	return func(engine *task.Context) error {
		t := &Task{engine: engine}
		defer t.fail(errTaskOver)
		err := rpc.Decode(engine.Spec.Config, &t.config)
		if err == nil && len(engine.Spec.Work) > 0 {
			err = rpc.Decode(engine.Spec.Work, &t.work)
		}
		if err != nil {
			return err
		}
		steps, err := program.steps(t.Settings())
		if err != nil {
			return err
		}
		if t.config.Step < 0 || t.config.Step >= len(steps) {
			return fmt.Errorf("the program %q is not the same here as where it was submitted", program.name())
		}
		return t.outcome(steps[t.config.Step].run(t, following(steps, t.config.Step)))
	}
}

// blame turns a panic into an error that says what the task was working on. It must be deferred.
func blame(err *error, describe func() string) {
	if cause := recover(); cause != nil {
		if *err = task.Panicked(cause); describe() != "" {
			*err = fmt.Errorf("%s: %w", describe(), *err)
		}
	}
}

func atRecord(key, value any) string {
	return "at the record with key " + show(key) + " and value " + show(value)
}
func atKey(key any) string { return "at the key " + show(key) }

// show returns the start of a key or value, for an error.
func show(v any) string {
	switch v.(type) {
	case string, []byte:
		return fmt.Sprintf("%.200q", v)
	}
	return fmt.Sprintf("%.200s", fmt.Sprint(v))
}
