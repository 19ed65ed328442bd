package task

import (
	"strings"
	"sync"
)

const tailSize = 8 << 10

// A Tail keeps the end of what a program printed, to show if it fails. It is safe for concurrent use.
type Tail struct {
	mu  sync.Mutex
	end []byte
}

// Write implements io.Writer.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.end = append(t.end, p[max(0, len(p)-tailSize):]...); len(t.end) > 2*tailSize {
		t.end = t.end[:copy(t.end, t.end[len(t.end)-tailSize:])]
	}
	return len(p), nil
}

// Reset forgets what was written.
func (t *Tail) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end = t.end[:0]
}

// Quote returns the text under a heading, to be appended to an error, or "" if there is none.
func (t *Tail) Quote(heading string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimRight(string(t.end[max(0, len(t.end)-tailSize):]), "\n")
	if text == "" {
		return ""
	}
	return "\n" + heading + ":\n  " + strings.ReplaceAll(text, "\n", "\n  ")
}
