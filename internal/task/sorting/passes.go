package sorting

import (
	"errors"

	"github.com/hyrax-data/hyrax/internal/task/memory"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

// maxFanIn keeps a merge within the usual limit of open files.
const maxFanIn = 256

// MergeOptions configure MergeRuns.
type MergeOptions struct {
	Budget  *memory.Budget
	Compare Compare
	// FanIn, if positive, lowers the number of runs that are merged at once.
	FanIn int
	// Scratch returns a new path for an intermediate pass.
	Scratch func() (string, error)
	// OnBatch, if set, is called as the intermediate passes go on.
	OnBatch func(size int)
}

// MergeRuns merges any number of runs. If half the budget cannot hold a batch of each, it
// first merges some of them into longer ones on disk.
func MergeRuns(runs []shuffle.Run, options MergeOptions) (*Merger, error) {
	fanIn := min(maxFanIn, options.Budget.Limit()/2/batchSize)
	if options.FanIn > 0 {
		fanIn = min(fanIn, options.FanIn)
	}
	fanIn = max(fanIn, 2)
	reserved := min(min(fanIn, len(runs))*batchSize, options.Budget.Limit()/2)
	if err := options.Budget.Reserve(reserved); err != nil {
		return nil, err
	}
	release := func() { options.Budget.Release(reserved) }
	for len(runs) > fanIn {
		var err error
		if runs, err = mergePass(runs, fanIn, options); err != nil {
			release()
			return nil, err
		}
	}
	m := openRuns(runs, options.Compare)
	m.release = release
	return m, nil
}

// mergePass merges neighbours, which keeps equal keys in order, and no more of them than it must.
func mergePass(runs []shuffle.Run, fanIn int, options MergeOptions) ([]shuffle.Run, error) {
	path, err := options.Scratch()
	if err != nil {
		return nil, err
	}
	out, err := shuffle.Create(path, 1)
	if err != nil {
		return nil, err
	}
	defer out.Abort()
	for surplus := len(runs) - fanIn; surplus > 0 && len(runs) > 1; {
		n := min(fanIn, surplus+1, len(runs))
		if err := mergeInto(out, runs[:n], options); err != nil {
			return nil, err
		}
		runs, surplus = runs[n:], surplus-(n-1)
	}
	if err := out.Finish(); err != nil {
		return nil, err
	}
	merged, err := shuffle.Runs(path, 0, 0)
	return append(merged, runs...), err
}

func mergeInto(out *shuffle.Writer, runs []shuffle.Run, options MergeOptions) error {
	m := openRuns(runs, options.Compare)
	defer m.Close()
	m.OnBatch = options.OnBatch
	out.EndRun()
	batches := Batcher{Write: func(batch []byte) error { return out.Write(0, batch) }}
	for m.Next() {
		if err := batches.Add(m.Key, m.Value); err != nil {
			return err
		}
	}
	return errors.Join(m.Err(), batches.Flush())
}

func openRuns(runs []shuffle.Run, compare Compare) *Merger {
	sources := make([]shuffle.Batches, len(runs))
	for i, run := range runs {
		sources[i] = shuffle.Read(run)
	}
	return NewMerger(compare, sources...)
}
