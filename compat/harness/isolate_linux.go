package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
)

const isolatedVariable = "HARNESS_ISOLATED"

// Isolate moves the program into a network namespace that has only loopback, so that servers
// can take their usual ports and nothing leaves the machine. Call it first in main or TestMain.
//
// The first process builds hyrax, runs prepare, which may use the network, starts the
// program again in the namespace, and exits with its status. Only the second one returns.
func Isolate(prepare func() error) {
	var err error
	if os.Getenv(isolatedVariable) == "" {
		if err = runIsolated(prepare); err == nil {
			os.Exit(0)
		}
	} else if _, err = Output(exec.Command("ip", "link", "set", "lo", "up")); err == nil {
		return
	}
	if exit, ok := err.(*exec.ExitError); ok && exit.ExitCode() > 0 { //nolint:errorlint // only the program's own exit is unwrapped
		os.Exit(exit.ExitCode())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func runIsolated(prepare func() error) error {
	if Binary() == "" {
		dir, err := os.MkdirTemp("", "hyrax-binary-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		binary := filepath.Join(dir, "hyrax")
		if err := errors.Join(os.Chmod(dir, 0o755), Build("cmd/hyrax", binary), os.Setenv(binaryVariable, binary)); err != nil {
			return err
		}
	}
	if err := prepare(); err != nil {
		return err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.Env = os.Stdout, os.Stderr, append(os.Environ(), isolatedVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the child gets Ctrl-C too; outlive it to clean up
	runtime.LockOSThread()                               // the child dies with this thread
	return cmd.Run()
}
