// Package topology asks Hadoop's topology script which rack a host is in.
package topology

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	runLimit = 5 * time.Second
	// An answer is asked for again after a while, so that an edited script takes effect.
	answerLife, failureLife = 10 * time.Minute, time.Minute
	maxAnswers              = 1 << 16
	maxRuns                 = 4
	maxOutput               = 4096
	maxRack                 = 255
)

// A Script is safe for concurrent use.
type Script struct {
	path    string
	limit   time.Duration
	running singleflight.Group
	slots   chan struct{}

	mu      sync.Mutex
	answers map[string]answer
}

type answer struct {
	rack    string
	expires time.Time
}

// New takes the script's path, which may be empty.
func New(script string) *Script {
	return &Script{path: script, limit: runLimit, slots: make(chan struct{}, maxRuns), answers: map[string]answer{}}
}

// Rack returns a host's rack, or "" if there is no script, the script fails, or ctx ends before its first answer.
// An old answer serves while it is renewed.
func (s *Script) Rack(ctx context.Context, host string) string {
	if s.path == "" {
		return ""
	}
	s.mu.Lock()
	last, known := s.answers[host]
	s.mu.Unlock()
	if time.Now().Before(last.expires) {
		return last.rack
	}
	asked := s.running.DoChan(host, func() (any, error) { return s.renew(host, last.rack), nil })
	if known {
		return last.rack
	}
	select {
	case result := <-asked:
		return result.Val.(string)
	case <-ctx.Done():
		return ""
	}
}

func (s *Script) renew(host, last string) string {
	s.slots <- struct{}{}
	rack, err := s.Ask(context.Background(), host)
	<-s.slots
	next := answer{rack, time.Now().Add(answerLife)}
	if err != nil {
		next = answer{last, time.Now().Add(failureLife)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.answers) >= maxAnswers {
		clear(s.answers)
	}
	s.answers[host] = next
	return next.rack
}

// Ask runs the script now, with the host as its one argument.
func (s *Script) Ask(ctx context.Context, host string) (string, error) {
	if host == "" || host[0] == '-' {
		return "", fmt.Errorf("%q is not a host", host)
	}
	ctx, cancel := context.WithTimeout(ctx, s.limit)
	defer cancel()
	var stdout, stderr head
	cmd := exec.CommandContext(ctx, s.path, host)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Run()
	words := strings.Fields(string(stdout))
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("no answer within %v", s.limit)
	case err != nil:
		err = fmt.Errorf("%w %s", err, bytes.TrimSpace(stderr))
	case len(words) != 1:
		err = fmt.Errorf("it printed %.100q, which is not one rack", string(stdout))
	default:
		return Clean(words[0])
	}
	return "", fmt.Errorf("the topology script %s failed for %s: %w", s.path, host, err)
}

// Clean returns a rack's name in its usual form, such as /row1/rack2.
func Clean(rack string) (string, error) {
	clean := path.Join("/", strings.TrimSpace(rack))
	if clean == "/" || len(clean) > maxRack || strings.ContainsFunc(clean, func(c rune) bool { return c <= ' ' || c == ',' }) {
		return "", fmt.Errorf("%.100q is not a rack: give a name such as /rack1, with no space or comma", rack)
	}
	return clean, nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
