// Package keeper runs a program so that none of its descendants outlives it.
//
// Each program has a keeper: a child of the node, running this executable, that adopts the program's orphans. So
// its tree is exactly the keeper's descendants, whatever sessions they make. The keeper ends the tree when the
// program ends, or when its pipe from the node closes, as it does if the node is killed.
//
// A keeper can itself be killed. For that, every program carries a mark in its environment, by which Sweep finds it.
package keeper

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	processName  = "hyrax-keeper"
	markVariable = "HYRAX_TREE"
	// patience is how long a process may withstand SIGKILL, as on a dead disk, before it is left behind.
	patience  = 30 * time.Second
	killEvery = 10 * time.Millisecond
	killed    = 128 + int(syscall.SIGKILL)
)

// Program is what a keeper runs. Its standard streams are /dev/null.
type Program struct {
	Args, Env []string
	Dir       string
	Account   *platform.Account
	Cgroup    string        // a directory, or ""
	Mark      string        // no other program's mark may begin with it
	Grace     time.Duration // between SIGTERM and SIGKILL
}

// A report goes to the node twice: when the program has started, and when its tree is gone.
type report struct {
	Error  string
	Status int
}

// Tree is a keeper, and then a program with its descendants.
type Tree struct {
	process *exec.Cmd
	orders  io.WriteCloser
	reports interface{ Decode(any) error }
	mark    string
}

// Pool keeps a keeper ready once it has been used, so that a start does not wait for this executable to load.
type Pool struct {
	mu     sync.Mutex
	spare  *Tree
	closed bool
}

func spawn() (*Tree, error) {
	self, err := platform.Executable()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: self, Args: []string{processName}, Dir: "/", Env: []string{"GOMAXPROCS=1"}}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	return &Tree{process: cmd, orders: orders, reports: rpc.NewDecoder(reports)}, platform.StartDetached(cmd)
}

// Start returns once the program runs. The caller must then call Wait.
func (p *Pool) Start(program Program) (*Tree, error) {
	program.Env = append(slices.Clip(program.Env), markVariable+"="+program.Mark)
	p.mu.Lock()
	t := p.spare
	p.spare = nil
	p.mu.Unlock()
	defer func() { go p.refill() }()
	if t != nil && rpc.NewEncoder(t.orders).Encode(program) != nil { // someone killed the spare
		t.discard()
		t = nil
	}
	if t == nil {
		var err error
		if t, err = spawn(); err != nil {
			return nil, fmt.Errorf("start a keeper: %w", err)
		}
		_ = rpc.NewEncoder(t.orders).Encode(program) // a failure shows in the report
	}
	t.mark = program.Mark
	var started report
	if err := t.reports.Decode(&started); err == nil && started.Error != "" {
		t.discard()
		return nil, errors.New(started.Error)
	}
	return t, nil // if the keeper has died, Wait cleans up
}

func (p *Pool) refill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spare == nil && !p.closed {
		if t, err := spawn(); err == nil { // otherwise the next Start says why
			p.spare = t
		}
	}
}

// Close ends the spare keeper.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.spare != nil {
		p.spare.discard()
		p.spare = nil
	}
}

func (t *Tree) discard() {
	t.Stop()
	_ = t.process.Wait() // its reports have said all
}

// Signal sends a signal to the program's process group. SIGKILL goes to the whole tree.
func (t *Tree) Signal(signal syscall.Signal) {
	_ = rpc.NewEncoder(t.orders).Encode(signal) // it fails once the tree is gone
}

// Stop sends SIGTERM to the tree, and SIGKILL after the grace.
func (t *Tree) Stop() { _ = t.orders.Close() }

// Wait returns the program's exit status, as a shell gives it, once the tree is gone.
func (t *Tree) Wait() int {
	var ended report
	if t.reports.Decode(&ended) != nil {
		Sweep(t.mark)
		ended.Status = killed
	}
	t.discard()
	return ended.Status
}

// Processes picks the tree out of a table.
func (t *Tree) Processes(table platform.Processes) platform.Processes {
	return table.Below(t.process.Process.Pid)
}

// Sweep kills the processes whose marks begin with prefix, and their descendants. Only Linux shows the marks.
func Sweep(prefix string) {
	marked := func(variable string) bool { return strings.HasPrefix(variable, markVariable+"="+prefix) }
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(killEvery) {
		table, _ := platform.ListProcesses()
		var pids []int
		for _, p := range table {
			if p.PID != os.Getpid() && slices.ContainsFunc(p.Environment(), marked) {
				pids = append(pids, p.PID)
			}
		}
		if len(pids) == 0 {
			return
		}
		for _, p := range table.Below(pids...) {
			pids = append(pids, p.PID)
		}
		for _, pid := range pids {
			platform.Signal(pid, syscall.SIGKILL)
		}
	}
}
