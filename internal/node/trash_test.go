package node

import (
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
)

func TestARestoreGivesTheTrashAWholeInterval(t *testing.T) {
	t.Parallel()
	const keep, checkpoint = time.Hour, "/user/ann/.Trash/200101000000"
	config := Config{Dir: t.TempDir(), Ports: FreePorts(), Site: site.Default}
	config.Site.TrashInterval = 0 // the test sweeps, and so knows when a sweep has ended
	n := start(t, config)
	connect := func() *hdfs.Client {
		client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: n.Status().HDFS[0].String()})
		must(t, err)
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	survivesSweep := func() bool {
		must(t, n.sweepTrash(t.Context(), keep, 0))
		_, err := connect().Stat(checkpoint)
		if !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
		}
		return err == nil
	}
	must(t, connect().MkdirAll(checkpoint, 0o700))
	file, err := n.Backup(t.Context(), t.TempDir())
	must(t, err)
	if survivesSweep() {
		t.Fatal("a cluster that was never restored kept an old checkpoint")
	}
	n.Close()
	_, err = Recover(t.Context(), config, Recovery{Backup: file})
	must(t, err)

	for _, since := range []time.Duration{0, keep - 10*time.Minute, keep} {
		config.Now = func() time.Time { return time.Now().Add(since) }
		n = start(t, config)
		if got, want := survivesSweep(), since < keep; got != want {
			t.Fatalf("%v after the restore, the checkpoint survives a sweep: %v", since, got)
		}
		n.Close()
	}
}
