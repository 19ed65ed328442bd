package fsshell_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cockroachdb/datadriven"

	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/cli/fsshell"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
)

// A session runs commands as the user ann, in an empty local directory.
type session struct {
	cluster string
	local   string
}

func newSession(t *testing.T) *session {
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("HADOOP_USER_NAME", "ann")
	s := &session{cluster: hyraxtest.Start(t, hyraxtest.Options{}).Address(), local: t.TempDir()}
	t.Chdir(s.local)
	return s
}

var (
	times = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d|\d{12,13}`)
	usage = regexp.MustCompile(`(?s)Usage: hyrax fs \[generic options\]\n.*are\n\n`)
)

// run returns both outputs as a terminal would mix them, and any exit code.
func (s *session) run(ctx context.Context, stdin io.Reader, line string) string {
	var out bytes.Buffer
	if code := fsshell.Main(ctx, tool.Env{Stdin: stdin, Stdout: &out, Stderr: &out, Cluster: s.cluster}, strings.Fields(line)); code != 0 {
		fmt.Fprintf(&out, "[exit %d]\n", code)
	}
	text := strings.NewReplacer(s.cluster, "CLUSTER", s.local, "/LOCAL").Replace(out.String())
	return usage.ReplaceAllString(times.ReplaceAllString(text, "TIME"), "[usage]\n")
}

// TestScripts takes `local NAME...`, which makes files that hold their names,
// and `fs`, which runs each line of its input with "y" on standard input.
func TestScripts(t *testing.T) {
	testdata, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	datadriven.Walk(t, filepath.Join(testdata, "scripts"), func(t *testing.T, path string) {
		s := newSession(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var out strings.Builder
			for line := range strings.Lines(d.Input) {
				if line = strings.TrimSpace(line); d.Cmd == "fs" {
					fmt.Fprintf(&out, "$ %s\n%s", line, s.run(t.Context(), strings.NewReader("y\n"), line))
				} else if err := errors.Join(os.MkdirAll(filepath.Dir(line), 0o755), os.WriteFile(line, []byte(line+"\n"), 0o644)); err != nil {
					t.Fatal(err)
				}
			}
			return out.String()
		})
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAFailedCopyLeavesTheTargetAsItWas(t *testing.T) {
	s := newSession(t)
	s.run(t.Context(), strings.NewReader("old\n"), "-put - /tmp/file")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for _, test := range []struct {
		rest io.Reader
		want string
	}{
		{iotest.ErrReader(errors.New("broken input")), "put: broken input\n[exit 1]\n"},
		{readerFunc(func([]byte) (int, error) { interrupt(); return 0, io.EOF }), "put: Interrupted\n[exit 130]\n"},
	} {
		if got := s.run(ctx, io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), test.rest), "-put -f - /tmp/file"); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
		if got := s.run(t.Context(), nil, "-cat /tmp/file*"); got != "old\n" {
			t.Errorf("what is left reads as %.100q", got)
		}
	}
}
