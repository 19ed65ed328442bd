// Package daemon starts a node in another process and learns how its start went.
//
// The child gets a pipe as descriptor 3, writes one report to it, and closes it.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// ErrLocked means that another process runs a node in the data directory.
var ErrLocked = errors.New("the data directory is in use")

// reportVariable tells a child that descriptor 3 is its parent's pipe.
const reportVariable = "HYRAX_REPORT_START"

type report struct {
	Ready  string `json:",omitempty"`
	Failed string `json:",omitempty"`
	Locked bool   `json:",omitempty"`
}

type startError struct{ report }

func (e startError) Error() string        { return e.Failed }
func (e startError) Is(target error) bool { return e.Locked && target == ErrLocked }

// Start runs cmd so that it outlives this process, and returns the child's ready text or its error.
func Start(ctx context.Context, cmd *exec.Cmd) (ready string, err error) {
	pending, err := Begin(cmd, platform.StartDetached)
	if err != nil {
		return "", err
	}
	go func() { _ = cmd.Wait() }() // the report has the outcome
	return pending.Wait(ctx)
}

// Pending is a child that has not reported yet.
type Pending struct {
	process *os.Process
	pipe    *os.File
}

// Begin starts cmd with start. The caller must wait for both the report and the command.
func Begin(cmd *exec.Cmd, start func(*exec.Cmd) error) (*Pending, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd.ExtraFiles, cmd.Env = []*os.File{writer}, append(cmd.Environ(), reportVariable+"=1")
	if err := start(cmd); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	return &Pending{process: cmd.Process, pipe: reader}, nil
}

// Wait returns the child's ready text or its error. If ctx ends first, the child is asked to stop.
func (p *Pending) Wait(ctx context.Context) (ready string, err error) {
	defer p.pipe.Close()
	defer context.AfterFunc(ctx, func() {
		_ = p.process.Signal(os.Interrupt)
		_ = p.pipe.Close()
	})()
	var r report
	switch err := json.NewDecoder(p.pipe).Decode(&r); {
	case err != nil && ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil:
		return "", fmt.Errorf("the node (process %d) ended while starting: see the log in its data directory", p.process.Pid)
	case r.Failed != "":
		return "", startError{r}
	}
	return r.Ready, nil
}

// Parent is the child's end.
type Parent struct{ pipe *os.File }

// FindParent returns nil if this process was not started by this package.
func FindParent() *Parent {
	if os.Getenv(reportVariable) == "" {
		return nil
	}
	_ = os.Unsetenv(reportVariable) // this process's own children have no such pipe
	platform.CloseOnExec(3)
	return &Parent{pipe: os.NewFile(3, "report")}
}

// Ready says that the node serves. Only the first report counts.
func (p *Parent) Ready(text string) { p.send(report{Ready: text}) }

// Failed says why the node did not start.
func (p *Parent) Failed(err error) {
	p.send(report{Failed: err.Error(), Locked: errors.Is(err, ErrLocked)})
}

// send drops errors: a parent that has gone needs no report.
func (p *Parent) send(r report) {
	_ = json.NewEncoder(p.pipe).Encode(r)
	_ = p.pipe.Close()
}
