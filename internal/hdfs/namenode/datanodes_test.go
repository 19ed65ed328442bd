package namenode

import (
	"fmt"
	"testing"
	"time"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/replog"
)

func TestDeletedBlocksLeaveEveryNode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	c := f.client(2, "root")
	id, late := c.write("/d/f", 10).GetB().GetBlockId(), c.begin("/d/late").GetB()
	f.nodes[3].stop()
	if deleted, err := c.delete("/d"); !deleted {
		t.Fatal(err)
	}
	f.eventually("the live nodes delete it", func() bool { return !f.holds(1, id) && !f.holds(2, id) })

	// A writer that had not heard of the delete stores its block after it.
	must(t, f.store(2, late.GetBlockId(), late.GetGenerationStamp(), 10).Finalize())
	f.eventually("the late replica is deleted", func() bool { return !f.holds(2, late.GetBlockId()) })

	f.nodes[1].stop() // and with it, the orders that it kept for node 3
	f.start(3, 1<<40)
	f.eventually("the node that was down deletes it", func() bool { return !f.holds(3, id) })
}

func TestSurveyCorrectsLocationsAndSparesStrangers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	c := f.client(1, "root")
	for i := range heartbeat.MaxReplicas + 1 { // so that the rest is on a second page
		c.write(fmt.Sprint("/filler/", i), 1)
	}
	lost, short, writing := c.write("/lost", 10).GetB(), c.write("/short", 10).GetB(), c.begin("/writing").GetB()
	stranger := writing.GetBlockId() + 1
	must(t, f.nodes[1].store.Delete(lost.GetBlockId(), short.GetBlockId()))
	must(t, f.store(1, short.GetBlockId(), short.GetGenerationStamp(), 9).Close(), f.store(1, stranger, 1, 10).Close())
	block := func(path string) *pb.LocatedBlockProto {
		blocks, err := c.locate(path)
		must(t, err)
		return blocks.GetLastBlock()
	}

	f.start(1, 1<<40)
	f.eventually("the losses are known", func() bool { return len(block("/lost").GetLocs()) == 0 && block("/short").GetCorrupt() })
	must(t, f.store(1, lost.GetBlockId(), lost.GetGenerationStamp(), 10).Finalize())
	f.eventually("the replica that came back is known", func() bool { return len(block("/lost").GetLocs()) == 1 })
	if len(block("/writing").GetLocs()) != 1 || len(block("/filler/1000").GetLocs()) != 1 || !f.holds(1, stranger) || !f.holds(1, short.GetBlockId()) {
		t.Error("something was dropped on a guess")
	}
}

func TestAnEvictionThatNoNodeHeardOfIsFinished(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	c := f.client(1, "root")
	b, late := c.write("/f", 10).GetB(), c.begin("/late").GetB()
	if deleted, err := c.delete("/late"); !deleted {
		t.Fatal(err)
	}
	time.Sleep(2 * reapDelay)
	must(t, f.store(3, late.GetBlockId(), late.GetGenerationStamp(), 10).Finalize())
	f.eventually("node 3 has reported all its news", func() bool { return !f.holds(3, late.GetBlockId()) })
	replica := namespace.Sighting{Block: namespace.BlockID(b.GetBlockId()), Node: 3, Stamp: b.GetGenerationStamp(), Length: 10}
	for _, command := range []namespace.Command{&namespace.SetReplication{Path: "/f", Replication: 2}, &namespace.Evict{Replica: replica, Keepers: []namespace.NodeID{1, 2}}} {
		// As a deposed leader's would, these pass this one by.
		_, err := f.nodes[2].group.Propose(f.ctx, replog.Proposal{Command: record.Encode(&namespace.Request{User: access.User{Super: true}, Command: command}), Version: CommandVersion})
		must(t, err)
	}
	_, err := pb.SetSafeMode.Call(f.ctx, c, &pb.SetSafeModeRequestProto{Action: pb.SafeModeActionProto_SAFEMODE_LEAVE.Enum()}) // which starts an audit
	must(t, err)
	f.eventually("the replica is deleted", func() bool { return !f.holds(3, b.GetBlockId()) })
}
