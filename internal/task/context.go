package task

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/task/memory"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

// An Operator is the code of a stage. It may be run again after a failure.
type Operator func(*Context) error

// A Context is an operator's view of its task. Counters and progress are safe for concurrent use.
type Context struct {
	context.Context
	Spec   *Spec
	Budget *memory.Budget
	// Output takes the batches for the next stages. It is nil if the stage has no output.
	Output *shuffle.Writer

	host      *Host
	alive     atomic.Bool
	scratches int
	merging   int64 // bytes in the runs that Runs gave
	files     []*File
	sending   *toClient // the file that has the way to the client
	spools    []*spool  // those that wait for it

	mu       sync.Mutex
	progress Progress
	counters map[[2]string]*atomic.Int64
	tooMany  bool
}

// Alive says that the task is making progress. It is cheap enough to call for every record, and
// reports true a few times a second, which is a good moment to call SetProgress.
func (c *Context) Alive() bool { return !c.alive.Load() && !c.alive.Swap(true) }

// SetProgress records the fraction of the work that is done.
func (c *Context) SetProgress(fraction float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.Fraction = fraction
	c.Alive()
}

// SetStatus records a few words on what the task is doing.
func (c *Context) SetStatus(status string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.Status = status[:min(len(status), 1024)]
	c.Alive()
}

// Counter returns a sum that is added to the job's if the task succeeds. Longer names are cut.
func (c *Context) Counter(group, name string) *atomic.Int64 {
	key := [2]string{group[:min(len(group), MaxCounterName)], name[:min(len(name), MaxCounterName)]}
	c.mu.Lock()
	defer c.mu.Unlock()
	counter := c.counters[key]
	if counter == nil {
		counter = new(atomic.Int64)
		if c.tooMany = len(c.counters) == MaxCounters; !c.tooMany {
			c.counters[key] = counter
		}
	}
	return counter
}

func (c *Context) counts() ([]Counter, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tooMany {
		return nil, fmt.Errorf("the task uses more than %d counters", MaxCounters)
	}
	var counters []Counter
	for key, value := range c.counters {
		counters = append(counters, Counter{key[0], key[1], value.Load()})
	}
	return counters, nil
}

// Totals adds up the counters of a job's tasks.
type Totals map[[2]string]int64

// Add includes one task's counters.
func (t Totals) Add(counters []Counter) error {
	for _, c := range counters {
		if t[[2]string{c.Group, c.Name}] += c.Value; len(t) > MaxCounters {
			return fmt.Errorf("the job uses more than %d counters", MaxCounters)
		}
	}
	return nil
}

// Sorted returns the totals by group and name.
func (t Totals) Sorted() []Counter {
	var counters []Counter
	for key, value := range t {
		counters = append(counters, Counter{key[0], key[1], value})
	}
	slices.SortFunc(counters, func(a, b Counter) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name)) })
	return counters
}

// AwaitCommit returns nil when this attempt has become the only one at its task that will ever get past this call.
// If it then fails, so does the job.
func (c *Context) AwaitCommit() error {
	if c.host.AwaitCommit == nil {
		return nil
	}
	return c.host.AwaitCommit()
}

// WorkDir returns a private directory that is removed when the task ends.
func (c *Context) WorkDir() (string, error) {
	return c.Spec.WorkDir, os.MkdirAll(c.Spec.WorkDir, 0o700)
}

// Scratch returns a new path in the task's directory.
func (c *Context) Scratch() (string, error) {
	dir, err := c.WorkDir()
	c.scratches++
	return filepath.Join(dir, ".spill-"+strconv.Itoa(c.scratches)), err
}

// OpenStaged opens an input that the client sent with the job.
func (c *Context) OpenStaged(file int) (io.ReadSeekCloser, error) {
	path, given := c.Spec.Staged[file]
	if !given {
		return nil, fmt.Errorf("the task was not given the staged file %d", file)
	}
	return os.Open(path)
}

// HDFS returns a client that acts as the job's submitter. It must not be closed.
func (c *Context) HDFS() (*hdfs.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.host.connect(c, c.Spec)
}

// Open opens a file in HDFS, as the job's submitter.
func (c *Context) Open(path string) (io.ReadSeekCloser, error) {
	client, err := c.HDFS()
	if err != nil {
		return nil, err
	}
	return client.Open(path)
}
