// Package storm runs whole nodes in a test, on faulty disks, networks and clocks. It knows no service's calls.
package storm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/faults"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	syncTime  = 2 * time.Millisecond
	deadAfter = 1500 * time.Millisecond
	// Patience is how long a healed cluster gets for each thing that it must do unaided.
	Patience = time.Minute
)

// Cluster is a cluster on simulated machines. Only PowerCuts may be called from other goroutines than the test's.
type Cluster struct {
	*nodetest.Cluster
	Machines []*Machine
	Network  faults.Network
	// Target names the group whose leader faults are aimed at. It starts as "namespace".
	Target string

	t         testing.TB
	random    *rand.Rand
	powerCuts atomic.Int64
}

// Machine is what a node runs on.
type Machine struct {
	Disk  *faults.Disk
	Clock faults.Clock

	excused bool // its disk has been failing since the node started, so the node may stop
	mended  bool // its disk gave errors, after which it is trusted again only at a start
	lost    bool
}

var clusters atomic.Uint32

// Start returns a healthy cluster. From four nodes on, it has two racks.
func Start(t testing.TB, seed uint64, nodes int) *Cluster {
	c := &Cluster{Target: "namespace", t: t, random: rand.New(rand.NewPCG(seed, 0))}
	// With addresses of its own, a node that is down cannot lose its ports to one of another cluster.
	subnet := [4]byte{127, byte(1 + os.Getpid()%250), byte(clusters.Add(1))}
	c.Cluster = nodetest.Start(t, nodetest.Options{Nodes: nodes, Configure: func(i int, config *node.Config) {
		m := &Machine{Disk: faults.NewDisk(c.random.Uint64(), syncTime)}
		c.Machines = append(c.Machines, m)
		config.FS, config.Now, config.Site.DeadAfter = m.Disk.FS(), m.Clock.Now, deadAfter
		config.Dial, config.WrapListener = c.Network.Dial(i), c.Network.Listen(i)
		if subnet[3] = byte(i + 1); runtime.GOOS == "linux" {
			config.Listen = netip.AddrFrom4(subnet)
		}
		if nodes > 3 {
			config.Rack = fmt.Sprint("/rack", i%2)
		}
	}})
	return c
}

// PowerCuts goes up by one as a power cut begins, and again as it ends.
func (c *Cluster) PowerCuts() int64 { return c.powerCuts.Load() }

// Present returns the nodes that are not lost for good.
func (c *Cluster) Present() (nodes []int) {
	for i, m := range c.Machines {
		if !m.lost {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// Kill ends nodes as kill -9 does. Heal starts them again.
func (c *Cluster) Kill(nodes ...int) { c.crash((*faults.Disk).Kill, nodes) }

// CutPower is Kill, and the machines lose what they had not synced.
func (c *Cluster) CutPower(nodes ...int) {
	c.powerCuts.Add(1)
	c.crash((*faults.Disk).CutPower, nodes)
	c.powerCuts.Add(1)
}

// Lose ends a node for good.
func (c *Cluster) Lose(i int) {
	c.note("lose node %d", i)
	c.CutPower(i)
	c.Machines[i].lost = true
}

func (c *Cluster) crash(stopDisk func(*faults.Disk), nodes []int) {
	// Once no answer can leave these nodes, it no longer matters that their disks stop at different moments.
	c.Sever(nodes...)
	for _, i := range nodes {
		stopDisk(c.Machines[i].Disk)
	}
	for _, i := range nodes {
		if err := c.Reap(i); err != nil && !c.Machines[i].excused {
			c.t.Errorf("node %d stopped with a sound disk: %v", i, err)
		}
	}
}

// Heal ends every fault, and starts the nodes that are down or have stopped, as a service manager would.
// It also restarts those whose disks gave errors. It does not wait for them.
func (c *Cluster) Heal() error {
	c.Network.Heal()
	for _, i := range c.Present() {
		m := c.Machines[i]
		m.Disk.Set(faults.Trouble{})
		m.Clock.Set(0)
		if n := c.Node(i); n != nil && (m.mended || n.Err() != nil) {
			c.Kill(i)
		}
		if c.Node(i) == nil {
			c.Config(i).FS, m.excused, m.mended = m.Disk.FS(), false, false
			if err := c.Launch(i); err != nil {
				return fmt.Errorf("node %d does not start: %w", i, err)
			}
		}
	}
	return nil
}

// Settle heals the cluster, and waits until every node serves.
func (c *Cluster) Settle() error {
	return Eventually(c.t.Context(), func(ctx context.Context) error {
		err := c.Heal() // again each time, since a node may learn late of a write that failed
		for _, i := range c.Present() {
			if err == nil {
				err = c.Await(ctx, i)
			}
		}
		return err
	})
}

// Agree waits until all nodes have applied the same entries, and returns an error if their states then differ.
func (c *Cluster) Agree() error {
	var disagreement error
	err := Eventually(c.t.Context(), func(context.Context) error {
		nodes := c.Present()
		for _, name := range slices.Sorted(maps.Keys(c.Node(nodes[0]).Groups())) {
			var first replog.Digest
			for _, i := range nodes {
				switch digest, err := c.Node(i).Groups()[name].Digest(); {
				case err != nil:
					return err
				case i == nodes[0]:
					first = digest
				case digest.Index != first.Index:
					return fmt.Errorf("in the %s group node %d is at entry %d, and node %d at %d", name, nodes[0], first.Index, i, digest.Index)
				case digest != first:
					disagreement = fmt.Errorf("in the %s group nodes %d and %d differ after entry %d", name, nodes[0], i, digest.Index)
				}
			}
		}
		return nil
	})
	return errors.Join(disagreement, err)
}

// Eventually repeats try until it succeeds. After Patience it returns the last error that try gave in good time.
func Eventually(ctx context.Context, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var last error
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := try(ctx)
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if err == nil {
			return nil
		}
		if !wait.Sleep(ctx, pause) {
			return fmt.Errorf("after %v: %w", Patience, last)
		}
	}
}
