package node

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

func tryStart(t *testing.T, config Config) (*Node, error) {
	if config.Ports == nil {
		config.Ports = FreePorts()
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	n, err := Start(ctx, config)
	if err != nil {
		return nil, err
	}
	t.Cleanup(n.Close)
	return n, n.AwaitReady(ctx)
}

func start(t *testing.T, config Config) *Node {
	t.Helper()
	n, err := tryStart(t, config)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func refused(t *testing.T, config Config, want string) {
	t.Helper()
	if _, err := tryStart(t, config); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func joinToken(t *testing.T, n *Node, uses int, lifetime time.Duration) string {
	t.Helper()
	text, err := n.IssueToken(t.Context(), TokenRequest{Uses: uses, Lifetime: lifetime})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(path)
		files[path] = string(text)
		return err
	}))
	return files
}

func TestRefusedDirectoriesStayUntouched(t *testing.T) {
	otherCluster := joinToken(t, start(t, Config{Dir: t.TempDir()}), 1, time.Hour)
	edit := func(old, replacement string) func(string) error {
		return func(dir string) error {
			path := filepath.Join(dir, storeFolder, identityFile)
			text, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
		}
	}
	for name, c := range map[string]struct {
		spoil      func(dir string) error
		join, want string
	}{
		"another cluster's": {func(string) error { return nil }, otherCluster, "but the token is for cluster"},
		"newer format":      {edit("hyrax 2 ", "hyrax 3 "), "", "newer Hyrax"},
		"damaged identity":  {edit(`"Founder":true`, `"Founder":false`), "", "is damaged"},
		"lost identity":     {func(dir string) error { return os.Remove(filepath.Join(dir, storeFolder, identityFile)) }, "", "no Hyrax node"},
		"someone's files": {func(dir string) error {
			return errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, "dfs", "name"), 0o755))
		}, "", `holds "dfs" but no Hyrax node`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			start(t, Config{Dir: dir}).Close()
			must(t, c.spoil(dir))
			before := contents(t, dir)
			refused(t, Config{Dir: dir, Join: c.join}, c.want)
			if !maps.Equal(before, contents(t, dir)) {
				t.Error("the directory was changed")
			}
		})
	}
}

func TestLostStateIsNeverANewStart(t *testing.T) {
	dir := t.TempDir()
	start(t, Config{Dir: dir}).Close()
	for _, name := range []string{"control", "namespace", "blocks", "zookeeper"} {
		store := filepath.Join(dir, storeFolder, name)
		must(t, os.Rename(store, store+".away"))
		refused(t, Config{Dir: dir}, name+" is missing or empty")
		must(t, os.Rename(store+".away", store))
	}
	start(t, Config{Dir: dir})
}

func TestLockedDirectoryAndBusyPort(t *testing.T) {
	first := start(t, Config{Dir: t.TempDir()})
	if _, err := tryStart(t, Config{Dir: first.config.Dir}); !errors.Is(err, daemon.ErrLocked) || !strings.Contains(err.Error(), "hyrax down") {
		t.Errorf("a locked directory gave %v", err)
	}
	join := joinToken(t, first, 1, time.Hour)
	ports := FreePorts()
	ports[mesh.Data] = first.self.Ports[mesh.Data]
	second := Config{Dir: t.TempDir(), Ports: ports, Join: join}
	refused(t, second, "--port data=NUMBER")
	second.Ports = nil
	start(t, second) // the failure did not spend the token
}

func TestFullDiskAtFirstStart(t *testing.T) {
	full := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	}))
	refused(t, Config{Dir: t.TempDir(), FS: full}, "Free some space")
}

// cutAtEachStep returns a disk, and a function that returns what would be left of it by a power cut, and by a kill, before each sync or rename
// of a path that holds the text within.
func cutAtEachStep(disk *vfs.MemFS, within string) (vfs.FS, func() []*vfs.MemFS) {
	var mu sync.Mutex
	var cuts []*vfs.MemFS
	watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData || op.Kind == errorfs.OpRename) && strings.Contains(op.Path, within) {
			mu.Lock()
			defer mu.Unlock()
			killed := vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))}
			cuts = append(cuts, disk.CrashClone(vfs.CrashCloneCfg{}), disk.CrashClone(killed))
		}
		return nil
	}))
	return watched, func() []*vfs.MemFS {
		mu.Lock()
		defer mu.Unlock()
		return cuts
	}
}

func TestKillOrPowerCutAtEachStepOfTheFirstStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	disk, cuts := cutAtEachStep(vfs.NewCrashableMem(), "")
	start(t, Config{Dir: dir, FS: disk}).Close()
	if len(cuts()) < 20 {
		t.Fatalf("the start had only %d steps", len(cuts()))
	}
	for step, cut := range cuts() {
		n, err := tryStart(t, Config{Dir: dir, FS: cut})
		if err != nil {
			t.Fatalf("after cut %d: %v", step, err)
		}
		n.Close()
	}
}

