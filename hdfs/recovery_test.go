package hdfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/wait"
)

func TestAWriterOutlivesEachNodeAtEachStage(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{Nodes: 3})
	client, data := connect(t, cluster, ""), clienttest.Data(6<<20)
	for node := range 3 {
		// One death interrupts a writer at every stage.
		writers := map[string]*hdfs.Writer{}
		written := map[string]int{"create": 0, "streaming": 3<<20 + 5, "flushed": 1000, "close": 6 << 20, "append": 700, "appending": 800}
		for stage, n := range written {
			name := fmt.Sprint("/", node, "/", stage)
			from, open := 0, client.Create
			if stage == "append" || stage == "appending" {
				from, open = 700, client.Append
				must(t, client.WriteFile(name, data[:from]))
			}
			w, err := open(name)
			must(t, err)
			_, err = w.Write(data[from:n])
			if writers[stage] = w; stage != "streaming" {
				must(t, err, w.Flush())
			}
		}
		cluster.Kill(node)
		for stage, w := range writers {
			_, err := w.Write(data[written[stage]:])
			must(t, err, w.Close())
			if got, err := client.ReadFile(w.Opened().Path()); err != nil || !bytes.Equal(got, data) {
				t.Fatalf("node %d died at the stage %s, and %d bytes read back wrong: %v", node, stage, len(got), err)
			}
		}
		cluster.Restart(node)
	}
}

func TestAWriterOutlivesARestartOfItsOnlyNode(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{})
	client, data := connect(t, cluster, ""), clienttest.Data(3<<20)
	w, err := client.Create("/file")
	must(t, err)
	for part := range slices.Chunk(data, 1<<20+100) {
		_, err = w.Write(part)
		must(t, err, w.Sync())
		cluster.Kill(0)
		cluster.Restart(0)
	}
	must(t, w.Close())
	if got, err := client.ReadFile("/file"); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("%d bytes read back wrong: %v", len(got), err)
	}
}

func TestAWriterWhoseFileWasRecoveredFailsForGood(t *testing.T) {
	cluster := hyraxtest.Start(t, hyraxtest.Options{Nodes: 2})
	w, err := connect(t, cluster, "").Create("/file")
	must(t, err)
	_, err = w.Write([]byte("kept"))
	must(t, err, w.Flush())
	other := connect(t, cluster, "")
	_, err = other.RecoverLease("/file")
	must(t, err)
	_, _ = w.Write([]byte("lost"))
	if err := w.Flush(); err == nil || !errors.Is(w.Close(), err) {
		t.Errorf("Flush gave %v, and later calls must give the same", err)
	}
	if got, err := other.ReadFile("/file"); err != nil || string(got) != "kept" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestAWriterWhoseFileWasDeletedIsToldSo(t *testing.T) {
	client := connect(t, hyraxtest.Start(t, hyraxtest.Options{}), "")
	awaitUsed := func(bytes int64) {
		for usage, err := client.Usage(); usage.Used != bytes && wait.Sleep(t.Context(), 10*time.Millisecond); usage, err = client.Usage() {
			must(t, err)
		}
	}
	w, err := client.Create("/dir/open")
	must(t, err)
	_, err = w.Write([]byte("1"))
	must(t, err, w.Flush(), client.WriteFile("/dir/closed", []byte("22")))
	awaitUsed(3)
	must(t, client.RemoveAll("/dir"))
	awaitUsed(1)
	if err := w.Close(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	awaitUsed(0)
}

func TestADiskThatVanishesIsMadeGoodWithoutARestart(t *testing.T) {
	disks := []string{t.TempDir(), t.TempDir()}
	cluster := nodetest.Start(t, nodetest.Options{Nodes: 2, Configure: func(i int, config *node.Config) {
		if i == 1 {
			config.Site.Disks = disks
		}
	}})
	client, data := connectTo(t, cluster.Address(), ""), clienttest.Data(24*512)
	clienttest.Put(t, client, "/file", data, 512)
	must(t, os.RemoveAll(disks[0]))
	began := time.Now()
	// The node's other disk comes to hold every block.
	for lacking := true; lacking; wait.Sleep(t.Context(), 20*time.Millisecond) {
		journal, _ := os.ReadFile(disks[1] + "/journal/0000000001.journal")
		lacking = slices.ContainsFunc(slices.Collect(slices.Chunk(data, 512)), func(block []byte) bool { return !bytes.Contains(journal, block) })
		if lacking && time.Since(began) > time.Minute {
			t.Fatal("the blocks were not copied again")
		}
	}
}
