package platform

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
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
