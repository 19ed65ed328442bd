//go:build compat

package compat

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// Apache's node gives up a disk at 90%, however much is free.
func TestJobRunsOnADiskThatIsNearlyFull(t *testing.T) {
	dir := t.TempDir()
	const script = `mkdir "$1" && mount -t tmpfs -o size=2000m tmpfs "$1" && fallocate -l 1820m "$1/filler" && exec "$0" up --data "$1/data"`
	server, err := harness.Start(dir, exec.Command("unshare", "-m", "sh", "-c", script, harness.Binary(), filepath.Join(dir, "disk")))
	keep(t, server, err)
	p := jobPair{T: t, dir: dir}
	p.write("in", strings.Repeat("a line that is shuffled\n", 400_000))
	cmd := exec.Command(harness.Binary(), "job", "streaming", "-input", "file:"+p.path("in"), "-mapper", "cat", "-reducer", "wc -l")
	cmd.Env = harness.Environment("HYRAX_CLUSTER=127.0.0.1")
	if got := run(t, cmd); got != "400000\t\n" {
		t.Errorf("got %q", got)
	}
}
