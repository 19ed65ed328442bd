//go:build compat

package compat

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/zookeeper/apachedata"
	"github.com/hyrax-data/hyrax/internal/zookeeper/client"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

var (
	// Apache's shell prints events from another thread, so they are compared apart from the rest.
	zkShellEvent = regexp.MustCompile(`\nWATCHER::\n|\nWatchedEvent .*\n`)
	// These differ from run to run, or come from Java and not from the shell.
	zkShellNoise = regexp.MustCompile(`\d\d:\d\d:\d\d|ephemeralOwner = 0x\w{8,}|org\.apache\.commons\.cli\.\w+: |WARNING: .*\n|ERROR - Exiting JVM.*\n`)
)

func TestZooKeeperShellMatchesApache(t *testing.T) {
	script, err := os.ReadFile(zooKeeperFixture("shell.txt"))
	if err != nil {
		t.Fatal(err)
	}
	transcript := func(program ...string) []string {
		defer startHyrax(t, "--only", "zookeeper").Stop() // a new one, so that the zxids agree
		cmd := withInput(exec.Command(program[0], append(program[1:], "-server", ensemble[0])...), string(script))
		cmd.Env = harness.Environment("TZ=UTC", "LC_ALL=C.UTF-8")
		output, err := cmd.CombinedOutput()
		text := zkShellEvent.ReplaceAllString(string(output), "") + strings.Join(zkShellEvent.FindAllString(string(output), -1), "")
		return append(strings.Split(zkShellNoise.ReplaceAllString(text, ""), "\n"), fmt.Sprint(err))
	}
	if diff := gocmp.Diff(transcript(harness.Peer("zookeeper/run"), "org.apache.zookeeper.ZooKeeperMain"), transcript(harness.Binary(), "zk")); diff != "" {
		t.Errorf("-Apache +Hyrax:\n%s", diff)
	}
}

func zooKeeperSession(t *testing.T, server string) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), client.Config{Servers: server})
	if err == nil {
		t.Cleanup(c.Close)
		err = c.AddAuth(t.Context(), "digest", []byte("ann:secret"))
	}
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// churn makes random writes without a pause, so that snapshots are fuzzy. Many of them fail.
func churn(t *testing.T, c *client.Client, random *rand.Rand, writes int) {
	step := func() wire.Request {
		path := "/churn"
		for range 1 + random.IntN(3) {
			path += fmt.Sprint("/", random.IntN(5))
		}
		data := [][]byte{nil, {}, fmt.Append(nil, random.Int()), make([]byte, 600)}[random.IntN(4)]
		switch random.IntN(8) {
		case 0, 1:
			return wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion}
		case 2:
			return wire.Request{Op: wire.OpSetData, Path: path, Data: data, Version: wire.AnyVersion}
		case 3:
			return client.Create(path, data, wire.OpenACL, []wire.Mode{wire.Ephemeral, wire.PersistentSequential, wire.WithTTL}[random.IntN(3)], time.Hour)
		}
		return client.Create(path, data, wire.OpenACL, wire.Persistent, 0)
	}
	calls := make([]*client.Call, writes)
	for i := range calls {
		q := step()
		if kind := random.IntN(8); kind == 0 {
			q = wire.Request{Op: wire.OpMulti, Steps: []wire.Request{q, step()}}
		} else if kind == 1 {
			acl := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}, {Perms: wire.PermRead, ID: wire.ID{Scheme: "digest", Name: fmt.Sprint(i, ":x")}}}
			q = wire.Request{Op: wire.OpSetACL, Path: q.Path, ACL: acl, Version: wire.AnyVersion}
		}
		calls[i] = c.Start(t.Context(), q, nil)
	}
	for _, call := range calls {
		if _, err := call.Wait(); err != nil && !errors.As(err, new(wire.Code)) {
			t.Fatal(err)
		}
	}
}

// dumpTree adds a subtree to nodes, with each one's data, ACL and stat.
func dumpTree(t *testing.T, c *client.Client, path string, nodes map[string]*client.Result) map[string]*client.Result {
	data, stat, err := c.Get(t.Context(), path, nil)
	acl, _, aclErr := c.ACL(t.Context(), path)
	names, _, namesErr := c.Children(t.Context(), path, nil)
	if err := errors.Join(err, aclErr, namesErr); err != nil {
		t.Fatal(path, err)
	}
	nodes[path] = &client.Result{Data: data, Stat: stat, ACL: acl}
	for _, name := range names {
		dumpTree(t, c, wire.Join(path, name), nodes)
	}
	return nodes
}

func TestZooKeeperImport(t *testing.T) {
	compressions := []string{"snappy", "gz", ""}
	if testing.Short() {
		compressions = compressions[:1]
	}
	for _, compression := range compressions {
		t.Run(cmp.Or(compression, "plain"), func(t *testing.T) { testImport(t, compression) })
	}
}

