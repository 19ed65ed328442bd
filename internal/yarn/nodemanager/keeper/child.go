package keeper

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// A keeper takes over here, not in main, so that any executable that holds a node can be one, a user's test included.
func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		platform.NameProcess(processName)
		keep()
		os.Exit(0)
	}
}

func keep() {
	orders, reports := rpc.NewDecoder(os.Stdin), rpc.NewEncoder(os.Stdout)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a dead node must not end this process before its tree
	var program Program
	if orders.Decode(&program) != nil {
		return
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	leader, err := program.start()
	if err != nil {
		_ = reports.Encode(report{Error: err.Error()})
		return
	}
	_ = reports.Encode(report{}) // if the node has gone, so have its orders
	signals := make(chan syscall.Signal)
	go func() {
		for next := syscall.Signal(0); orders.Decode(&next) == nil; {
			signals <- next
		}
		stop <- syscall.SIGTERM
	}()
	_ = reports.Encode(report{Status: watch(leader, program.Grace, signals, stop)})
}

func (p Program) start() (pid int, err error) {
	if err := platform.AdoptOrphans(); err != nil {
		return 0, err
	}
	var cgroup *os.File
	if p.Cgroup != "" {
		if cgroup, err = os.Open(p.Cgroup); err != nil {
			return 0, err
		}
		defer cgroup.Close()
	}
	cmd := &exec.Cmd{Path: p.Args[0], Args: p.Args, Env: p.Env, Dir: p.Dir}
	if err := platform.StartInCgroup(cmd, p.Account, cgroup); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap sends the leader's status if it leaves others behind. It sends it on gone once there are no children.
func reap(leader int, bereft, gone chan<- int) {
	result := killed
	for block := true; ; {
		pid, status, err := platform.WaitForChild(block)
		switch {
		case err != nil:
			gone <- result
			return
		case pid == leader:
			result, block = status, false
		case pid == 0:
			bereft <- result
			block = true
		}
	}
}

func watch(leader int, grace time.Duration, signals <-chan syscall.Signal, stop <-chan os.Signal) (status int) {
	bereft, gone := make(chan int, 1), make(chan int, 1)
	go reap(leader, bereft, gone)
	var kill, giveUp <-chan time.Time
	status = killed
	for {
		select {
		case status = <-gone:
			if !platform.AdoptsOrphans {
				platform.Signal(-leader, syscall.SIGKILL)
			}
			return status
		case <-giveUp:
			return status
		case status = <-bereft:
			if kill == nil {
				kill = time.After(0)
			}
		case <-stop:
			if kill == nil {
				signalTree(syscall.SIGTERM)
				kill = time.After(grace)
			}
		case next := <-signals:
			if next == syscall.SIGKILL {
				kill = time.After(0)
			} else {
				platform.Signal(-leader, next)
			}
		case <-kill:
			signalTree(syscall.SIGKILL)
			if kill = time.After(killEvery); giveUp == nil {
				giveUp = time.After(patience)
			}
		}
	}
}

// signalTree signals whole groups, so a process that forks meanwhile does not escape. None of them reaches outside the tree's sessions.
func signalTree(signal syscall.Signal) {
	table, _ := platform.ListProcesses()
	done := map[int]bool{0: true, 1: true, os.Getpid(): true}
	for _, p := range table.Below(os.Getpid()) {
		if !done[p.Group] {
			done[p.Group] = true
			platform.Signal(-p.Group, signal)
		}
	}
}
