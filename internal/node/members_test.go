package node_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/backup"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

type cluster struct {
	*nodetest.Cluster
	t *testing.T
}

func startCluster(t *testing.T, nodes int, configure func(int, *node.Config)) cluster {
	t.Parallel()
	return cluster{nodetest.Start(t, nodetest.Options{Nodes: nodes, Configure: configure}), t}
}

func (c cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c cluster) refused(err error, want string) {
	c.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		c.t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func (c cluster) await(what string, holds func() bool) {
	c.t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

// awaitVoters waits until the given nodes know that they, and no others, vote in every group.
func (c cluster) awaitVoters(nodes ...int) {
	c.t.Helper()
	var want []mesh.ID
	for _, i := range nodes {
		want = append(want, c.ID(i))
	}
	slices.Sort(want)
	for _, i := range nodes {
		for _, group := range c.Node(i).Groups() {
			c.await("the votes to move", func() bool { return slices.Equal(group.Status().Voters, want) })
		}
	}
}

// stopped waits for a node to stop by itself, and returns why.
func (c cluster) stopped(i int) error {
	c.t.Helper()
	c.await("a node to stop", func() bool { return c.Node(i).Err() != nil })
	return c.Reap(i)
}

// comesBack starts a node that may not run. If the others are slow to say so, it starts and then stops.
func (c cluster) comesBack(i int) error {
	c.t.Helper()
	if err := c.Launch(i); err != nil {
		return err
	}
	return c.stopped(i)
}

func (c cluster) client(i int) *hdfs.Client {
	client, err := hdfs.Connect(c.t.Context(), hdfs.Options{Cluster: c.NodeAddress(i)})
	c.must(err)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// write makes a file that holds its name. With one replica, that is on node i.
func (c cluster) write(i int, name string, replicas int) {
	c.t.Helper()
	w, err := c.client(i).CreateWith(name, hdfs.CreateOptions{Replication: replicas})
	c.must(err)
	_, err = io.WriteString(w, name)
	c.must(errors.Join(err, w.Close()))
}

func (c cluster) expect(i int, names ...string) {
	c.t.Helper()
	for _, name := range names {
		if got, err := c.client(i).ReadFile(name); err != nil || string(got) != name {
			c.t.Fatalf("%s holds %q, %v", name, got, err)
		}
	}
}

func (c cluster) recover(i int, recovery node.Recovery) (node.Recovered, error) {
	return node.Recover(c.t.Context(), *c.Config(i), recovery)
}

func TestVotesSpreadOverRacksAndLeaveTheDead(t *testing.T) {
	c := startCluster(t, 5, func(i int, config *node.Config) {
		config.Rack, config.Site.DeadAfter = []string{"/a", "/a", "/b", "/b", "/c"}[i], 2*time.Second
	})
	c.await("a vote on each rack", func() bool {
		roster, racks := c.Node(0).Roster(), map[string]bool{}
		for _, member := range roster.Members {
			racks[member.Rack] = racks[member.Rack] || slices.Contains(roster.Voters, member.ID)
		}
		return racks["/a"] && racks["/b"] && racks["/c"]
	})
	c.awaitVoters(0, 2, 4)
	c.Kill(0)
	c.awaitVoters(1, 2, 4)
	c.Kill(2) // without the first move, that would have been the majority
	c.awaitVoters(1, 3, 4)
	c.write(1, "/file", 3)

	c.Config(0).Voters = 5
	c.Restart(0, 2)
	c.awaitVoters(0, 1, 2, 3, 4)
	c.Kill(1, 3)
	c.expect(0, "/file")
}

func TestRemoval(t *testing.T) {
	c := startCluster(t, 4, nil)
	remove := func(i int, force bool) error {
		return c.Node(1).Remove(t.Context(), node.Removal{Node: c.ID(i), Force: force})
	}
	c.write(2, "/only", 1)
	c.refused(remove(0, false), "is not decommissioned")
	c.must(remove(0, true))
	c.refused(c.stopped(0), "was removed")
	c.awaitVoters(1, 2, 3)

	c.Stop(2)
	c.refused(remove(2, false), "only copy within reach of 1 blocks")
	c.Restart(2)
	c.Stop(3)
	c.must(remove(3, false))
	c.must(remove(3, false))
	if status := c.Node(1).Status(); len(status.HDFS) != 2 {
		t.Errorf("the members are at %v", status.HDFS)
	}
	c.refused(c.comesBack(3), "was removed")
	c.expect(1, "/only")

	c.must(remove(2, true))
	c.refused(c.stopped(2), "was removed")
	c.refused(remove(1, true), "no majority")
	c.Stop(1)
	c.refused(c.Launch(3), "was removed") // with no one left to say so
	c.Restart(1)
	c.write(1, "/alone", 1)
}

func TestEmptiedVoterRejoinsAtItsAddress(t *testing.T) {
	c := startCluster(t, 3, nil)
	old := c.Node(0).Roster().Members[2]
	c.Stop(2)
	c.must(os.RemoveAll(c.Dir(2)))
	c.Config(2).Ports, c.Config(2).Join = old.Ports, c.Token(0)
	c.Restart(2)
	c.awaitVoters(0, 1, 2)
	if status := c.Node(2).Status(); c.ID(2) == old.ID || len(status.HDFS) != 3 || status.HDFS[0] != old.Address(mesh.HDFS) {
		t.Fatalf("node %s came back as %s among %v", old.ID, c.ID(2), status.HDFS)
	}
	c.must(c.Node(2).Remove(t.Context(), node.Removal{Node: old.ID}))
	c.write(2, "/file", 3)
	c.Kill(0)
	c.expect(2, "/file")
}

func TestLeaderlessNodeHangsUp(t *testing.T) {
	c := startCluster(t, 3, nil)
	sockets := make(chan net.Conn, 2)
	client := rpc.NewClient(rpc.ClientConfig{Addresses: []string{c.NodeAddress(0)}, User: "root", Dial: func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		sockets <- conn
		return conn, err
	}})
	defer client.Close()
	_, err := node.StatusMethod.Call(t.Context(), client, &struct{}{})
	c.must(err)
	socket := <-sockets
	c.Kill(1, 2)
	c.await("the node to hang up", func() bool { return socket.SetWriteDeadline(time.Time{}) != nil })
	_, err = node.StatusMethod.Call(t.Context(), client, &struct{}{})
	c.must(err)
}

func TestRecoveryAfterALostMajority(t *testing.T) {
	c := startCluster(t, 4, nil)
	c.write(0, "/everywhere", 4)
	c.write(1, "/on1", 1)
	c.expect(3, "/on1")
	c.must(c.Node(3).Groups()["namespace"].WriteImage(t.Context(), io.Discard)) // so it has caught up
	c.Stop(3)
	_, err := c.recover(3, node.Recovery{})
	c.refused(err, "still works")
	c.write(0, "/later", 1)
	c.Kill(1, 2)
	c.await("the leader to go", func() bool { return c.Node(0).Groups()["namespace"].Status().Leader == 0 })
	_, err = c.recover(3, node.Recovery{})
	c.refused(err, "newer metadata")
	_, err = c.recover(0, node.Recovery{})
	c.refused(err, "hyrax down")

	done, err := c.recover(3, node.Recovery{Force: true})
	if c.must(err); len(done.Others) != 3 || done.End.Time.IsZero() {
		t.Errorf("got %+v", done)
	}
	// Old voters that cannot reach the new one are a majority among themselves, until they can.
	c.Restart(1)
	c.write(1, "/astray", 1)
	c.Restart(3)
	c.await("their leader to stop", func() bool { return c.Node(0).Err() != nil || c.Node(1).Err() != nil })
	order := []int{0, 1}
	if c.Node(0).Err() == nil {
		slices.Reverse(order)
	}
	for _, i := range order { // the other learns of it once the leader is gone
		c.refused(c.stopped(i), "--join TOKEN")
	}
	c.refused(c.comesBack(2), "--join TOKEN")
	c.write(3, "/new", 1)

	for i := range 3 {
		c.Config(i).Join = c.Token(3)
		c.Restart(i)
	}
	c.await("three voters", func() bool { return c.Node(3).Health(t.Context()).Voters == 3 })
	c.expect(0, "/everywhere", "/on1", "/new")
	for _, name := range []string{"/later", "/astray"} {
		if _, err := c.client(1).Stat(name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	c.write(1, "/rejoined", 4)
	c.Stop(1)
	c.Restart(1) // with its spent token
}

func TestRecoveryKeepsWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	c := cluster{nodetest.Start(t, nodetest.Options{Nodes: 3, SimulatedDisk: true}), t}
	c.Stop(2) // so that both others hold each change, though a follower hears last that it is committed
	c.write(0, "/file", 2)
	c.Kill(0, 1)
	c.must(c.Launch(1)) // to pick up the disk that the cut left
	c.Stop(1)
	_, err := c.recover(1, node.Recovery{})
	c.must(err)
	c.Restart(1)
	c.expect(1, "/file")
}

func TestRestore(t *testing.T) {
	c := startCluster(t, 3, nil)
	c.write(1, "/on1", 1)
	c.write(0, "/on0", 1)
	file, err := c.Node(2).Backup(t.Context(), t.TempDir())
	c.must(err)
	c.write(0, "/later", 3)

	// A trial elsewhere does not disturb the cluster.
	trial := node.Config{Dir: t.TempDir(), Ports: node.FreePorts()}
	_, err = node.Recover(t.Context(), trial, node.Recovery{Backup: file})
	c.refused(err, "still works")
	_, err = node.Recover(t.Context(), trial, node.Recovery{Backup: file, Force: true})
	c.must(err)
	n, err := node.Start(t.Context(), trial)
	c.must(err)
	defer n.Close()
	c.must(n.AwaitReady(t.Context()))
	c.write(1, "/during", 3)
	n.Close()

	for i := range 3 {
		c.Stop(i)
	}
	c.must(os.RemoveAll(filepath.Join(c.Dir(0), "store", "control")))
	done, err := c.recover(0, node.Recovery{Backup: filepath.Dir(file)})
	c.must(err)
	if _, err := os.Stat(filepath.Join(done.Aside, "namespace", "state")); err != nil || done.Backup != file {
		t.Fatalf("got %+v, %v", done, err)
	}
	c.Restart(0)
	for i := 1; i < 3; i++ {
		c.Config(i).Join = c.Token(0)
		c.Restart(i)
	}
	c.awaitVoters(0, 1, 2)
	c.write(2, "/new", 3)
	c.expect(2, "/on0", "/on1", "/new")
	if _, err := c.client(1).Stat("/later"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a file from after the backup gives %v", err)
	}
}

func TestRestoreRefusesWhatItShould(t *testing.T) {
	c := startCluster(t, 1, nil)
	c.write(0, "/file", 1)
	file, err := c.Node(0).Backup(t.Context(), t.TempDir())
	c.must(err)
	c.Stop(0)
	other := cluster{nodetest.Start(t, nodetest.Options{}), t}
	other.Stop(0)
	_, err = other.recover(0, node.Recovery{Backup: file})
	c.refused(err, "another cluster")
	_, err = node.Recover(t.Context(), node.Config{Dir: t.TempDir()}, node.Recovery{})
	c.refused(err, "holds no node")

	identity := filepath.Join(c.Dir(0), "store", "identity")
	before, _ := os.ReadFile(identity)
	_, err = c.recover(0, node.Recovery{Backup: file, DryRun: true})
	if after, _ := os.ReadFile(identity); err != nil || !bytes.Equal(before, after) {
		t.Errorf("a dry run gave %v, and left %s", err, after)
	}
	c.must(os.WriteFile(identity, []byte("damaged"), 0o600))
	c.refused(c.Launch(0), "hyrax admin restore")
	_, err = c.recover(0, node.Recovery{Backup: file})
	c.must(err)
	c.Restart(0)
	c.expect(0, "/file")
}

func TestScheduledBackups(t *testing.T) {
	dir, blocked := t.TempDir(), filepath.Join(t.TempDir(), "file")
	c := startCluster(t, 1, func(_ int, config *node.Config) {
		if err := os.WriteFile(blocked, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		config.Backup = node.BackupSchedule{Dirs: []string{blocked, dir}, Every: 20 * time.Millisecond, Keep: 2}
	})
	byHand, err := c.Node(0).Backup(t.Context(), dir)
	c.must(err)
	c.await("four backups", func() bool { return strings.Count(c.Log(), "backed up the metadata") >= 4 })
	c.Stop(0)
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	if len(files) != 3 || !slices.Contains(files, byHand) || !strings.Contains(c.Log(), "a scheduled backup failed") {
		t.Errorf("left %q", files)
	}
	for _, file := range files {
		opened, err := backup.Open(file)
		c.must(err)
		c.must(opened.Close())
	}
}

func TestLostDataDirectoryBesideItsDisk(t *testing.T) {
	c := startCluster(t, 1, func(_ int, config *node.Config) { config.Rack, config.Site.Disks = "/left", []string{t.TempDir()} })
	c.write(0, "/file", 1)
	file, err := c.Node(0).Backup(t.Context(), t.TempDir())
	c.must(err)
	c.Stop(0)
	c.must(os.RemoveAll(c.Dir(0)))
	c.refused(c.Launch(0), "hyrax admin restore BACKUP --as "+c.ID(0).String())
	_, err = c.recover(0, node.Recovery{Backup: file, As: c.ID(0)})
	c.must(err)
	c.Config(0).Rack = ""
	c.Restart(0)
	if c.expect(0, "/file"); c.Node(0).Roster().Members[0].Rack != "/left" {
		t.Errorf("started with no rack, the node is %+v", c.Node(0).Roster().Members[0])
	}
}
