package repair_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/node"
)

const large = 2 << 20 // enough for a replica to have a file of its own

func TestDeadNodesReplicasAreCopiedAndItsReturnLeavesNoSurplus(t *testing.T) {
	c := start(t, 4, func(_ int, config *node.Config) { config.Site.DeadAfter = time.Second })
	c.write("/small", 40*512, 3, 512)
	c.write("/large", large, 3, 0)
	c.Kill(0)
	c.awaitReplicas(3)
	c.Restart(0)
	c.awaitReplicas(3)
}

func TestNodeThatMissedWritesCatchesUp(t *testing.T) {
	c := start(t, 3, nil)
	c.write("/appended", 700, 3, 0)
	c.write("/cut", 2000, 3, 0)
	c.Kill(1)
	c.write("/new", 900, 3, 0)
	w, err := c.client.Append("/appended")
	must(t, err)
	_, err = w.Write([]byte("more"))
	must(t, err, w.Close())
	if done, err := c.client.Truncate("/cut", 1234); !done {
		t.Fatalf("the truncation is not done: %v", err)
	}
	c.files["/appended"], c.files["/cut"] = append(c.files["/appended"], "more"...), c.files["/cut"][:1234]
	c.Restart(1)
	c.awaitReplicas(3)

	c.Kill(0)
	c.checkFiles()
}

func TestDamagedReplicaIsReplaced(t *testing.T) {
	for name, scanPeriod := range map[string]time.Duration{"found by a reader": 0, "found by the scanner": 100 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			c := start(t, 3, func(_ int, config *node.Config) { config.Site.ScanPeriod = scanPeriod })
			c.write("/f", large, 3, 0)
			c.spoil(0, 5000)
			c.await(func() error {
				if scanPeriod == 0 {
					c.checkFiles()
				}
				if !c.sound(0, c.files["/f"]) {
					return errors.New("the replica is still damaged")
				}
				return nil
			})
			c.awaitReplicas(3)
		})
	}
}

func TestNothingIsDeletedWithoutASoundReplica(t *testing.T) {
	c := start(t, 3, nil)
	c.write("/f", large, 3, 0)
	for i := range 3 { // a false report is cleared
		c.accuse(c.blocks()[0], c.ID(i))
	}
	c.awaitReplicas(3)

	for i := range 3 {
		c.spoil(i, 100_000)
	}
	must(t, c.client.SetReplication("/f", 1))
	c.await(func() error {
		if b := c.blocks()[0]; len(b.Damaged) < 2 {
			return fmt.Errorf("the damage is not known: %+v", b)
		}
		return nil
	})
	c.await(func() error {
		stats, err := hdfspb.GetFsReplicatedBlockStats.Call(t.Context(), c.calls, &hdfspb.GetFsReplicatedBlockStatsRequestProto{})
		if stats.GetMissingBlocks() != 1 {
			return errors.Join(err, fmt.Errorf("the report is %v", stats))
		}
		return nil
	})
	for i := range 3 {
		if len(c.plainFiles(c.Dir(i))) != 1 {
			t.Errorf("node %d has lost what was left of the block", i)
		}
	}
}

func TestReplicasDamagedInDifferentPlacesMendEachOther(t *testing.T) {
	c := start(t, 3, nil)
	c.write("/f", large, 3, 0)
	for i := range 3 {
		c.spoil(i, 100_000+int64(i)*512)
		c.spoil(i, large-1-int64(i)*512)
	}
	for i := range 3 {
		c.accuse(c.blocks()[0], c.ID(i))
	}
	c.await(func() error {
		if !c.sound(0, c.files["/f"]) || !c.sound(1, c.files["/f"]) || !c.sound(2, c.files["/f"]) {
			return errors.New("a replica is still damaged")
		}
		return nil
	})
}

func TestRecoveryWaitsForADiskThatIsAway(t *testing.T) {
	disks := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	c := start(t, 1, func(_ int, config *node.Config) { config.Site.Disks = disks })
	w, err := c.client.Create("/f")
	must(t, err)
	c.files["/f"] = random(large)
	_, err = w.Write(c.files["/f"])
	must(t, err, w.Sync())
	w.Abort()
	c.Stop(0)
	disk := disks[len(c.plainFiles(disks[1]))]
	must(t, os.Rename(disk, disk+".away"))
	c.Restart(0)
	if closed, err := c.client.RecoverLease("/f"); closed || err != nil {
		t.Fatalf("without its only replica, the file is closed: %v, %v", closed, err)
	}
	c.Stop(0)
	must(t, os.RemoveAll(disk), os.Rename(disk+".away", disk))
	c.Restart(0)
	c.await(func() error {
		if closed, err := c.client.IsClosed("/f"); !closed {
			return errors.Join(err, errors.New("the file is open"))
		}
		return nil
	})
	c.checkFiles()
}

func TestLostDiskIsMadeGood(t *testing.T) {
	disks := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	c := start(t, 3, func(i int, config *node.Config) {
		if i == 1 {
			config.Site.Disks = disks
		}
	})
	c.write("/f", 30*512, 3, 512)
	c.Stop(1)
	must(t, os.RemoveAll(disks[0]), os.Mkdir(disks[0], 0o755))
	c.Restart(1)
	c.awaitReplicas(3)
	if n := c.node(1); n.FailedDisks != 1 {
		t.Errorf("the node is reported as %+v", n)
	}
}

