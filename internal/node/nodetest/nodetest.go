// Package nodetest runs a cluster inside a test. It is hyraxtest, with the nodes and their configuration in reach.
package nodetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
)

const startTimeout = time.Minute

// Options describe a test cluster. The zero value is one node on the real disk.
type Options struct {
	Nodes int
	// SimulatedDisk keeps the durable state in memory, where Kill and PowerCut drop every write that was not synced.
	SimulatedDisk bool
	// Configure may change a node's configuration, in which Site starts as site.Default. It runs once for each node.
	Configure func(i int, config *node.Config)
}

// Cluster is a running cluster, which stops when its test ends. Its nodes are numbered from 0.
// Call its methods from the test's own goroutine.
type Cluster struct {
	t       testing.TB
	options Options
	dir     string
	log     *sharedLog
	members []*member
}

type member struct {
	config  node.Config
	disk    *vfs.MemFS  // nil on the real disk
	status  node.Status // as of its last start
	id      mesh.ID
	running *node.Node
	sockets *sockets
}

// Start returns a cluster that is ready. If the test fails, the nodes' logs are added to its output.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options, dir: t.TempDir(), log: new(sharedLog)}
	t.Cleanup(func() {
		for i := range c.members {
			c.Stop(i)
		}
		if t.Failed() {
			t.Logf("the cluster's log:\n%s", c.log.String())
		}
	})
	for range max(options.Nodes, 1) {
		c.Add()
	}
	return c
}

// Add joins a new node through one that is up, and returns its number once it serves.
func (c *Cluster) Add() int {
	c.t.Helper()
	i := len(c.members)
	m := &member{config: node.Config{
		Dir: datadir.Numbered(c.dir, i+1), Ports: node.FreePorts(), Site: site.Default,
		Console: c.log.labelled("node " + strconv.Itoa(i) + ": "),
	}}
	if c.options.SimulatedDisk {
		m.disk = vfs.NewCrashableMem()
	}
	if up := slices.IndexFunc(c.members, func(m *member) bool { return m.running != nil }); up >= 0 {
		m.config.Join = c.Token(up)
	} else if i > 0 {
		c.check(errors.New("no node is up for a new one to join"))
	}
	if c.options.Configure != nil {
		c.options.Configure(i, &m.config)
	}
	c.members = append(c.members, m)
	c.Restart(i)
	return i
}

// Node returns a node that is up, or nil.
func (c *Cluster) Node(i int) *node.Node { return c.members[i].running }

// ID returns a node's id, also while it is down.
func (c *Cluster) ID(i int) mesh.ID { return c.members[i].id }

// Config returns a node's configuration. A change takes effect at its next start.
func (c *Cluster) Config(i int) *node.Config { return &c.members[i].config }

// Address lists every node, in the form that hdfs.Options.Cluster and HYRAX_CLUSTER take.
func (c *Cluster) Address() string { return c.list(c.NodeAddress) }

func (c *Cluster) list(address func(int) string) string {
	var addresses []string
	for i := range c.members {
		addresses = append(addresses, address(i))
	}
	return strings.Join(addresses, ",")
}

// NodeAddress is Address for one node. It stays the same across restarts.
func (c *Cluster) NodeAddress(i int) string { return c.members[i].status.HDFS[0].String() }

// WebAddress returns the host and port at which a node serves WebHDFS.
func (c *Cluster) WebAddress(i int) string { return c.members[i].status.Web[0].String() }

// ZooKeeperAddress returns the host and port at which a node serves ZooKeeper's clients.
func (c *Cluster) ZooKeeperAddress(i int) string { return c.members[i].status.ZooKeeper[0].String() }

// ZooKeeper returns the connect string of the whole ensemble.
func (c *Cluster) ZooKeeper() string { return c.list(c.ZooKeeperAddress) }

// Dir returns a node's data directory.
func (c *Cluster) Dir(i int) string { return c.members[i].config.Dir }

// Stop shuts a node down in good order.
func (c *Cluster) Stop(i int) { c.stop(i, (*node.Node).Close) }

func (c *Cluster) stop(i int, how func(*node.Node)) {
	if err := c.members[i].stop(how); err != nil {
		c.t.Errorf("node %d had failed: %v", i, err)
	}
}

// Reap kills a node that may have stopped by itself, and returns why it did. Its disk stays as it is.
func (c *Cluster) Reap(i int) error {
	c.members[i].sockets.sever()
	return c.members[i].stop((*node.Node).Kill)
}

func (m *member) stop(how func(*node.Node)) error {
	if m.running == nil {
		return nil
	}
	err := m.running.Err()
	how(m.running)
	m.running = nil
	return err
}

// Sever closes the sockets of nodes that are about to be killed.
func (c *Cluster) Sever(nodes ...int) {
	for _, i := range nodes {
		c.members[i].sockets.sever()
	}
}

// Kill stops nodes with no word to anyone.
func (c *Cluster) Kill(nodes ...int) {
	// Once no answer can leave these nodes, it no longer matters that their disks stop at different moments.
	c.Sever(nodes...)
	for _, i := range nodes {
		if m := c.members[i]; m.disk != nil {
			m.disk = m.disk.CrashClone(vfs.CrashCloneCfg{})
		}
	}
	for _, i := range nodes {
		c.stop(i, (*node.Node).Kill)
	}
}

// PowerCut kills every node at once, and starts them again.
func (c *Cluster) PowerCut() {
	c.t.Helper()
	var all []int
	for i := range c.members {
		all = append(all, i)
	}
	c.Kill(all...)
	c.Restart(all...)
}

// Restart starts nodes that are down, and waits until they serve. Together with those that are up they must make a majority.
func (c *Cluster) Restart(nodes ...int) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), startTimeout)
	defer cancel()
	for _, i := range nodes {
		c.check(c.Launch(i))
	}
	for _, i := range nodes {
		c.check(c.Await(ctx, i))
	}
}

// Launch starts a node that is down, and does not wait for it.
func (c *Cluster) Launch(i int) (err error) {
	m := c.members[i]
	if m.running != nil {
		return errors.New("the node is running: call Stop or Kill first")
	}
	if m.disk != nil {
		m.config.FS = m.disk
	}
	m.sockets = new(sockets)
	m.running, err = node.Start(c.t.Context(), m.sockets.watch(m.config))
	return err
}

// Await waits until a node that was launched serves.
func (c *Cluster) Await(ctx context.Context, i int) error {
	m := c.members[i]
	err := m.running.AwaitReady(ctx)
	if err == nil {
		m.status, m.id = m.running.Status(), m.running.ID()
	}
	return err
}

// Token returns a join token from a node that is up.
func (c *Cluster) Token(i int) string {
	c.t.Helper()
	token, err := c.members[i].running.IssueToken(c.t.Context(), node.TokenRequest{Uses: 1, Lifetime: startTimeout})
	c.check(err)
	return token
}

// Note adds a line to the log.
func (c *Cluster) Note(line string) { fmt.Fprintln(c.log.labelled("test:   "), line) }

// Log returns what the nodes have logged.
func (c *Cluster) Log() string { return c.log.String() }

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("the test cluster: %v", err)
	}
}
