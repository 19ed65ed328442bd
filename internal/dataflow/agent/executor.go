package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/wire"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
)

// helloLimit is how long a program may take to become an executor.
const helloLimit = time.Minute

// A command says how to start an executor.
type command struct {
	path, mode, dir string
	account         launch.Account
}

// An executor is a child process that runs one task at a time. It is never trusted.
type executor struct {
	process *exec.Cmd
	orders  *os.File
	pipe    *os.File // its reports
	reports chan *task.Report
	failure error // why reports was closed
	died    atomic.Bool
	greeted bool
	printed task.Tail

	// The pool's:
	expiry *time.Timer
	job    string
	pins   map[pin]bool
}

func (c command) start() (*executor, error) {
	theirOrders, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirOrders.Close()
	reports, theirReports, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	defer theirReports.Close()
	e := &executor{orders: orders, pipe: reports, reports: make(chan *task.Report)}
	// A program that was just written is busy while a concurrent fork still holds it open.
	for delay := time.Millisecond; ; delay *= 2 {
		e.process = &exec.Cmd{
			Path: c.path, Args: []string{"hyrax-executor", c.mode}, Dir: c.dir,
			Env:    append(c.account.Environment(c.dir), task.ModeVariable+"="+c.mode),
			Stdout: &e.printed, Stderr: &e.printed, ExtraFiles: []*os.File{theirOrders, theirReports}, WaitDelay: time.Second,
		}
		if err = c.account.Start(e.process); !errors.Is(err, syscall.ETXTBSY) || delay > time.Second {
			break
		}
		time.Sleep(delay)
	}
	if errors.Is(err, syscall.ENOEXEC) {
		err = fmt.Errorf("%w: build the program for %s/%s", err, runtime.GOOS, runtime.GOARCH)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start its process: %w", err), orders.Close(), reports.Close())
	}
	go e.listen()
	return e, nil
}

func (e *executor) listen() {
	defer close(e.reports)
	defer e.died.Store(true)
	for in := bufio.NewReader(e.pipe); ; {
		var report *task.Report
		if report, e.failure = wire.Read[task.Report](in, task.MaxReport); e.failure != nil {
			return
		}
		e.reports <- report
	}
}

// run returns when the task has ended. After a failure the process is gone.
func (e *executor) run(ctx context.Context, a *attempt) *task.Outcome {
	e.printed.Reset()
	e.send(task.Order{Run: a.spec})
	outcome, err := e.follow(ctx, a)
	if err == nil && outcome.Err == "" {
		return outcome
	}
	e.kill()
	if errors.Is(err, io.EOF) {
		if err = fmt.Errorf("its process ended (%s)", e.process.ProcessState); !e.greeted {
			err = fmt.Errorf("%w before it took a task; a job's main must start with mapreduce.Main or mapreduce.Init", err)
		}
	}
	if err != nil {
		outcome = &task.Outcome{Err: err.Error()}
	}
	outcome.Err += e.printed.Quote("its process printed")
	return outcome
}

// send does not wait for the process to read. If it fails, so does listen.
func (e *executor) send(order task.Order) {
	go func() { _ = wire.Write(e.orders, order) }()
}

func (e *executor) follow(ctx context.Context, a *attempt) (*task.Outcome, error) {
	timeout := a.spec.Timeout
	silence := time.NewTimer(helloLimit)
	defer silence.Stop()
	for {
		if e.greeted {
			if silence.Stop(); timeout > 0 {
				silence.Reset(timeout)
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-a.mayCommit:
			e.send(task.Order{Commit: true})
		case <-silence.C:
			if !e.greeted {
				return nil, errors.New("its process took no task; a job's main must start with mapreduce.Main or mapreduce.Init")
			}
			return nil, fmt.Errorf("it made no progress for %v; if it is only slow, raise mapreduce.task.timeout", timeout)
		case report, open := <-e.reports:
			switch {
			case !open:
				return nil, e.failure
			case !e.greeted && report.Version != task.Version:
				return nil, fmt.Errorf("its program speaks version %d of the task protocol, and this node version %d: "+
					"rebuild it with the cluster's release of Hyrax", report.Version, task.Version)
			case report.Outcome != nil:
				return report.Outcome, nil
			}
			e.greeted = true
			a.onReport(report)
		}
	}
}

// kill ends the process and all that it started. The process is reaped only afterwards, so its
// id cannot have passed to another.
func (e *executor) kill() {
	_ = errors.Join(launch.Kill(e.process), e.orders.Close(), e.pipe.Close(), e.process.Wait())
	for range e.reports { //nolint:revive // this lets listen end
	}
}