func testImport(t *testing.T, compression string) {
	dir, logDir := t.TempDir(), t.TempDir()
	up := exec.Command(harness.Peer("zookeeper/up"), dir)
	up.Env = harness.Environment("JAVA_TOOL_OPTIONS=-Dzookeeper.snapCount=200 -Dzookeeper.preAllocSize=256 -Dznode.container.checkIntervalMs=3600000 -Dzookeeper.snapshot.compression.method=" + compression)
	apache, err := harness.Start(dir, up)
	keep(t, apache, err)
	shell := func(script string) string {
		return run(t, withInput(exec.Command(harness.Binary(), "zk", "-server", ensemble[0]), script))
	}
	shell("set / top\ncreate /churn\nsetquota -N 100000 /churn\ncreate -c /box\ncreate /box/toy\ncreate -t 1 /brief\ncreate /queue\ncreate -s /queue/\ndelete /queue/0000000000\n")
	random := rand.New(rand.NewPCG(1, 2))
	closed := zooKeeperSession(t, ensemble[0])
	churn(t, closed, random, 1000)
	closed.Close()
	open := zooKeeperSession(t, ensemble[0])
	churn(t, open, random, 1000)
	last, err := open.Set(t.Context(), "/queue", nil, wire.AnyVersion)
	if err != nil {
		t.Fatal(err)
	}
	want := dumpTree(t, open, "/", map[string]*client.Result{})
	apache.Kill()

	ephemerals, used := 0, wire.Quota{HardCount: -1, HardBytes: -1}
	for path, n := range want {
		if above, _ := wire.Split(path); n.Stat.EphemeralOwner != 0 {
			parent := &want[above].Stat
			parent.NumChildren, parent.Cversion, parent.Pzxid, ephemerals = parent.NumChildren-1, parent.Cversion+1, last.Mzxid+1, ephemerals+1
			delete(want, path)
		} else if strings.HasPrefix(path, "/churn") {
			used.Count, used.Bytes = used.Count+1, used.Bytes+int64(len(n.Data))
		}
	}
	stats := want["/zookeeper/quota/churn/zookeeper_stats"]
	stats.Data, stats.Stat.DataLength = []byte(used.String()), int32(len(used.String()))

	dataDir := filepath.Join(dir, "1")
	logs, _ := filepath.Glob(filepath.Join(dataDir, "version-2", "log.*"))
	for _, log := range logs {
		if err := os.Rename(log, filepath.Join(logDir, filepath.Base(log))); err != nil {
			t.Fatal(err)
		}
	}
	hyrax := startHyrax(t)
	refusedWith(t, hyrax.Hyrax("zk", "import", dataDir), "Give the dataLogDir")
	t.Run("another user", func(t *testing.T) {
		refusedWith(t, asOtherUser(t, hyrax.Hyrax("zk", "import", "-cancel")), "only the node's owner and root")
	})
	if got := run(t, hyrax.Hyrax("zk", "import", dataDir, logDir)); !strings.Contains(got, fmt.Sprintf("Dropped 1 sessions and %d ephemeral nodes", ephemerals)) || ephemerals == 0 {
		t.Errorf("there were %d ephemeral nodes: %s", ephemerals, got)
	}
	imported := zooKeeperSession(t, ensemble[0])
	if diff := gocmp.Diff(want, dumpTree(t, imported, "/", map[string]*client.Result{})); diff != "" {
		t.Errorf("-Apache +Hyrax:\n%s", diff)
	}
	next, err := imported.Do(t.Context(), wire.Request{Op: wire.OpCreate2, Path: "/queue/", ACL: wire.OpenACL, Mode: wire.PersistentSequential}, nil)
	if next.Path != "/queue/0000000001" || next.Stat.Czxid <= last.Mzxid+1 {
		t.Errorf("after zxid %d the next node is %+v, %v", last.Mzxid, next, err)
	}
	refusedWith(t, hyrax.Hyrax("zk", "import", dataDir, logDir), "needs an empty tree")
	checkEverySnapshot(t, dataDir, logDir)
}

// checkEverySnapshot deletes the snapshots from the newest back, and wants the same tree from each.
func checkEverySnapshot(t *testing.T, dataDir, logDir string) {
	var newest string
	for count := 0; ; count++ {
		contents, err := apachedata.Read(dataDir, logDir)
		if err != nil {
			t.Fatal(err)
		}
		var text strings.Builder
		for _, n := range contents.Nodes {
			if n.Path != "/zookeeper/config" { // of which Hyrax keeps its own
				fmt.Fprintln(&text, n.Path, n.Node, n.Data == nil, crc32.ChecksumIEEE(n.Data))
			}
			if want := map[string]string{"/box": "2 0", "/brief": "3 1"}[n.Path]; want != "" && fmt.Sprint(n.Lifetime, n.Owner) != want {
				t.Errorf("%s has lost its lifetime: %+v", n.Path, n.Node)
			}
		}
		if newest = cmp.Or(newest, text.String()); text.String() != newest {
			t.Fatalf("%s gives another tree:\n%s", contents.Snapshot, gocmp.Diff(newest, text.String()))
		} else if contents.Snapshot == "" && count < 3 {
			t.Fatalf("there were only %d snapshots", count)
		} else if contents.Snapshot == "" {
			return
		} else if err := os.Remove(contents.Snapshot); err != nil {
			t.Fatal(err)
		}
	}
}