func TestKillOrPowerCutAtEachStepOfARestore(t *testing.T) {
	t.Parallel()
	dir, memory := t.TempDir(), vfs.NewCrashableMem()
	n := start(t, Config{Dir: dir, FS: memory})
	must(t, connect(t, n).Mkdir("/before", 0o755))
	file, err := n.Backup(t.Context(), t.TempDir())
	must(t, err)
	must(t, connect(t, n).Mkdir("/after", 0o755))
	n.Close()
	disk, cuts := cutAtEachStep(memory, "")
	_, err = Recover(t.Context(), Config{Dir: dir, FS: disk}, Recovery{Backup: file})
	must(t, err)
	outcomes := map[bool]int{}
	for step, cut := range cuts() {
		n := start(t, Config{Dir: dir, FS: cut})
		client, restored := connect(t, n), n.loadIdentity().Epoch != 0
		_, before := client.Stat("/before")
		if _, after := client.Stat("/after"); before != nil || restored != errors.Is(after, fs.ErrNotExist) {
			t.Fatalf("after cut %d, restored is %v, and the directories give %v and %v", step, restored, before, after)
		}
		outcomes[restored]++
		n.Close()
	}
	if len(outcomes) != 2 {
		t.Errorf("the cuts gave only %v", outcomes)
	}
}

func connect(t *testing.T, n *Node) *hdfs.Client {
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: n.Status().HDFS[0].String()})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func TestMkdirTheMomentThatThePortOpens(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	first := start(t, config)
	address := first.Status().HDFS[0]
	first.Close()
	made := make(chan error, 1)
	config.WrapListener = func(listener net.Listener) net.Listener {
		if listener.Addr().String() == address.String() { // nothing but the listener exists yet
			client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: address.String()})
			must(t, err)
			go func() { made <- errors.Join(client.Mkdir("/early", 0o755), client.Close()) }()
			time.Sleep(50 * time.Millisecond)
		}
		return listener
	}
	config.Ports = FreePorts()
	config.Ports[mesh.HDFS] = address.Port
	start(t, config)
	must(t, <-made)
}

func TestJoining(t *testing.T) {
	first := start(t, Config{Dir: t.TempDir()})
	once := joinToken(t, first, 1, time.Hour)
	refused(t, Config{Dir: t.TempDir(), Join: once[:len(once)-3]}, "not a whole join token")
	refused(t, Config{Dir: t.TempDir(), Join: joinToken(t, first, 1, time.Nanosecond)}, "used or has expired")

	second := start(t, Config{Dir: t.TempDir(), Join: " " + once[:40] + "\r\n" + once[40:] + "\n"})
	if status := second.Status(); len(status.HDFS) != 2 || second.Health(t.Context()).Voters != 1 || status.Cluster != first.Status().Cluster {
		t.Errorf("with two nodes: %+v", status)
	}
	refused(t, Config{Dir: t.TempDir(), Join: once}, "used or has expired")

	twice := joinToken(t, second, 2, time.Hour)
	third := start(t, Config{Dir: t.TempDir(), Join: twice})
	fourth := start(t, Config{Dir: t.TempDir(), Join: twice})
	if health := fourth.Health(t.Context()); health.Nodes != 4 || health.Voters != 3 || len(health.Silent) != 0 {
		t.Errorf("with four nodes: %+v", health)
	}

	// The founder is not special, and a member may come back elsewhere, with its spent token still on the command line.
	first.Close()
	third.Close()
	moved := third.config
	moved.Listen = loopback.Next()
	third = start(t, moved)
	joinToken(t, fourth, 1, time.Hour)
	if silent := third.Health(t.Context()).Silent; len(silent) != 1 || silent[0] != first.self.Address(mesh.HDFS) {
		t.Errorf("with the founder down, the silent voters are %v", silent)
	}
	if member, _ := third.mesh.Member(third.self.ID); member.Host != "127.0.0.2" || len(third.Status().HDFS) != 4 {
		t.Errorf("after moving: %+v", third.Status())
	}
	third.Close()
	refused(t, Config{Dir: moved.Dir, Embedded: true}, "one of a cluster of 4")
}

func FuzzIdentity(f *testing.F) {
	f.Add((&identity{Node: 1, Secret: []byte("secret")}).encode())
	f.Fuzz(func(t *testing.T, text []byte) {
		if id, err := decodeIdentity(text); err == nil {
			if _, err := decodeIdentity(id.encode()); err != nil {
				t.Fatalf("what was read cannot be written back: %v", err)
			}
		}
	})
}
