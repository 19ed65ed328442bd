//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// Between a job's two stages a node is killed that has an executor, and so some of the first stage's output.
func TestSparkOutlivesAKilledNode(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	python, err := harness.Python()
	succeed(t, err)
	for _, mode := range []string{"client", "cluster"} {
		t.Run(mode, func(t *testing.T) {
			c, gate := startHostCluster(t, "--task-memory", "4096"), filepath.Join(t.TempDir(), "gate")
			run(t, withInput(c.hyrax("fs", "-put", "-", "/words"), strings.Repeat("ant bee ant\n", 100_000)))
			submit := c.command(filepath.Join(filepath.Dir(python), "spark-submit"), "--master", "yarn", "--deploy-mode", mode, "--num-executors", "3",
				"--conf", "spark.pyspark.python="+python, yarnFixture("spark_job.py"), "/words", "/counts", gate)
			submit.Env = append(submit.Env, "PYSPARK_PYTHON="+python, "SPARK_LOCAL_IP="+c.hosts[0].address)
			done := background(submit)
			var app []byte
			awaitWhile(t, done, "the first stage had ended", func() bool {
				app, _ = os.ReadFile(gate + ".reached")
				return len(app) > 0
			})
			attempt := strings.Replace(string(app), "application", "appattempt", 1) + "_000001"
			containers := regexp.MustCompile(`(?m)^\s*container_.*`).FindAllString(run(t, c.hyrax("yarn", "container", "-list", attempt)), -1)
			victim := slices.IndexFunc(containers, func(line string) bool { return c.hostIn(line) != c.hostIn(containers[0]) })
			if victim < 0 {
				t.Fatalf("every container is on the master's node: %q", containers)
			}
			c.servers[c.hostIn(containers[victim])].Kill()
			writeText(t, gate+".open", "")
			succeed(t, <-done)
			lines := slices.Sorted(strings.Lines(run(t, c.hyrax("fs", "-cat", "/counts/part-*"))))
			if got := strings.Join(lines, ""); got != "ant 200000 of 2\nbee 100000 of 2\n" {
				t.Errorf("Spark wrote %q", got)
			}
			if status := run(t, c.hyrax("yarn", "application", "-status", string(app))); !strings.Contains(status, "Final-State : SUCCEEDED") {
				t.Errorf("the application's status is:\n%s", status)
			}
		})
	}
}
