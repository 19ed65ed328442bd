//go:build compat

package compat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// The first node takes each job, and leads until it is killed.
func TestTeraSortOutlivesEachNode(t *testing.T) {
	if testing.Short() {
		t.Skip("internal/dataflow and internal/faults lose nodes under smaller jobs")
	}
	c := startHostCluster(t, "--task-memory", "512", "--task-cores", "1")
	generated, err := c.hyrax("job", "teragen", "5m", "/rows").CombinedOutput()
	_, counter, _ := strings.Cut(string(generated), "CHECKSUM=")
	var checksum int64
	if _, scanErr := fmt.Sscan(counter, &checksum); err != nil || scanErr != nil {
		t.Fatalf("%v\n%s", err, generated)
	}
	for victim := range c.hosts {
		done := background(c.hyrax("job", "terasort", "/rows", "/sorted"))
		awaitWhile(t, done, "the sort was under way", func() bool {
			return regexp.MustCompile(`(?i)terasort.*RUNNING.*\b[1-8]\d(\.\d+)?%`).MatchString(run(t, c.hyrax("yarn", "application", "-list")))
		})
		c.servers[victim].Kill()
		succeed(t, <-done)
		if got, want := run(t, c.hyrax("job", "teravalidate", "/sorted")), fmt.Sprintf("checksum\t%x\n", checksum); got != want {
			t.Errorf("without node %d: got %.300q, want %q", victim, got, want)
		}
		c.start(victim)
		run(t, c.hyrax("fs", "-rm", "-r", "-skipTrash", "/sorted"))
	}
}
