package task

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task/memory"
	"github.com/hyrax-data/hyrax/internal/task/wire"
)

const (
	ordersFD, reportsFD = 3, 4
	// outsideHeap is what the program's code and the kernel's rounding take of a task's memory.
	outsideHeap = 30 << 20
	// gcPercent makes the heap at least 16 MB, which input buffers cycle through cheaply.
	gcPercent = 400
	shrinkAt  = time.Second // of idleness
)

// A Catalog returns the operator with a name, or nil.
type Catalog func(name string) Operator

// Mode returns the mode in which this process was started as an executor, or "".
func Mode() string { return os.Getenv(ModeVariable) }

// Serve makes this process an executor. When the node lets it go, or dies, it ends with all that its tasks started.
func Serve(catalog Catalog) {
	platform.EndGroupOnTerm()
	forUser := Mode() != ModeBuiltin
	_ = os.Unsetenv(ModeVariable) // a task's own children are not executors
	platform.CloseOnExec(ordersFD)
	platform.CloseOnExec(reportsFD)
	platform.NameProcess("hyrax-executor")
	debug.SetGCPercent(gcPercent)
	e := &executor{catalog: catalog, forUser: forUser, reports: os.NewFile(reportsFD, "reports")}
	if err := e.serve(bufio.NewReader(os.NewFile(ordersFD, "orders"))); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "executor:", err)
	}
	platform.EndOwnGroup()
}

type executor struct {
	catalog Catalog
	forUser bool // it runs a user's own code
	host    Host
	stage   [3]string // of the last task
	sending sync.Mutex
	reports io.Writer
}

func (e *executor) serve(orders io.Reader) error {
	e.host.Report, e.host.Spare = e.report, new(memory.Spare)
	e.host.AwaitCommit = func() error {
		e.report(Report{AsksToCommit: true})
		order, err := wire.Read[Order](orders, rpc.MaxMessage)
		if err == nil && !order.Commit {
			return errors.New("the node did not let the task commit")
		}
		return err
	}
	e.report(Report{Version: Version})
	idle := time.AfterFunc(shrinkAt, func() {
		e.host.Spare.Drop()
		debug.FreeOSMemory()
	})
	for {
		order, err := wire.Read[Order](orders, rpc.MaxMessage)
		if err != nil {
			return err
		}
		idle.Stop()
		if order.Unpin {
			e.host.pins.drop()
		}
		if order.Run != nil {
			e.report(Report{Outcome: e.run(order.Run)})
		}
		idle.Reset(shrinkAt)
	}
}

func (e *executor) run(spec *Spec) *Outcome {
	operator := e.catalog(spec.Operator)
	if spec.Operator == Relay {
		operator = relay
	}
	if operator == nil {
		return &Outcome{Err: fmt.Sprintf("this executor has no operator %q", spec.Operator)}
	}
	if stage := [3]string{spec.Job, spec.Operator, string(spec.Config)}; stage != e.stage {
		e.stage = stage
		e.host.Spare.Drop()
	}
	e.host.OnMapped = func(mapped int) { debug.SetMemoryLimit(int64(spec.MemoryMB)<<20 - outsideHeap - int64(mapped)) }
	e.host.OnMapped(0)
	return e.host.Run(context.Background(), spec, func(c *Context) error {
		if e.forUser {
			if err := exportCluster(c); err != nil {
				return err
			}
		}
		return operator(c)
	})
}

func (e *executor) report(report Report) {
	e.sending.Lock()
	err := wire.Write(e.reports, report)
	e.sending.Unlock()
	if err != nil {
		platform.EndOwnGroup() // the node is gone, and nobody wants the task any more
	}
}
