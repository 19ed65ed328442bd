//go:build compat

package compat

import (
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/hyrax-data/hyrax/compat/harness"
)

var zooKeeperSeed = flag.Int("zookeeper-seed", 1, "the seed of the differential test of ZooKeeper")

var ensemble = []string{"127.0.0.1:2181", "127.0.0.2:2181", "127.0.0.3:2181"}

func zooKeeperFixture(name string) string {
	return filepath.Join(harness.Root(), "compat", "testdata", "zookeeper", name)
}

func zooKeeperProgram(name string, args ...string) *exec.Cmd {
	return exec.Command(harness.Peer("zookeeper/run"), append([]string{zooKeeperFixture(name)}, args...)...)
}

func TestRandomZooKeeperCallsMatchApache(t *testing.T) {
	calls := 100_000
	if testing.Short() {
		calls = 4000
	}
	dir := t.TempDir()
	apache, err := harness.Start(dir, exec.Command(harness.Peer("zookeeper/up"), dir))
	keep(t, apache, err)
	startHyrax(t, "--listen", "127.0.0.2")
	output := run(t, zooKeeperProgram("Differential.java", ensemble[1], ensemble[0], strconv.Itoa(*zooKeeperSeed), strconv.Itoa(calls)))
	if t.Log(output); !strings.HasSuffix(output, ": all agree\n") {
		t.Fail()
	}
}

func TestZooKeeperClients(t *testing.T) {
	startHyrax(t, "--nodes", "3")
	t.Run("Curator", func(t *testing.T) {
		want := "lock\natomic long\nbarrier\ncache\nchroot\na large node is refused\none leader\nanother leader\n"
		if got := run(t, zooKeeperProgram("Recipes.java", ensemble...)); got != want {
			t.Errorf("only these passed:\n%s", got)
		}
	})
	t.Run("kazoo", func(t *testing.T) {
		python, err := harness.PythonWith("kazoo")
		if err != nil {
			t.Fatal(err)
		}
		if got := run(t, exec.Command(python, zooKeeperFixture("kazoo_client.py"), strings.Join(ensemble, ","))); got != "ok\n" {
			t.Error(got)
		}
	})
	t.Run("go-zookeeper", testGoZooKeeper)
}

func connectZooKeeper(t *testing.T, hosts ...string) *zk.Conn {
	t.Helper()
	conn, _, err := zk.Connect(hosts, 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func testGoZooKeeper(t *testing.T) {
	holder, other, open := connectZooKeeper(t, ensemble[0]), connectZooKeeper(t, ensemble[1]), zk.WorldACL(zk.PermAll)
	_, _, created, err := other.ExistsW("/go")
	_, multiErr := holder.Multi(&zk.CreateRequest{Path: "/go", Acl: open}, &zk.SetDataRequest{Path: "/go", Data: []byte("data"), Version: 0})
	if err = errors.Join(err, multiErr, zk.NewLock(holder, "/go/lock", open).Lock()); err != nil {
		t.Fatal(err)
	}
	event := <-created
	data, stat, err := other.Get("/go")
	if got := fmt.Sprint(event.Type, " ", string(data), " ", stat.Version, " ", err); got != "EventNodeCreated data 1 <nil>" {
		t.Error(got)
	}
	locked := make(chan error, 1)
	go func() { locked <- zk.NewLock(other, "/go/lock", open).Lock() }()
	select {
	case err := <-locked:
		t.Fatalf("two hold the lock: %v", err)
	case <-time.After(200 * time.Millisecond):
	}
	if holder.Close(); <-locked != nil {
		t.Error("the lock did not pass on")
	}
	if alive := zk.FLWRuok(ensemble, 5*time.Second); fmt.Sprint(alive) != "[true true true]" {
		t.Errorf("ruok gives %v", alive)
	}
	// It fails to parse its own connection, which has no session.
	if clients, _ := zk.FLWCons(ensemble[1:2], 5*time.Second); !slices.ContainsFunc(clients[0].Clients, func(c *zk.ServerClient) bool { return c.SessionID == other.SessionID() }) {
		t.Errorf("cons gives %+v", clients[0])
	}
}
