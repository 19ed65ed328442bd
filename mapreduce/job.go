// Package mapreduce runs MapReduce jobs that are ordinary Go programs.
//
// A program describes a [Job] and calls [Main]. That finds the cluster as the hyrax command does,
// sends it the program's own executable, and waits. On each node the executable starts again,
// and the same call to Main turns it into a worker. [Test] runs a job with no cluster.
//
// # Keys and values
//
// They may be booleans, numbers, strings and byte slices, arrays, slices and structs of those,
// and types with MarshalBinary and UnmarshalBinary. Use struct{} for no value. Keys sort by
// value, strings by their bytes, and structs field by field.
//
// Nothing is reused behind your back. A key or value that you are given stays valid and
// unchanged for as long as you keep it, and one that you emit is copied before emit returns.
// A kept string holds on to the buffer of up to 256 KB that it was read in, so clone those of
// which you keep a few from a large input.
package mapreduce

import (
	"errors"
	"fmt"
	"iter"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// Settings are Hadoop's job settings, and any of your own, by name. Their methods String, Int,
// Float, Bool and Bytes take a name and a default.
type Settings = conf.Settings

// A Job maps its input to keys of type K and values of type V, brings the values of each key
// together, and reduces them. Only Name and Map are required.
type Job[K, V any] struct {
	// Name tells a worker which of the program's jobs to run.
	Name string

	// Map comes from functions such as Map, MapAll and Inputs.
	Map Mapper[K, V]

	// Combine folds two values of one key. It may be applied any number of times before Reduce,
	// so it must be associative. It is fastest if V holds no string, slice or pointer.
	Combine func(a, b V) V
	// CombineAll is the general form of Combine, for a job that has none. It gets a sorted run of
	// one map task's output, and must emit keys of the same partition, in order.
	CombineAll func(t *Task, groups iter.Seq2[K, Values[V]], emit func(K, V)) error

	// Reduce comes from the functions Reduce or ReduceAll. Without it a job writes each key with
	// the Combine of all its values, or if it has no Combine, every record in order.
	Reduce Reducer[K, V]

	// Reducers is the number of reduce tasks and of output files. If it is 0, the setting
	// mapreduce.job.reduces gives it, and its default is 1. Otherwise a run that asks for another number is refused.
	Reducers int
	// MapOnly writes each map task's output as it is, as does mapreduce.job.reduces=0.
	MapOnly bool

	// Partition chooses a key's reduce task, from 0 to n-1. The default is Hadoop's hash.
	Partition func(key K, n int) int
	// TotalOrder, in place of Partition, makes each output file's keys precede the next one's.
	TotalOrder *Sampling

	// Compare replaces the order of keys. It is several times slower than their own. It only orders:
	// keys that it calls equal stay different keys, unless SameGroup joins them.
	Compare func(a, b K) int
	// SameGroup lets one call of Reduce take neighbouring keys, for a secondary sort. It needs a
	// Partition that sends them to the same task, or else Reducers of 1.
	SameGroup func(a, b K) bool

	// Output is the format of the output files. The default is text.
	Output OutputFormat
	// Committer, if set, is told when the job and its tasks begin and end. In a Chain only the last job may have one.
	Committer *Committer

	// OldAPI follows Hadoop's mapred package, as Streaming does: files are named part-00000, not
	// part-r-00000, and mapreduce.job.maps is the number of splits to aim at.
	OldAPI bool
}

// Sampling says how a job finds the boundaries between its reduce tasks: before it starts, the
// submitting program maps the first records of some splits.
type Sampling struct {
	Records int // in all; 0 means 100,000
	Splits  int // at most; 0 means 10
	// File, if set, names an output file that lists the boundaries, as TeraSort's does.
	File string
}

// A Program is something to run: a *Job, or the result of Chain or Configured.
type Program interface {
	name() string
	steps(Settings) ([]step, error)
}

// A step is a Job with its types hidden.
type step interface {
	input() input
	reducers(Settings) (int, error)
	plan(p *planner, config stageConfig, next *OutputFormat) error
	run(t *Task, next *OutputFormat) error
}

func (j *Job[K, V]) name() string { return j.Name }

func (j *Job[K, V]) steps(Settings) ([]step, error) {
	switch {
	case j.Map.run == nil:
		return nil, fmt.Errorf("the job %q has no Map", j.Name)
	case j.Combine != nil && j.CombineAll != nil:
		return nil, fmt.Errorf("the job %q has both Combine and CombineAll: keep one", j.Name)
	case j.Partition != nil && j.TotalOrder != nil:
		return nil, fmt.Errorf("the job %q has both Partition and TotalOrder: keep one", j.Name)
	case j.SameGroup != nil && j.Partition == nil && j.Reducers != 1:
		return nil, fmt.Errorf("the job %q has SameGroup, so its groups could be split between reducers: add a Partition, or set Reducers to 1", j.Name)
	}
	return []step{j}, nil
}

func (j *Job[K, V]) input() input { return j.Map.input }

func (j *Job[K, V]) run(t *Task, next *OutputFormat) error {
	work := func(t *Task) error {
		if err := t.outcome(j.work(t, j.output(next))); err != nil {
			return err
		}
		return t.finishFiles()
	}
	if j.Committer != nil && (t.config.Reduce || t.config.Reducers == 0) {
		return j.Committer.runTask(t, work)
	}
	return work(t)
}

func (j *Job[K, V]) work(t *Task, output OutputFormat) error {
	switch {
	case t.config.Reduce:
		return j.reduce(t, output)
	case t.config.Reducers == 0:
		return writeTo(t, output, j.fileName(t), "Map output records", func(emit func(K, V)) error { return j.Map.run(t, emit) })
	}
	return j.collect(t)
}

func (j *Job[K, V]) output(next *OutputFormat) OutputFormat {
	if next != nil {
		return *next
	}
	return j.Output
}

func (j *Job[K, V]) fileName(t *Task) string {
	if j.OldAPI {
		return fmt.Sprintf("part-%05d", t.Index())
	}
	return t.fileName(t.Settings().String(baseNameKey, "part"))
}

// Configured returns a program that depends on its settings. Build is called in the submitting
// program, where an error stops the job before it starts, and again in each task.
func Configured(name string, build func(Settings) (Program, error)) Program {
	return &composite{name, func(settings Settings) ([]step, error) {
		program, err := build(settings)
		if err != nil {
			return nil, err
		}
		return program.steps(settings)
	}}
}

// Chain returns a program that runs jobs one after another as a single job, with nothing written
// to HDFS between them. Each but the first must map the input Previous.
func Chain(name string, programs ...Program) Program {
	return &composite{name, func(settings Settings) (all []step, err error) {
		for _, program := range programs {
			steps, err := program.steps(settings)
			if err != nil {
				return nil, err
			}
			all = append(all, steps...)
		}
		if len(all) == 0 {
			return nil, errors.New("the chain has no job")
		}
		return all, nil
	}}
}

type composite struct {
	title   string
	resolve func(Settings) ([]step, error)
}

func (c *composite) name() string                     { return c.title }
func (c *composite) steps(s Settings) ([]step, error) { return c.resolve(s) }

// following returns the format in which steps[i] feeds the next, or nil if it is the last.
func following(steps []step, i int) *OutputFormat {
	if i+1 < len(steps) {
		return steps[i+1].input().previous
	}
	return nil
}
