package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// A session is a peer's client that stays open, so that its JVM stays warm. It
// answers each line of its input with a line that starts with "done".
type session struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Scanner
	stderr   bytes.Buffer
}

func openSession(cmd *exec.Cmd) (*session, error) {
	s := &session{cmd: cmd}
	cmd.Env, cmd.Stderr = harness.Environment("SPARK_LOCAL_IP=127.0.0.1"), &s.stderr
	requests, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	s.requests, s.answers = requests, bufio.NewScanner(answers)
	return s, platform.StartChild(cmd, nil)
}

func (s *session) ask(words ...string) (string, error) {
	fmt.Fprintln(s.requests, strings.Join(words, "\t"))
	for s.answers.Scan() {
		if answer, done := strings.CutPrefix(s.answers.Text(), "done"); done {
			return strings.TrimSpace(answer), nil
		}
	}
	s.close()
	return "", fmt.Errorf("%s ended:\n%s", s.cmd.Path, s.stderr.Bytes()[max(0, s.stderr.Len()-4096):])
}

func (s *session) close() {
	if s.cmd.ProcessState == nil {
		_ = errors.Join(platform.KillGroup(s.cmd.Process), s.cmd.Wait()) // it holds nothing worth keeping
	}
}

func script(name string) string { return filepath.Join(harness.Root(), "bench", "peers", name) }

// runSpark runs Spark on all cores, over local files. Its first run of each job is not timed.
func (b *bench) runSpark() error {
	var errs []error
	for _, name := range b.rowsFor(spark) {
		dir := filepath.Join(b.dir, spark)
		r, err := b.sparkJob(name, dir)
		errs = append(errs, b.record(name, spark, r, err), os.RemoveAll(dir))
	}
	return errors.Join(errs...)
}

func (b *bench) sparkJob(name, dir string) (result, error) {
	in, out := filepath.Join(dir, "in"), filepath.Join(dir, "out")
	check, err := b.writeSparkInput(name, in)
	if err != nil {
		return result{}, err
	}
	python, err := harness.Python()
	if err != nil {
		return result{}, err
	}
	cmd := exec.Command(python, script("spark.py"), filepath.Join(dir, "scratch"))
	cmd.Dir = dir
	s, err := openSession(cmd)
	if err != nil {
		return result{}, err
	}
	defer s.close()
	job := func() error { _, err := s.ask(name, in, out); return err }
	if err := job(); err != nil {
		return result{}, err
	}
	return b.repeat(func() (sample, error) {
		if err := os.RemoveAll(out); err != nil {
			return sample{}, err
		}
		measured, err := measure(cmd.Process.Pid, job)
		if err == nil {
			err = check(out)
		}
		return measured, err
	})
}

// writeSparkInput returns the check of the job's output. Spark sorts lines of 100 bytes.
func (b *bench) writeSparkInput(name, dir string) (check func(out string) error, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, "part-0"))
	if err != nil {
		return nil, err
	}
	if name == "wordcount" {
		input := b.text(name)
		return func(out string) error { return input.checkCounts(os.DirFS(out)) }, errors.Join(input.writeTo(file), file.Close())
	}
	if err := errors.Join(writeLines(file, b.records()), file.Close()); err != nil {
		return nil, err
	}
	want, err := digestRecords(os.DirFS(dir), 0)
	return func(out string) error { return checkSorted(os.DirFS(out), recordSize, want) }, err
}

// runHive times Hive's smallest query that runs a job, over JDBC.
func (b *bench) runHive() error {
	if b.rowsFor(hive) == nil {
		return nil
	}
	r, err := b.hiveQuery()
	return b.record("empty", hive, r, err)
}

func (b *bench) hiveQuery() (result, error) {
	python, err := harness.Python()
	if err != nil {
		return result{}, err
	}
	jars, err := filepath.Glob(filepath.Join(python, "../../lib/python*/site-packages/pyspark/jars"))
	if len(jars) == 0 {
		return result{}, errors.Join(errors.New("cannot find pyspark's jars"), err)
	}
	dir := filepath.Join(b.dir, hive)
	server, err := harness.Start(dir, exec.Command(harness.Peer("hive/up"), dir))
	if err != nil {
		return result{}, err
	}
	defer server.Stop()
	s, err := openSession(exec.Command("java", "-cp", jars[0]+"/*", script("Query.java")))
	if err != nil {
		return result{}, err
	}
	defer s.close()
	for _, statement := range []string{"CREATE TABLE t (k INT)", "INSERT INTO t VALUES (1), (1), (2)"} {
		if _, err := s.ask(statement); err != nil {
			return result{}, err
		}
	}
	query := func() error {
		rows, err := s.ask("SELECT k, count(*) FROM t GROUP BY k")
		if err == nil && rows != "[1 2, 2 1]" {
			err = fmt.Errorf("wrong answer: %s", rows)
		}
		return err
	}
	for range 5 {
		if err := query(); err != nil {
			return result{}, err
		}
	}
	return b.repeat(func() (sample, error) { return measure(server.PID(), query) })
}
