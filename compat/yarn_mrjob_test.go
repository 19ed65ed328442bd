//go:build compat

package compat

import (
	"path/filepath"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

func TestMrjobsHadoopRunner(t *testing.T) {
	python, err := harness.PythonWith("mrjob")
	succeed(t, err)
	server, home, input := startHyrax(t), t.TempDir(), filepath.Join(t.TempDir(), "input")
	run(t, server.Hyrax("links", "--home", home))
	writeText(t, input, "ant bee ant\ncat bee\neel\n")
	job := server.Command(python, yarnFixture("mrjob_job.py"), "-r", "hadoop", "--no-conf", "--python-bin", python, input)
	job.Env = append(job.Env, "HADOOP_HOME="+home, "PYTHONDONTWRITEBYTECODE=1")
	if got, want := run(t, job), "[(1, ['cat', 'eel']), (2, ['ant', 'bee'])] {'lines': 3}\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
