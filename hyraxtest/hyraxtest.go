// Package hyraxtest runs a Hyrax cluster inside a Go test. It needs no binary and takes no fixed port.
package hyraxtest

import (
	"testing"

	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/yarn"
)

// Options describe a test cluster. The zero value is one node on the real disk.
type Options struct {
	Nodes int
	// Racks gives the nodes their racks, such as /rack1, in order. It starts over if there are more nodes.
	Racks []string
	// TaskMemoryMB and TaskCores are what each node offers to tasks.
	TaskMemoryMB, TaskCores int
	// SimulatedDisk keeps the durable state in memory, where Kill and PowerCut drop every write that was not synced.
	SimulatedDisk bool
}

// Cluster is a running cluster, which stops when its test ends. Its nodes are numbered from 0.
// Call its methods from the test's own goroutine.
type Cluster struct{ nodes *nodetest.Cluster }

// Start returns a cluster that is ready. If the test fails, the nodes' logs are added to its output.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	configure := func(i int, config *node.Config) {
		config.Capacity = yarn.Resource{MemoryMB: options.TaskMemoryMB, VCores: options.TaskCores}
		if len(options.Racks) > 0 {
			config.Rack = options.Racks[i%len(options.Racks)]
		}
	}
	return &Cluster{nodetest.Start(t, nodetest.Options{Nodes: options.Nodes, SimulatedDisk: options.SimulatedDisk, Configure: configure})}
}

// Address lists every node, in the form that hdfs.Options.Cluster and HYRAX_CLUSTER take.
func (c *Cluster) Address() string { return c.nodes.Address() }

// NodeAddress is Address for one node. It stays the same across restarts.
func (c *Cluster) NodeAddress(i int) string { return c.nodes.NodeAddress(i) }

// WebAddress returns the host and port at which a node serves WebHDFS.
func (c *Cluster) WebAddress(i int) string { return c.nodes.WebAddress(i) }

// ZooKeeper returns the connect string for ZooKeeper's clients, with every node.
func (c *Cluster) ZooKeeper() string { return c.nodes.ZooKeeper() }

// ZooKeeperAddress is ZooKeeper for one node.
func (c *Cluster) ZooKeeperAddress(i int) string { return c.nodes.ZooKeeperAddress(i) }

// Dir returns a node's data directory.
func (c *Cluster) Dir(i int) string { return c.nodes.Dir(i) }

// Add joins a new node, and returns its number once it serves.
func (c *Cluster) Add() int { return c.nodes.Add() }

// Stop shuts a node down in good order.
func (c *Cluster) Stop(i int) { c.nodes.Stop(i) }

// Kill stops nodes with no word to anyone.
func (c *Cluster) Kill(nodes ...int) { c.nodes.Kill(nodes...) }

// PowerCut kills every node at once, and starts them again.
func (c *Cluster) PowerCut() { c.nodes.PowerCut() }

// Restart starts nodes that are down, and waits until they serve. Together with those that are up they must make a majority.
func (c *Cluster) Restart(nodes ...int) { c.nodes.Restart(nodes...) }
