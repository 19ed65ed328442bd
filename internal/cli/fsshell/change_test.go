package fsshell_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func (s *session) superuser(t *testing.T) *hdfs.Client {
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: s.cluster, User: auth.AccountName(uint32(os.Geteuid()))})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestAFailedAppendIsUndoneIfItsSourcesCanBeReadAgain(t *testing.T) {
	s := newSession(t)
	run := func(line string) string {
		return s.run(t.Context(), nil, "-D dfs.blocksize=1024 -D dfs.replication=1 "+line)
	}
	must(t, os.WriteFile("small", []byte("old\n"), 0o644), os.WriteFile("large", make([]byte, 100_000), 0o644))
	run("-mkdir /tmp/d")
	run("-put small /tmp/d/file")
	must(t, s.superuser(t).SetQuota("/tmp/d", hdfs.Quota{Names: hdfs.KeepQuota, Space: 8192}))
	overflow := func(args string) {
		t.Helper()
		if got := run("-appendToFile " + args); !strings.Contains(got, "quota") || strings.Contains(got, "may remain") {
			t.Fatalf("%s gave %q", args, got)
		}
	}
	overflow("small large /tmp/d/file")
	overflow("large /tmp/d/new")
	if got := run("-appendToFile small /tmp/d/file") + run("-ls -C /tmp/d") + run("-cat /tmp/d/file"); got != "/tmp/d/file\nold\nold\n" {
		t.Errorf("what is left reads as %.100q", got)
	}

	broken := io.MultiReader(strings.NewReader("piped\n"), iotest.ErrReader(errors.New("broken input")))
	if got := s.run(t.Context(), broken, "-appendToFile - /tmp/d/file"); got != "appendToFile: broken input\n[exit 1]\n" {
		t.Errorf("got %q", got)
	}
	overflow("/dev/zero /tmp/d/file")
	if got := run("-cat /tmp/d/file"); !strings.HasPrefix(got, "old\nold\npiped\n\x00") {
		t.Errorf("what came from streams reads as %.100q", got)
	}
}
