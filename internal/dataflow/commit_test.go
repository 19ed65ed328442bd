//go:build unix

package dataflow_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	mr "github.com/hyrax-data/hyrax/mapreduce"
)

// committed is a job whose second task stops at the gate in its first attempt. Each attempt that commits leaves a file in /commits.
var committed = &mr.Job[int, int]{
	Name: "committed", MapOnly: true,
	Map: mr.MapAll(mr.Range(2), func(t *mr.Task, _ iter.Seq2[int64, struct{}], emit func(int, int)) error {
		emit(t.Index(), 0)
		t.EmitTo("a/b/side", mr.OutputFormat{}, t.ID()[len(t.ID())-1:], struct{}{})
		if address := t.Settings().String(gateKey, ""); address != "" && strings.HasSuffix(t.ID(), "_000001_0") {
			waitAtGate(t, address)
		}
		return nil
	}),
	Committer: &mr.Committer{
		CommitTask: func(t *mr.Task) error {
			if t.Settings()["fail"] == "task" {
				os.Exit(3)
			}
			files, err := hdfs.Connect(t.Context(), hdfs.Options{})
			if err != nil {
				return err
			}
			return errors.Join(files.WriteFile("/commits/"+t.ID()[len(t.ID())-3:], nil), files.Close())
		},
		CommitJob: func(_ context.Context, settings mr.Settings) error {
			if settings["fail"] == "job" {
				return errors.New("no good")
			}
			return nil
		},
	},
}

func TestBackupOvertakesAndCommitsAlone(t *testing.T) {
	f := start(t, hyraxtest.Options{Nodes: 2, TaskMemoryMB: 256, TaskCores: 1})
	run := func(out string, settings mr.Settings) error {
		_, err := mr.Run(t.Context(), committed, mr.Config{Cluster: f.cluster.NodeAddress(0), Output: out, Settings: settings})
		return err
	}
	f.must(run("/out", mr.Settings{gateKey: f.gate, "fs.permissions.umask-mode": "027"}))
	if _, err := (<-f.arrivals).conn.Read(make([]byte, 1)); err == nil {
		t.Error("the slow attempt is still there")
	}
	f.expectDir("/commits", "0_0= 1_1=")
	f.expectDir("/out", "_SUCCESS= a= part-m-00000=0\t0\n part-m-00001=1\t0\n")
	f.expectDir("/out/a/b", "side-m-00000=0\n side-m-00001=1\n")
	if info, err := f.files.Stat("/out/a"); err != nil || info.Mode() != fs.ModeDir|0o750 {
		t.Errorf("the subdirectory is %v, %v", info, err)
	}

	f.expectError(run("/failed", mr.Settings{"fail": "task"}), "cannot run again, since it had begun to commit")
	f.expectError(run("/failed", mr.Settings{"fail": "job"}), "CommitJob: no good")
	f.expectDir("/failed", "absent")

	local := t.TempDir() + "/out"
	f.must(run("file:"+local, mr.Settings{"mapreduce.job.running.map.limit": "1"}))
	for name, want := range map[string]string{"a/b/side-m-00001": "0\n", "part-m-00001": "1\t0\n"} {
		if got, err := os.ReadFile(fmt.Sprint(local, "/", name)); string(got) != want {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
}
