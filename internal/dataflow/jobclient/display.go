package jobclient

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// patience is how long a job may have no running task before the display says why.
const patience = 2 * time.Second

// A Display shows a job's progress: as a bar on a terminal, and else as Hadoop's lines.
type Display struct {
	log     io.Writer
	width   int // of the terminal, or 0
	started time.Time

	mu           sync.Mutex
	announced    bool
	drawn, muted bool
	line, notice string
	active       time.Time // when a task was last running
	retries      int
}

// NewDisplay returns a display on log, which may be nil.
func NewDisplay(log io.Writer) *Display {
	d := &Display{log: log, started: time.Now(), active: time.Now()}
	if file, ok := log.(*os.File); ok && platform.IsTerminal(file) {
		if d.width, _, _ = term.GetSize(int(file.Fd())); d.width <= 0 {
			d.width = 80
		}
	}
	if log == nil {
		d.log = io.Discard
	}
	return d
}

// Show is a Submission's Progress.
func (d *Display) Show(status *Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.announced {
		d.announced = true
		if d.width == 0 {
			d.println("Running job: " + status.Job)
		}
	}
	if status.Retries > d.retries && status.Err == "" {
		d.retries = status.Retries
		d.println("Retrying after " + status.Retried)
	}
	if status.Waiting == "" {
		d.active = time.Now()
	} else if time.Since(d.active) > patience && status.Waiting != d.notice {
		d.notice = status.Waiting
		d.println("Waiting for " + status.Waiting)
	}
	line, fraction := summarize(status)
	switch {
	case d.width == 0 && line != d.line:
		d.println(line)
	case d.width > 0 && !d.muted && !status.Ended:
		const cells = 24
		full := int(fraction * cells)
		bar := []rune("[" + strings.Repeat("=", full) + strings.Repeat(" ", cells-full) + "]" + line + "  " + Printable(status.Message))
		fmt.Fprint(d.log, "\r", string(bar[:min(len(bar), d.width-1)]), "\x1b[K")
		d.drawn = true
	}
	d.line = line
}

func summarize(status *Status) (line string, fraction float64) {
	for _, stage := range status.Stages {
		line += fmt.Sprintf(" %s %d%%", stage.Name, int(100*stage.Fraction))
		fraction += stage.Fraction / float64(len(status.Stages))
	}
	if len(status.Stages) == 1 && status.Stages[0].Name == "map" {
		line += " reduce 0%" // scripts that follow Hadoop's output expect both
	}
	return line, min(max(fraction, 0), 1)
}

// Printable keeps text that a job chose from steering the terminal, or taking more than a line.
func Printable(s string) string {
	return strings.Map(func(r rune) rune { return max(r, ' ') }, s)
}

func (d *Display) println(line string) {
	d.clear()
	fmt.Fprintln(d.log, line)
}

func (d *Display) clear() {
	if d.drawn {
		fmt.Fprint(d.log, "\r\x1b[K")
		d.drawn = false
	}
}

// Clear removes the bar for good.
func (d *Display) Clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.clear()
	d.muted = true
}

// Beside returns out, such that writing to it first removes the bar if they share a terminal.
func (d *Display) Beside(out io.Writer) io.Writer {
	if !platform.IsTerminal(out) {
		return out
	}
	return clearing{d, out}
}

type clearing struct {
	display *Display
	out     io.Writer
}

func (c clearing) Write(p []byte) (int, error) {
	c.display.Clear()
	return c.out.Write(p)
}

// Finish shows the counters of a job that has succeeded.
func (d *Display) Finish(status *Status) {
	d.Clear()
	var text strings.Builder
	fmt.Fprintf(&text, "Job %s completed successfully in %v\nCounters: %d\n", status.Job, time.Since(d.started).Round(time.Millisecond), len(status.Counters))
	for i, counter := range status.Counters {
		if i == 0 || counter.Group != status.Counters[i-1].Group {
			fmt.Fprintf(&text, "\t%s\n", Printable(counter.Group))
		}
		fmt.Fprintf(&text, "\t\t%s=%d\n", Printable(counter.Name), counter.Value)
	}
	fmt.Fprint(d.log, text.String())
}
