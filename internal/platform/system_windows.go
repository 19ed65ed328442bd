package platform

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// CanRunNode says whether this system can run a node, and not only the tools.
const CanRunNode = false

var errNoNode = errors.New("a node needs Linux or macOS: point the tools at a cluster with --cluster HOST")

// Memory returns 0, for unknown.
func Memory() int64 { return 0 }

// StartDetached is not available on Windows.
func StartDetached(*exec.Cmd) error { return errNoNode }

// StartChild is not available on Windows.
func StartChild(*exec.Cmd, *Account) error { return errNoNode }

// StartWorker is not available on Windows.
func StartWorker(*exec.Cmd, *Account) error { return errNoNode }

// StartInCgroup is not available on Windows.
func StartInCgroup(*exec.Cmd, *Account, *os.File) error { return errNoNode }

// Signal does nothing.
func Signal(int, syscall.Signal) {}

// WaitForChild is not available on Windows.
func WaitForChild(bool) (pid, status int, err error) { return 0, 0, errNoNode }

// ReplaceProcess runs a program, and ends this process with its exit status. It returns only if that fails.
func ReplaceProcess(path string, args, environment []string) error {
	cmd := &exec.Cmd{Path: path, Args: args, Env: environment, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	err := cmd.Run()
	if cmd.ProcessState != nil {
		os.Exit(cmd.ProcessState.ExitCode())
	}
	return err
}

// DiskSize is not available on Windows.
func DiskSize(*os.File) (int64, bool) { return 0, false }

// EndGroupOnTerm does nothing.
func EndGroupOnTerm() {}

// EndOwnGroup ends this process.
func EndOwnGroup() { os.Exit(1) }

// KillGroup is not available on Windows.
func KillGroup(*os.Process) error { return errNoNode }

// FreeSpace is not available on Windows.
func FreeSpace(*os.File) (int64, bool) { return 0, false }

// FileOwner is not available on Windows.
func FileOwner(fs.FileInfo) (uint32, bool) { return 0, false }

func unixPeer(uintptr) (uint32, error) { return 0, ErrNotLocal }

// CloseOnExec does nothing: Windows passes only the handles that it is given.
func CloseOnExec(int) {}

// MaxOpenFiles returns 0, for unknown.
func MaxOpenFiles() int { return 0 }
