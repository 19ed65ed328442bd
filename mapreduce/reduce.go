package mapreduce

import (
	"fmt"
	"iter"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/task/sorting"
)

// A Reducer is the code that takes keys K with their values V, and emits the job's output.
type Reducer[K, V any] struct {
	check func(OutputFormat, Settings) error
	run   func(t *Task, g *groups[K, V], output OutputFormat, file string) error
}

// Reduce returns a reducer that calls f for each key, in order. An error or a panic fails the
// task, and is shown with the key. Emit must be called from one goroutine at a time.
func Reduce[K, V, KO, VO any](f func(t *Task, key K, values Values[V], emit func(KO, VO)) error) Reducer[K, V] {
	return ReduceAll(func(t *Task, groups iter.Seq2[K, Values[V]], emit func(KO, VO)) error {
		for key, values := range groups {
			if err := f(t, key, values, emit); err != nil {
				return fmt.Errorf("%s: %w", atKey(key), err)
			}
		}
		return nil
	})
}

// ReduceAll returns a reducer that calls f once for each task, with all of its keys. They can be
// read once, on any goroutine that ends before f returns.
func ReduceAll[K, V, KO, VO any](f func(t *Task, groups iter.Seq2[K, Values[V]], emit func(KO, VO)) error) Reducer[K, V] {
	return reducerOf(func(t *Task, g *groups[K, V], emit func(KO, VO)) error {
		return g.feed(func(groups iter.Seq2[K, Values[V]]) error { return f(t, groups, emit) })
	})
}

func reducerOf[K, V, KO, VO any](f func(*Task, *groups[K, V], func(KO, VO)) error) Reducer[K, V] {
	return Reducer[K, V]{
		check: checkOutput[KO, VO],
		run: func(t *Task, g *groups[K, V], output OutputFormat, file string) error {
			return writeTo(t, output, file, "Reduce output records", func(emit func(KO, VO)) error { return f(t, g, emit) })
		},
	}
}

func (j *Job[K, V]) reducer() Reducer[K, V] {
	switch {
	case j.Reduce.run != nil:
		return j.Reduce
	case j.Combine != nil:
		return ReduceAll(j.foldAll)
	}
	return reducerOf(func(_ *Task, g *groups[K, V], emit func(K, V)) error { return g.copyTo(emit) })
}

func (j *Job[K, V]) reduce(t *Task, output OutputFormat) error {
	in, err := j.merge(t)
	if err != nil {
		return err
	}
	defer in.Close()
	g := newGroups(t, in, mustCodecs[K, V](), j.SameGroup)
	err = j.reducer().run(t, g, output, j.fileName(t))
	t.count("Reduce input groups", g.count)
	t.count("Reduce input records", g.records)
	if err == nil && j.TotalOrder != nil && j.TotalOrder.File != "" && t.Index() == 0 && output.kind != toNextStep {
		return writeBoundaries(t, j.TotalOrder.File)
	}
	return err
}

func (j *Job[K, V]) merge(t *Task) (*sorting.Merger, error) {
	fanIn, err := t.Settings().Int(mergeFactorKey, 0)
	if err != nil {
		return nil, err
	}
	runs, err := t.engine.Runs(0)
	if err != nil {
		return nil, err
	}
	var stored, total, read int64
	for _, run := range runs {
		stored, total = stored+run.Size(), total+run.PlainSize()
	}
	t.count("Reduce shuffle bytes", stored)
	in, err := sorting.MergeRuns(runs, sorting.MergeOptions{
		Budget: t.engine.Budget, Compare: j.order(), FanIn: int(fanIn), Scratch: t.engine.Scratch, OnBatch: func(int) { t.KeepAlive() },
	})
	if err != nil {
		return nil, err
	}
	in.OnBatch = func(size int) {
		read += int64(size)
		t.engine.SetProgress(float64(read) / float64(total))
	}
	return in, nil
}

func writeBoundaries(t *Task, name string) error {
	file, err := t.Create(name)
	if err != nil {
		return err
	}
	var list []byte
	for _, boundary := range t.config.Boundaries {
		list = java.AppendText(list, boundary)
	}
	_, err = file.Write(list)
	return err
}
