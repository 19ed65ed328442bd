package fsshell

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// redrawEvery is also how long a copy runs before a bar shows at all.
const redrawEvery = 200 * time.Millisecond

// progress draws a copy's bar on a terminal. Anywhere else it is nil, and does nothing.
type progress struct {
	done, total atomic.Int64

	mu      sync.Mutex
	sized   bool
	drawn   bool
	bar     *progressbar.ProgressBar
	timer   *time.Timer
	stopped bool
}

// startProgress shows a spinner instead if the size cannot be known.
func startProgress(out io.Writer, label string, sized bool) *progress {
	if !platform.IsTerminal(out) {
		return nil
	}
	total := int64(-1)
	if sized {
		total = 1
	}
	p := &progress{sized: sized, bar: progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(out), progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(20),
		progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetSpinnerChangeInterval(0))}
	p.bar.StartWithoutRender()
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
	done := p.done.Load()
	if total := max(p.total.Load(), done) + 1; p.sized && total != p.bar.GetMax64() { // a full bar would finish for good
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(done)
	p.drawn = true
	p.timer.Reset(redrawEvery)
}

// pause clears the bar while something else is printed.
func (p *progress) pause(show func()) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.drawn && !p.stopped {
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
