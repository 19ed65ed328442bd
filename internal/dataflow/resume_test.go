//go:build unix

package dataflow_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	mr "github.com/hyrax-data/hyrax/mapreduce"
)

// startSaved submits a job to the first of three nodes, and returns once its program and side file are saved.
func startSaved(t *testing.T) (f *fixture, done <-chan outcome, first arrival, sidePath string) {
	f = start(t, hyraxtest.Options{Nodes: 3, TaskMemoryMB: 256, TaskCores: 1})
	f.must(f.files.Close())
	var err error
	f.files, err = hdfs.Connect(t.Context(), hdfs.Options{Cluster: f.cluster.Address()})
	f.must(err)
	f.put("/in", "a b a")
	side, ended := filepath.Join(t.TempDir(), "side"), make(chan outcome, 1)
	f.must(os.WriteFile(side, make([]byte, sideSize), 0o644))
	go func() {
		settings := mr.Settings{gateKey: f.gate, "mapreduce.map.speculative": "false"}
		result, err := mr.Run(t.Context(), gatedCount, mr.Config{Cluster: f.cluster.Address(), Inputs: []string{"/in"}, Output: "/out", Files: []string{side}, Settings: settings})
		ended <- outcome{result, err}
	}()
	first = f.next(ended)
	// That they are saved is stored just afterwards, so their sizes must stand still for a second.
	for last, tries := "", 0; tries < 60; tries++ {
		saved, _ := f.files.Glob("/out/_temporary/job_*/[01]")
		sizes := ""
		for _, file := range saved {
			if sizes += fmt.Sprintln(file.Size()); file.Size() == sideSize {
				sidePath = file.Path()
			}
		}
		if len(saved) == 2 && sizes == last && !slices.ContainsFunc(saved, func(file *hdfs.FileInfo) bool { return file.Size() == 0 }) {
			return f, ended, first, sidePath
		}
		select {
		case o := <-ended:
			t.Fatalf("the job ended early: %v", o.err)
		case <-time.After(time.Second):
			last = sizes
		}
	}
	t.Fatal("the job's files were never saved")
	return f, ended, first, sidePath
}

const sideSize = 300 << 10

func TestJobOutlivesItsSupervisor(t *testing.T) {
	f, done, first, _ := startSaved(t)
	f.cluster.Kill(0)
	f.must(first.conn.SetReadDeadline(time.Now().Add(time.Minute)))
	_, _ = io.Copy(io.Discard, first.conn) // until that task has been ended
	f.must(f.finish(done).err)
	f.expectDir("/out", "_SUCCESS= part-r-00000=a\t2\nb\t1\n")
}

// Whoever can write to HDFS does not get to choose what runs.
func TestJobWithAChangedFileDoesNotResume(t *testing.T) {
	f, done, _, sidePath := startSaved(t)
	f.must(f.files.WriteFile(sidePath, bytes.Repeat([]byte{1}, sideSize)))
	f.cluster.Kill(0)
	f.expectError(f.finish(done).err, "cannot resume", "has been changed")
	f.expectDir("/out", "absent")
}
