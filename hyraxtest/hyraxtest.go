// Package hyraxtest runs a Hyrax cluster inside a Go test. It needs no binary and takes no fixed port.
package hyraxtest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/yarn"
)

const startTimeout = time.Minute

// Options describe a test cluster. The zero value is one node on the real disk.
type Options struct {
	Nodes int
	// TaskMemoryMB and TaskCores are what each node offers to tasks.
	TaskMemoryMB, TaskCores int
	// SimulatedDisk keeps the durable state in memory, where Kill and PowerCut drop every write that was not synced.
	SimulatedDisk bool
}

// Cluster is a running cluster, which stops when its test ends. Its nodes are numbered from 0.
// Call its methods from the test's own goroutine.
type Cluster struct {
	t       testing.TB
	members []*member
}

type member struct {
	config  node.Config
	disk    *vfs.MemFS // nil on the real disk
	address string
	running *node.Node
	sockets *sockets
}

// Start returns a cluster that is ready. If the test fails, the nodes' logs are added to its output.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, dir, log := &Cluster{t: t}, t.TempDir(), new(sharedLog)
	t.Cleanup(func() {
		for i := range c.members {
			c.Stop(i)
		}
		if t.Failed() {
			t.Logf("the cluster's log:\n%s", log.String())
		}
	})
	for i := range max(options.Nodes, 1) {
		m := &member{config: node.Config{
			Dir: datadir.Numbered(dir, i+1), Ports: node.FreePorts(), Console: log.labelled("node " + strconv.Itoa(i) + ": "),
			Capacity: yarn.Resource{MemoryMB: options.TaskMemoryMB, VCores: options.TaskCores},
		}}
		if options.SimulatedDisk {
			m.disk = vfs.NewCrashableMem()
		}
		if i > 0 {
			var err error
			m.config.Join, err = c.members[0].running.IssueToken(t.Context(), node.TokenRequest{Uses: 1, Lifetime: startTimeout})
			c.check(err)
		}
		c.members = append(c.members, m)
		c.Restart(i)
	}
	return c
}

// Address lists every node, in the form that hdfs.Options.Cluster and HYRAX_CLUSTER take.
func (c *Cluster) Address() string {
	var addresses []string
	for _, m := range c.members {
		addresses = append(addresses, m.address)
	}
	return strings.Join(addresses, ",")
}

// NodeAddress is Address for one node. It stays the same across restarts.
func (c *Cluster) NodeAddress(i int) string { return c.members[i].address }

// Dir returns a node's data directory.
func (c *Cluster) Dir(i int) string { return c.members[i].config.Dir }

// Stop shuts a node down in good order.
func (c *Cluster) Stop(i int) {
	if m := c.members[i]; m.running != nil {
		if err := m.running.Err(); err != nil {
			c.t.Errorf("node %d had failed: %v", i, err)
		}
		m.running.Close()
		m.running = nil
	}
}

// Kill stops nodes with no word to anyone.
func (c *Cluster) Kill(nodes ...int) {
	// Once no answer can leave these nodes, it no longer matters that their disks stop at different moments.
	for _, i := range nodes {
		c.members[i].sockets.sever()
	}
	for _, i := range nodes {
		if m := c.members[i]; m.disk != nil {
			m.disk = m.disk.CrashClone(vfs.CrashCloneCfg{})
		}
	}
	for _, i := range nodes {
		c.Stop(i)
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
		c.check(c.members[i].start(ctx))
	}
	for _, i := range nodes {
		m := c.members[i]
		c.check(m.running.AwaitReady(ctx))
		m.address = m.running.Status().HDFS[0].String()
	}
}

func (m *member) start(ctx context.Context) (err error) {
	if m.running != nil {
		return errors.New("the node is running: call Stop or Kill first")
	}
	m.sockets = new(sockets)
	m.config.WrapListener = m.sockets.watch
	if m.disk != nil {
		m.config.FS = m.disk
	}
	m.running, err = node.Start(ctx, m.config)
	return err
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("hyraxtest: %v", err)
	}
}
