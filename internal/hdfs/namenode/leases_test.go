package namenode

import (
	"errors"
	"testing"
	"time"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

var errStillOpen = errors.New("the file is still open")

func (c *client) recoverLease(path string) error {
	closed, err := pb.RecoverLease.Call(c.ctx, c, &pb.RecoverLeaseRequestProto{Src: &path, ClientName: new("other")})
	if err == nil && !closed.GetResult() {
		return errStillOpen
	}
	return err
}

func (c *client) expect(path string, length uint64, open bool, replicas int) {
	c.t.Helper()
	got, err := c.locate(path)
	if err != nil || got.GetFileLength() != length || got.GetUnderConstruction() != open || len(got.GetLastBlock().GetLocs()) != replicas {
		c.t.Fatalf("%s is %v, %v; want %d bytes on %d nodes, open: %v", path, got, err, length, replicas, open)
	}
}

func TestRecoveryKeepsTheLongestReplica(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	c := f.client(1, "alice")
	b := c.begin("/tmp/f").GetB()
	for node, length := range map[mesh.ID]int{1: 1000, 2: 700, 3: 1500} {
		w := f.store(node, b.GetBlockId(), b.GetGenerationStamp(), length)
		defer w.Close()
	}
	c.begin("/tmp/unwritten")
	c.begin("/tmp/unknown")
	c.expect("/tmp/f", 1500, true, 3)
	must(t, c.recoverLease("/tmp/unwritten"))
	c.expect("/tmp/unwritten", 0, false, 0)
	wantClass(t, f.client(1, "bob").recoverLease("/tmp/f"), rpc.ClassAccessControl)

	f.nodes[3].stop()
	must(t, c.recoverLease("/tmp/f"))
	c.expect("/tmp/f", 1000, false, 1) // this fixture cannot copy to node 2
	if err := c.recoverLease("/tmp/unknown"); !errors.Is(err, errStillOpen) {
		t.Fatalf("got %v; want no block dropped while a node that may hold it is silent", err)
	}
	_, err := c.addBlock("/tmp/f", b)
	wantClass(t, err, faultClasses[namespace.NotHolder])
	f.start(3, 1<<40)
	f.eventually("the leader finishes the recovery", func() bool {
		blocks, err := c.locate("/tmp/unknown")
		return err == nil && !blocks.GetUnderConstruction()
	})
}

func TestSilentWritersLoseTheirLeases(t *testing.T) {
	f := newFixture(t, 1)
	f.sweep = 10 * time.Millisecond
	f.start(1, 1<<40)
	c := f.client(1, "alice")
	b := c.begin("/tmp/hard").GetB()
	must(t, f.store(1, b.GetBlockId(), b.GetGenerationStamp(), 700).Close(), c.create("/tmp/soft", 0o600))

	f.ahead.Add(int64(softLimit + time.Second))
	_, err := pb.RenewLease.Call(f.ctx, c, &pb.RenewLeaseRequestProto{ClientName: new(holder)})
	must(t, err)
	wantClass(t, c.createAs("other", "/tmp/soft", 0o600), faultClasses[namespace.BeingWritten])

	f.ahead.Add(int64(softLimit + time.Second))
	wantClass(t, c.createAs("other", "/tmp/soft", 0o600), faultClasses[namespace.Exists])
	c.expect("/tmp/soft", 0, false, 0)
	c.expect("/tmp/hard", 700, true, 1)

	f.ahead.Add(int64(hardLimit))
	f.eventually("the file is closed", func() bool {
		blocks, err := c.locate("/tmp/hard")
		return err == nil && !blocks.GetUnderConstruction()
	})
	c.expect("/tmp/hard", 700, false, 1)
}