func TestReplicationFollowsSetrepExceptInSafeMode(t *testing.T) {
	c := start(t, 3, nil)
	c.write("/f", 20*512, 1, 512)
	for _, count := range []int{3, 1, 2} {
		must(t, c.client.SetReplication("/f", count))
		c.awaitReplicas(count)
	}
	c.Kill(2)
	must(t, c.client.SetReplication("/f", 3))
	safeMode := func(action hdfspb.SafeModeActionProto) {
		_, err := hdfspb.SetSafeMode.Call(t.Context(), c.calls, &hdfspb.SetSafeModeRequestProto{Action: &action})
		must(t, err)
	}
	c.awaitReplicas(2)
	safeMode(hdfspb.SafeModeActionProto_SAFEMODE_ENTER)
	c.Restart(2)
	if err := c.client.Mkdir("/d", 0o755); err == nil || !strings.Contains(err.Error(), "safe mode") {
		t.Fatalf("got %v in safe mode", err)
	}
	c.checkFiles()
	safeMode(hdfspb.SafeModeActionProto_SAFEMODE_LEAVE)
	c.awaitReplicas(3)
}

func TestBlocksSpreadToANewRack(t *testing.T) {
	c := start(t, 3, func(i int, config *node.Config) { config.Rack = fmt.Sprint("/rack", i/3) })
	c.write("/old", 10*512, 2, 512)
	added := c.Add()
	c.write("/new", 10*512, 2, 512)
	c.awaitReplicas(2)
	for _, b := range c.blocks() {
		if !slices.Contains(b.Live, c.ID(added)) {
			t.Errorf("a block is in one rack: %+v", b)
		}
	}
}

func TestDecommissioning(t *testing.T) {
	c := start(t, 3, nil)
	c.write("/f", 20*512, 1, 512)
	open, err := c.client.Create("/open")
	must(t, err)
	c.files["/open"] = random(10)
	_, err = open.Write(c.files["/open"])
	must(t, err, open.Flush())
	retire := func(nodes ...mesh.ID) error {
		_, err := admin.RetireMethod.Call(t.Context(), c.calls, &admin.Retire{Nodes: nodes})
		return err
	}
	if retire(c.ID(0), c.ID(1), c.ID(2)) == nil {
		t.Fatal("every node was decommissioned")
	}
	must(t, retire(c.ID(0)))
	c.write("/later", 512, 3, 0)
	if n := c.node(0); n.Service != admin.Decommissioning {
		t.Fatalf("with a block being written on it, the node is %+v", n)
	}
	must(t, open.Close())
	c.await(func() error {
		if n := c.node(0); n.Service != admin.Decommissioned {
			return fmt.Errorf("the node is %+v", n)
		}
		return nil
	})
	c.Kill(0)
	c.checkFiles()
}

func TestBalancerFillsANewNode(t *testing.T) {
	const blocks, blockSize, bandwidth = 60, 32 << 10, 400 << 10
	c := start(t, 2, nil)
	c.write("/f", blocks*blockSize, 2, blockSize)
	c.Add()
	c.awaitReplicas(2)
	request := &admin.Balance{Threshold: 100 * 2 * blockSize / float64(c.node(0).Capacity), Bandwidth: bandwidth}
	began := time.Now()
	for left := int64(1); left > 0; {
		round, err := admin.BalanceMethod.Call(t.Context(), c.calls, request)
		if must(t, err); round.Left > 0 && round.Blocks == 0 {
			t.Fatalf("the balancer is stuck at %+v", round)
		}
		left = round.Left
	}
	took := time.Since(began)
	c.awaitReplicas(2)
	for _, n := range c.nodes() {
		if n.Replicas < 38 || n.Replicas > 42 {
			t.Errorf("a node has %d of the %d replicas", n.Replicas, 2*blocks)
		}
	}
	if least := 38 * blockSize * time.Second / bandwidth; took < least {
		t.Errorf("it took %v, which is under the %v that the bandwidth allows", took, least)
	}
}

func TestRecoveryEndsWithEveryFlushedByteOnEveryNode(t *testing.T) {
	c := start(t, 3, nil)
	w, err := c.client.Create("/f")
	must(t, err)
	data := random(1001)
	_, err = w.Write(data[:600])
	must(t, err, w.Flush())
	c.Kill(2)
	_, err = w.Write(data[600:1000])
	must(t, err, w.Flush())
	w.Abort()
	c.Restart(2)
	if closed, err := c.client.RecoverLease("/f"); !closed {
		t.Fatalf("the file is not closed at once: %v", err)
	}
	w, err = c.client.Append("/f")
	must(t, err)
	_, err = w.Write(data[1000:])
	must(t, err, w.Close())
	c.files["/f"] = data
	c.awaitReplicas(3)
}

func TestAFlushedFileThatIsLeftOpenIsWholeAfterARestart(t *testing.T) {
	c := start(t, 1, nil)
	w, err := c.client.Create("/f")
	must(t, err)
	defer w.Abort()
	c.files["/f"] = random(1000)
	_, err = w.Write(c.files["/f"])
	must(t, err, w.Flush())
	c.Kill(0)
	c.Restart(0)
	c.checkFiles()
}
