//go:build unix

package platform

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
)

// CanRunNode says whether this system can run a node, and not only the tools.
const CanRunNode = true

// StartDetached starts cmd in a session of its own, so that it outlives this process and its terminal.
func StartDetached(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

// StartChild starts cmd as the leader of a new session and process group, under account if that
// is not nil. It cannot reach this process's terminal, and on Linux it dies when this process does.
func StartChild(cmd *exec.Cmd, account *Account) error { return StartInCgroup(cmd, account, nil) }

// StartInCgroup is StartChild for a process that begins in the cgroup whose directory is given, unless that is nil.
func StartInCgroup(cmd *exec.Cmd, account *Account, cgroup *os.File) error {
	return start(cmd, account, cgroup, syscall.SIGKILL)
}

// StartWorker is StartChild for a program that calls EndGroupOnTerm, so that its own children die too.
func StartWorker(cmd *exec.Cmd, account *Account) error {
	return start(cmd, account, nil, syscall.SIGTERM)
}

// EndGroupOnTerm makes SIGTERM call EndOwnGroup.
func EndGroupOnTerm() {
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		EndOwnGroup()
	}()
}

// EndOwnGroup kills this process, and all in its group if it leads one.
func EndOwnGroup() {
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) // fails if there is no such group
	os.Exit(1)
}

func start(cmd *exec.Cmd, account *Account, cgroup *os.File, onParentDeath syscall.Signal) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	signalOnParentDeath(cmd.SysProcAttr, onParentDeath)
	if cgroup != nil {
		startInCgroup(cmd.SysProcAttr, cgroup)
	}
	if account != nil {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: account.UID, Gid: account.GID, Groups: account.Groups}
	}
	started := make(chan error)
	lastingThread() <- func() { started <- cmd.Start() }
	return <-started
}

// lastingThread runs functions on a thread that never exits: the kernel sends the
// parent-death signal when the forking thread ends, not the process.
var lastingThread = sync.OnceValue(func() chan<- func() {
	work := make(chan func())
	go func() {
		runtime.LockOSThread()
		for run := range work {
			run()
		}
	}()
	return work
})

// KillGroup kills every process in the group that StartChild made for leader.
func KillGroup(leader *os.Process) error {
	if err := syscall.Kill(-leader.Pid, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// Signal sends a signal to a process, or to a group if pid is negative. One that has ended is passed over.
func Signal(pid int, signal syscall.Signal) { _ = syscall.Kill(pid, signal) }

// WaitForChild reaps any one child, and gives its exit status as a shell does. It fails if there are no children.
// Unless block is set, it returns a pid of 0 if none has ended.
func WaitForChild(block bool) (pid, status int, err error) {
	options := syscall.WNOHANG
	if block {
		options = 0
	}
	var outcome syscall.WaitStatus
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		pid, err = syscall.Wait4(-1, &outcome, options, nil)
	}
	if outcome.Signaled() {
		return pid, 128 + int(outcome.Signal()), err
	}
	return pid, outcome.ExitStatus(), err
}

// ReplaceProcess runs a program in place of this one. It returns only if that fails.
func ReplaceProcess(path string, args, environment []string) error {
	return syscall.Exec(path, args, environment)
}

// CloseOnExec keeps an inherited descriptor from this process's children.
func CloseOnExec(fd int) { syscall.CloseOnExec(fd) }
