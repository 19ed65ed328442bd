package node

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// unpack copies a folder of what testdata/format1.sh made with a release that had no ZooKeeper group.
func unpack(t *testing.T, folder string) string {
	archive, err := zip.OpenReader("testdata/format1.zip")
	must(t, err)
	defer archive.Close()
	source, err := fs.Sub(archive, folder)
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, source))
	return dir
}

func expectOldFile(t *testing.T, n *Node) {
	t.Helper()
	if got, err := connect(t, n).ReadFile("/tmp/note"); string(got) != "kept\n" {
		t.Fatalf("the old file holds %q, %v", got, err)
	}
}

func TestOldNodeGainsATreeAndThenMayNotLoseIt(t *testing.T) {
	t.Parallel()
	config := Config{Dir: unpack(t, "one")}
	n := start(t, config)
	expectOldFile(t, n)
	openSession(t, n).create("/new", wire.Persistent)
	n.Close()
	folder := n.storePath(treeGroup)
	must(t, os.Rename(folder, folder+".away"))
	refused(t, config, "zookeeper is missing or empty")
	if _, err := Recover(t.Context(), config, Recovery{}); err == nil {
		t.Error("a recovery made an empty tree in place of the lost one")
	}
	must(t, os.Rename(folder+".away", folder))
	openSession(t, start(t, config)).expect(wire.OK, "/new")
}

func TestKillOrPowerCutAtEachStepOfAnUpgrade(t *testing.T) {
	t.Parallel()
	dir, memory := unpack(t, "one"), vfs.NewCrashableMem()
	_, err := vfs.Clone(vfs.Default, memory, dir, dir, vfs.CloneSync)
	must(t, err)
	for parent := dir; parent != "/"; {
		parent = filepath.Dir(parent)
		must(t, durable.SyncDir(memory, parent))
	}
	disk, cuts := cutAtEachStep(memory, treeGroup)
	start(t, Config{Dir: dir, FS: disk}).Close()
	if len(cuts()) < 10 {
		t.Fatalf("the founding had only %d steps", len(cuts()))
	}
	for _, cut := range cuts() {
		n := start(t, Config{Dir: dir, FS: cut})
		openSession(t, n).create("/new", wire.Persistent)
		n.Close()
	}
}

func TestOldBackupRestoresWithAnEmptyTree(t *testing.T) {
	t.Parallel()
	upgraded := unpack(t, "one")
	n := start(t, Config{Dir: upgraded})
	before := openSession(t, n).create("/new", wire.Persistent)
	n.Close()
	for _, dir := range []string{upgraded, unpack(t, "one")} {
		_, err := Recover(t.Context(), Config{Dir: dir}, Recovery{Backup: unpack(t, "backups")})
		must(t, err)
		n = start(t, Config{Dir: dir})
		expectOldFile(t, n)
		if after := openSession(t, n).expect(wire.NoNode, "/new").create("/new", wire.Persistent); after.zxid <= before.zxid+1<<20 {
			t.Errorf("the zxid went from %#x to %#x", before.zxid, after.zxid)
		}
	}
}

// oldCluster is nodes 2, 3 and 4 of a cluster whose founder was removed. They find each other though their addresses are new.
type oldCluster struct {
	t     *testing.T
	dir   string
	moved sync.Map // new addresses, by old
}

func (c *oldCluster) config(number int) Config {
	return Config{Dir: filepath.Join(c.dir, fmt.Sprint(number)), Listen: loopback, Ports: FreePorts(), Dial: func(ctx context.Context, address string) (net.Conn, error) {
		if moved, known := c.moved.Load(address); known {
			address = moved.(string)
		} else if host, _, _ := net.SplitHostPort(address); host != loopback.String() {
			return nil, errors.New("that node has not started")
		}
		return platform.Dial(ctx, address)
	}}
}

func (c *oldCluster) launch(number int) *Node {
	config := c.config(number)
	id, err := inspect(vfs.Default, config.Dir)
	must(c.t, err)
	n, err := Start(c.t.Context(), config)
	must(c.t, err)
	c.t.Cleanup(n.Close)
	c.moved.Store(id.self().Address(mesh.Peer).String(), n.self.Address(mesh.Peer).String())
	return n
}

func (c *oldCluster) await(nodes ...*Node) {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	for _, n := range nodes {
		must(c.t, n.AwaitReady(ctx))
	}
}

func TestAnyMajorityOfAnOldClusterFoundsOneTree(t *testing.T) {
	t.Parallel()
	for _, order := range [][3]int{{2, 3, 4}, {4, 3, 2}} {
		c := &oldCluster{t: t, dir: unpack(t, "several")}
		first, second := c.launch(order[0]), c.launch(order[1])
		c.await(first, second)
		openSession(t, first).create("/early", wire.Persistent)
		first.Kill()
		late := c.launch(order[2]) // it is a founder too, and must not start another history
		c.await(late)
		expectOldFile(t, late)
		openSession(t, late).expect(wire.OK, "/early").create("/late", wire.Persistent)
		openSession(t, second).expect(wire.OK, "/late")
		late.Close()
		second.Close()
	}
}

func TestRecoveryOfAnOldCluster(t *testing.T) {
	t.Parallel()
	for _, triedToStart := range []bool{false, true} {
		c := &oldCluster{t: t, dir: unpack(t, "several")}
		if triedToStart {
			c.launch(3).Close() // with no majority, so its tree is not founded
		}
		done, err := Recover(t.Context(), c.config(3), Recovery{})
		if must(t, err); done.End.Index == 0 || done.TreeEnd.Index != 0 {
			t.Errorf("got %+v", done)
		}
		survivor := start(t, c.config(3))
		expectOldFile(t, survivor)
		openSession(t, survivor).create("/new", wire.Persistent)
		config := c.config(2)
		config.Join = joinToken(t, survivor, 1, time.Hour)
		openSession(t, start(t, config)).expect(wire.OK, "/new")
	}
}
