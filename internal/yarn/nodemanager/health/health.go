// Package health decides whether a node is fit for new containers, from its disks and the administrator's scripts.
package health

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const maxOutput = 4 << 10

// A Check looks for one kind of problem, and returns "" if there is none.
type Check struct {
	Every time.Duration
	Run   func(context.Context) string
}

// Watch runs the checks until ctx ends, and reports all their problems whenever those change.
func Watch(ctx context.Context, checks []Check, report func(problem string)) {
	var mu sync.Mutex
	var all sync.WaitGroup
	problems := make([]string, len(checks))
	for i, check := range checks {
		all.Go(func() {
			for again := true; again; again = wait.Sleep(ctx, check.Every) {
				problem := check.Run(ctx)
				mu.Lock()
				if problem != problems[i] && ctx.Err() == nil {
					problems[i] = problem
					report(strings.Join(slices.DeleteFunc(slices.Clone(problems), func(p string) bool { return p == "" }), "; "))
				}
				mu.Unlock()
			}
		})
	}
	all.Wait()
}

// Disk wants a directory that takes a new file, on a disk with room.
type Disk struct {
	Dir        string
	MinFree    int64
	MaxPercent float64
}

// Run words a problem without the figures of the moment, so that it is reported once.
func (d Disk) Run(context.Context) string {
	file, err := os.CreateTemp(d.Dir, "probe-")
	if err == nil {
		defer func() { _ = errors.Join(file.Close(), os.Remove(file.Name())) }()
		_, err = file.Write([]byte{0})
	}
	if err != nil {
		return fmt.Sprintf("%s cannot be written: %v", d.Dir, errors.Unwrap(err))
	}
	free, known := platform.FreeSpace(file)
	size, _ := platform.DiskSize(file)
	switch {
	case known && free < d.MinFree:
		return fmt.Sprintf("%s has less than %s free: make room on that disk", d.Dir, java.FormatSize(d.MinFree, "B", 1))
	case known && float64(size-free)*100 > d.MaxPercent*float64(size):
		return fmt.Sprintf("%s is more than %v%% full: make room on that disk", d.Dir, d.MaxPercent)
	}
	return ""
}

// Script is an administrator's program. It finds a problem by printing a line that begins with ERROR.
// As in Hadoop, one that exits with a failure has found none, so that a broken script cannot take every node out.
type Script struct {
	Args    []string
	Timeout time.Duration
}

// Run runs the script under the node's own account.
func (s Script) Run(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var output errorLines
	cmd := exec.CommandContext(ctx, s.Args[0], s.Args[1:]...)
	cmd.Stdout, cmd.WaitDelay = &output, time.Second
	cmd.Cancel = func() error { return platform.KillGroup(cmd.Process) }
	if err := platform.StartChild(cmd, nil); err != nil {
		return fmt.Sprintf("the health script cannot be run: %v", err)
	}
	_ = cmd.Wait() // its state says enough
	if ctx.Err() != nil {
		return fmt.Sprintf("the health script %s took more than %v", s.Args[0], s.Timeout)
	}
	if _, _ = output.Write([]byte{'\n'}); !cmd.ProcessState.Success() {
		return ""
	}
	return strings.Join(output.found, "; ")
}

// errorLines keeps the first lines that begin with ERROR.
type errorLines struct {
	line  []byte
	found []string
}

func (e *errorLines) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		e.line = append(e.line, piece[:min(len(piece), maxOutput-len(e.line))]...)
		if piece[len(piece)-1] == '\n' {
			if bytes.HasPrefix(e.line, []byte("ERROR")) && len(e.found) < 10 {
				e.found = append(e.found, strings.ToValidUTF8(string(bytes.TrimSpace(e.line)), "?"))
			}
			e.line = e.line[:0]
		}
	}
	return len(p), nil
}
