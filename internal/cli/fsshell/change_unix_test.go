//go:build unix

package fsshell_test

import (
	"context"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAnAppendKeepsWhatItReadFromAStream(t *testing.T) {
	s := newSession(t)
	must(t, syscall.Mkfifo("pipe", 0o600))
	written := make(chan error)
	go func() { written <- os.WriteFile("pipe", []byte("piped\n"), 0) }()
	got := s.run(t.Context(), nil, "-appendToFile pipe /tmp/file")
	must(t, <-written)

	ctx, interrupt := context.WithCancel(t.Context())
	s.run(ctx, io.MultiReader(strings.NewReader("before\n"), readerFunc(func(p []byte) (int, error) {
		interrupt()
		return copy(p, "during\n"), nil
	})), "-appendToFile - /tmp/file")
	got += s.run(t.Context(), strings.NewReader("after\n"), "-appendToFile - /tmp/file")
	if got += s.run(t.Context(), nil, "-cat /tmp/file"); got != "piped\nbefore\nduring\nafter\n" {
		t.Errorf("got %q", got)
	}
}
