//go:build compat

package compat

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

func compileJobs(t *testing.T) (jar string) {
	jars, err := harness.Jars("hadoop")
	succeed(t, err)
	classes, jar := t.TempDir(), filepath.Join(t.TempDir(), "jobs.jar")
	run(t, exec.Command("javac", "-proc:none", "-cp", jars, "-d", classes, yarnFixture("Jobs.java")))
	run(t, exec.Command("jar", "cf", jar, "-C", classes, "."))
	return jar
}

func putJobInput(t *testing.T, hyrax func(...string) *exec.Cmd) {
	for file := range 2 {
		var text strings.Builder
		for i := range 12 {
			fmt.Fprintf(&text, "%s %d\n", []string{"ant", "bee", "cat", "dog", "eel"}[i*i%7%5], (i*37+file*11)%23)
		}
		run(t, withInput(hyrax("fs", "-put", "-", fmt.Sprint("/in", file)), text.String()))
	}
}

func linesAfter(prefix, text string) (lines string) {
	for line := range strings.Lines(text) {
		if rest, marked := strings.CutPrefix(line, prefix); marked {
			lines += rest
		}
	}
	return lines
}

// jobResults gives the counters that Jobs.java printed, and then the files that it wrote.
func jobResults(t *testing.T, hyrax func(...string) *exec.Cmd, printed string, kinds []string) string {
	results := linesAfter("> ", printed)
	for _, kind := range kinds {
		for _, part := range []string{"part-r-00000", "part-r-00001"} {
			for line := range strings.Lines(run(t, hyrax("fs", "-cat", "/out/"+kind+"/"+part))) {
				results += kind + " " + part + " " + line
			}
		}
	}
	return results
}

var jobKinds = []string{"wordcount", "secondarysort"}

// The results that Hyrax is held to are Apache's own.
func TestJavaJobsOnApache(t *testing.T) {
	if testing.Short() {
		t.Skip("it checks only the expected results")
	}
	server := startApache(t, harness.Apache{})
	putJobInput(t, server.Hyrax)
	cmd := server.Hadoop(append([]string{"org.apache.hadoop.util.RunJar", compileJobs(t), "Jobs", "/in*", "/out"}, jobKinds...)...)
	got := jobResults(t, server.Hyrax, run(t, cmd), jobKinds)
	if *recordApache {
		writeText(t, yarnFixture("jobs.txt"), got)
	}
	if want := readText(t, yarnFixture("jobs.txt")); got != want {
		t.Errorf("Apache gave:\n%s", got)
	}
}

func TestJavaJobsRunOnThreeHosts(t *testing.T) {
	c, kinds, links := startHostCluster(t, "--task-memory", "4096"), jobKinds, t.TempDir()
	if testing.Short() {
		kinds = kinds[1:]
	}
	putJobInput(t, c.hyrax)
	run(t, c.hyrax("links", links))
	printed := run(t, c.command(filepath.Join(links, "hadoop"), append([]string{"jar", compileJobs(t), "Jobs", "/in*", "/out"}, kinds...)...))
	got, want := jobResults(t, c.hyrax, printed, kinds), readText(t, yarnFixture("jobs.txt"))
	for _, kind := range kinds {
		if got, want := linesAfter(kind, got), linesAfter(kind, want); got != want || want == "" {
			t.Errorf("the %s gave:\n%s\nand on Apache:\n%s", kind, got, want)
		}
	}
	if history := linesAfter("history ", printed); history != linesAfter("> ", printed) {
		t.Errorf("the history server gave:\n%s", history)
	}

	job := regexp.MustCompile(`job_\d+_\d+`).FindString(printed)
	for command, want := range map[string]string{
		"job list all": job, "job status " + job: "Job state: SUCCEEDED", "job counters " + job: "Map input records=24", "job history " + job: "_r_000001",
		"yarn logs -applicationId " + strings.Replace(job, "job", "application", 1): "LogType:syslog",
	} {
		if got := run(t, c.hyrax(strings.Fields(command)...)); !strings.Contains(got, want) {
			t.Errorf("hyrax %s lacks %q:\n%.2000s", command, want, got)
		}
	}
}

// The victim is the node of the master, which starts again and keeps the work that was finished.
func TestJavaJobOutlivesItsMastersNode(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	c := startHostCluster(t, "--task-memory", "4096")
	putJobInput(t, c.hyrax)
	done := background(c.command(harness.Peer("hadoop/run"), "org.apache.hadoop.util.RunJar", compileJobs(t), "Jobs", "-Dmapreduce.jobhistory.address=0.0.0.0:10020", "/in*", "/out", "wordcount"))
	var app string
	awaitWhile(t, done, "a map had ended", func() bool {
		listed := run(t, c.hyrax("yarn", "application", "-list"))
		app = regexp.MustCompile(`application_\d+_\d+`).FindString(listed)
		return regexp.MustCompile(`\b[2-9]\d(\.\d+)?%`).MatchString(listed)
	})
	c.servers[c.hostIn(run(t, c.hyrax("yarn", "application", "-status", app)))].Kill()
	succeed(t, <-done)
	if got, want := jobResults(t, c.hyrax, "", jobKinds[:1]), readText(t, yarnFixture("jobs.txt")); linesAfter("wordcount part", got) != linesAfter("wordcount part", want) {
		t.Errorf("the job wrote:\n%s", got)
	}
	if attempts := run(t, c.hyrax("yarn", "applicationattempt", "-list", app)); !strings.Contains(attempts, "_000002") {
		t.Errorf("the attempts are:\n%s", attempts)
	}
}
