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

func TestJobOutlivesItsSupervisor(t *testing.T) {
	f := start(t, hyraxtest.Options{Nodes: 3, TaskMemoryMB: 256, TaskCores: 1})
	f.must(f.files.Close())
	var err error
	f.files, err = hdfs.Connect(t.Context(), hdfs.Options{Cluster: f.cluster.Address()})
	f.must(err)
	f.put("/in", "a b a")
	side := filepath.Join(t.TempDir(), "side")
	const sideSize = 300 << 10
	f.must(os.WriteFile(side, make([]byte, sideSize), 0o644))
	submit := func(out string) <-chan outcome {
		done := make(chan outcome, 1)
		go func() {
			settings := mr.Settings{gateKey: f.gate, "mapreduce.map.speculative": "false"}
			result, err := mr.Run(t.Context(), gatedCount, mr.Config{Cluster: f.cluster.Address(), Inputs: []string{"/in"}, Output: out, Files: []string{side}, Settings: settings})
			done <- outcome{result, err}
		}()
		return done
	}
	// The job's program and side file are saved after a second, and that is stored just afterwards.
	awaitSaved := func(out string) (sidePath string) {
		for last := ""; ; time.Sleep(time.Second) {
			saved, _ := f.files.Glob(out + "/_temporary/job_*/[01]")
			sizes := ""
			for _, file := range saved {
				if sizes += fmt.Sprintln(file.Size()); file.Size() == sideSize {
					sidePath = file.Path()
				}
			}
			if len(saved) == 2 && sizes == last && !slices.ContainsFunc(saved, func(file *hdfs.FileInfo) bool { return file.Size() == 0 }) {
				return sidePath
			}
			last = sizes
		}
	}

	done := submit("/out")
	first := f.next(done)
	awaitSaved("/out")
	f.cluster.Kill(0)
	_, _ = io.Copy(io.Discard, first.conn) // until that task has been ended
	if o := f.finish(done); o.err != nil {
		t.Fatal(o.err)
	}
	f.expectDir("/out", "_SUCCESS= part-r-00000=a\t2\nb\t1\n")

	// Whoever can write to HDFS does not get to choose what runs.
	f.cluster.Restart(0)
	done = submit("/changed")
	f.next(done)
	f.must(f.files.WriteFile(awaitSaved("/changed"), bytes.Repeat([]byte{1}, sideSize)))
	f.cluster.Kill(0)
	f.expectError(f.finish(done).err, "cannot resume", "has been changed")
	f.expectDir("/changed", "absent")

	f.cluster.Restart(0)
	f.expectError((<-f.submit(t.Context(), "/in", "/queued", mr.Settings{"mapreduce.job.queuename": "nowhere"})).err, "nowhere")
	f.expectDir("/queued", "absent")
}
