package nodetest

import (
	"io"
	"strings"
	"sync"
)

// sharedLog holds the nodes' log lines in the order they were written.
type sharedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *sharedLog) labelled(label string) io.Writer { return labelledWriter{l, label} }

func (l *sharedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

type labelledWriter struct {
	log   *sharedLog
	label string
}

func (w labelledWriter) Write(line []byte) (int, error) {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	w.log.text.WriteString(w.label)
	return w.log.text.Write(line)
}
