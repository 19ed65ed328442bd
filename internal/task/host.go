package task

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/task/memory"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

const (
	// EngineGroup holds the counters that the engine itself keeps.
	EngineGroup = "Dataflow"
	// FrameworkGroup holds the counters that MapReduce has in common with Hadoop's.
	FrameworkGroup = "Map-Reduce Framework"
	// MinMemoryMB is the smallest task: an executor needs about half of it for itself.
	MinMemoryMB = 64

	reportInterval = 200 * time.Millisecond
)

// budgetFor leaves room for the program's code, its stream buffers and its garbage.
func budgetFor(memoryMB int) int { return (max(memoryMB, MinMemoryMB) - 44) << 20 / 5 * 4 }

// A Host runs tasks one at a time, and keeps what they can share. The zero value is ready.
type Host struct {
	// Report, if set, is told of progress, from any goroutine.
	Report func(Report)
	// OnMapped and Spare, if set, are those of each task's budget.
	OnMapped func(bytes int)
	Spare    *memory.Spare
	// HDFS, if set, serves the tasks that bring no token.
	HDFS *hdfs.Client
	// AwaitCommit must be set if a task may have several attempts.
	AwaitCommit func() error
	// ToClient, if set, takes the files of the tasks that have no other place for them.
	ToClient func(batch []byte) error

	pins      pins
	fetcher   *shuffle.Client
	client    *hdfs.Client
	clientFor [2]string // the job and token
}

// Run runs one attempt to its end.
func (h *Host) Run(ctx context.Context, spec *Spec, operator Operator) *Outcome {
	c := &Context{Context: ctx, Spec: spec, host: h, counters: map[[2]string]*atomic.Int64{}}
	c.Budget = memory.NewBudget(budgetFor(spec.MemoryMB))
	c.Budget.OnMapped, c.Budget.Spare = h.OnMapped, h.Spare
	if h.fetcher == nil {
		h.fetcher = shuffle.NewClient()
	}
	h.pins.attach(spec.Job, c.Budget)
	defer c.reportProgress()()

	outcome := &Outcome{}
	err := c.run(operator)
	if err == nil {
		outcome.Counters, err = c.counts()
	}
	if err = errors.Join(err, os.RemoveAll(spec.WorkDir)); err != nil {
		outcome.Err = "failed"
		if text := err.Error(); text != "" {
			outcome.Err = text[:min(len(text), maxErrorText)]
		}
		if lost, ok := errors.AsType[*shuffle.LostError](err); ok {
			outcome.Lost = lost.Attempt
		}
	}
	for _, file := range c.files {
		outcome.Files = append(outcome.Files, file.name)
	}
	return outcome
}

func (c *Context) run(operator Operator) (err error) {
	if err := c.openOutput(); err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = Panicked(cause)
		}
		for _, file := range c.files {
			if file.abort(); err == nil && !file.closed {
				err = fmt.Errorf("the file %s was not closed", file.name)
			}
		}
		err = c.closeOutput(err)
	}()
	if err := operator(c); err != nil {
		return err
	}
	return c.sendSpools()
}

// Panicked describes a panic. Call it from the deferred function, while the stack is still there.
func Panicked(cause any) error {
	stack := debug.Stack()
	if _, below, found := bytes.Cut(stack, []byte("\npanic(")); found {
		stack = bytes.SplitN(below, []byte("\n"), 3)[2]
	}
	return fmt.Errorf("panic: %v\n%s", cause, bytes.TrimSpace(stack))
}

func (c *Context) openOutput() (err error) {
	output := c.Spec.Output
	if output.Partitions == 0 {
		return nil
	}
	if c.Output, err = shuffle.Create(output.Path, output.Partitions); err != nil {
		return err
	}
	c.Output.Compress = output.Compressed
	if output.Pipelined && c.host.Report != nil {
		c.Output.OnFlush = func(size int64) { c.host.Report(Report{Whole: size}) }
	}
	pinned := output.Pinned && output.Partitions == 1 // with more, its readers are elsewhere
	if pinned {
		c.host.pins.begin(pinKey{attempt: c.Spec.Attempt})
	}
	c.Output.OnBatch = func(_ int, batch []byte) {
		if c.Alive(); pinned {
			c.host.pins.add(pinKey{attempt: c.Spec.Attempt}, bytes.Clone(batch))
		}
	}
	return nil
}

func (c *Context) closeOutput(err error) error {
	if c.Output == nil {
		return err
	}
	if err != nil {
		c.Output.Abort()
		return err
	}
	c.host.pins.finish(pinKey{attempt: c.Spec.Attempt})
	return c.Output.Finish()
}

// reportProgress reports only while the task is alive, so that silence means that it is stuck.
func (c *Context) reportProgress() (stop func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(reportInterval)
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			if c.alive.Swap(false) && c.host.Report != nil {
				c.mu.Lock()
				progress := c.progress
				c.mu.Unlock()
				c.host.Report(Report{Progress: &progress})
			}
		}
	}()
	return func() { close(done); <-stopped }
}

func (h *Host) connect(ctx context.Context, spec *Spec) (*hdfs.Client, error) {
	if spec.Token == "" {
		if h.HDFS == nil {
			return nil, errors.New("the task runs without a cluster, so it cannot use HDFS")
		}
		return h.HDFS.WithContext(ctx), nil
	}
	if key := [2]string{spec.Job, spec.Token}; key != h.clientFor {
		h.Close()
		cluster, err := locate.Find(ctx, locate.Options{Cluster: spec.Cluster, Token: spec.Token})
		if err != nil {
			return nil, err
		}
		cluster.Settings = spec.Settings // only now, so that they cannot choose the address
		h.client, h.clientFor = hdfs.NewClient(cluster), key
	}
	return h.client.WithContext(ctx), nil
}

// Close ends the host's connections. A later task opens new ones.
func (h *Host) Close() {
	if h.client != nil {
		_ = h.client.Close() // its files are all closed
	}
	if h.client, h.clientFor = nil, [2]string{}; h.fetcher != nil {
		h.fetcher.Close()
	}
}
