package fsshell

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
)

// redrawEvery is also how long a copy runs before a bar shows at all.
const redrawEvery = 200 * time.Millisecond

// progress draws a copy's bar on a terminal. Anywhere else it is nil, and does nothing.
type progress struct {
	done, total atomic.Int64

	mu      sync.Mutex
	out     io.Writer
	label   string
	bar     *progressbar.ProgressBar
	timer   *time.Timer
	stopped bool
}

func startProgress(out io.Writer, label string) *progress {
	if !tool.IsTerminal(out) {
		return nil
	}
	p := &progress{out: out, label: label}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(redrawEvery, p.draw)
	return p
}

// expect adds to the total, which grows as the sources are walked.
func (p *progress) expect(n int64) {
	if p != nil {
		p.total.Add(n)
	}
}

func (p *progress) advance(n int64) {
	if p != nil {
		p.done.Add(n)
	}
}

// A bar that cannot be drawn is no reason to fail a copy, so its errors are dropped.
func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return
	}
	done, total := p.done.Load(), p.total.Load()
	if total == 0 && p.bar == nil { // standard input: a spinner
		total = -1
	} else {
		total = max(total, done+1) // a full bar would finish for good
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionSetSpinnerChangeInterval(0))
	} else if p.total.Load() > 0 {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(done)
	p.timer.Reset(redrawEvery)
}

// pause clears the bar while something else is printed.
func (p *progress) pause(show func()) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.bar != nil && !p.stopped {
			_ = p.bar.Clear()
		}
	}
	show()
}

func (p *progress) stop() {
	if p != nil {
		p.pause(func() {
			p.stopped = true
			p.timer.Stop()
		})
	}
}
