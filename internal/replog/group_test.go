package replog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog/wal"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func others(id mesh.ID) []mesh.ID { return without([]mesh.ID{1, 2, 3}, []mesh.ID{id}) }

func TestLaggingMemberCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3)
	call := Proposal{Command: []byte("once=x"), Call: Call{[]byte("client"), 1}}
	c.propose(3, "stale=x")
	must(t, c.group(3).Close())
	c.propose(1, "stale=")
	_, err := c.group(1).Propose(c.ctx, call)
	must(t, err)
	padding := strings.Repeat("x", 1000)
	for i := range 100 {
		c.propose(2, "%d=%s", i, padding)
	}
	for _, id := range others(3) { // whoever leads has only a snapshot to send
		must(t, c.group(id).inLoop(c.ctx, func(l *loop) { l.tail.trim(l.applier.index, 0) }))
	}
	stop := cutAtEachWrite(c, c.disks[3])
	c.network.Isolate(3)
	must(t, c.start(3).ReadLocal(func(r Reader) error {
		r.Get([]byte("stale")) // so that it is cached
		return nil
	}))
	c.network.Heal()
	c.expect(3, "99", padding)
	c.expect(3, "stale", "")
	disks := stop()
	if result, err := c.group(3).Propose(c.ctx, call); err != nil || string(result) != "x" {
		t.Fatalf("the repeated call got %q, %v", result, err)
	}

	// Whenever the power was cut, the member holds the old state or the new.
	must(t, c.group(3).Close())
	c.network.Isolate(1)
	c.network.Isolate(2)
	for i, disk := range disks {
		c.disks[3] = disk
		must(t, c.start(3).ReadLocal(func(r Reader) error {
			_, stale := r.Get([]byte("stale"))
			if _, fresh := r.Get([]byte("99")); stale == fresh {
				return fmt.Errorf("cut %d left a mixed state", i)
			}
			return nil
		}))
		must(t, c.group(3).Close())
	}
}

func TestMemberThatLostSyncedEntriesStops(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.start(2)
	c.setMembers([]mesh.ID{1}, []mesh.ID{2})
	c.propose(2, "k=a")
	backup := c.disks[2].CrashClone(vfs.CrashCloneCfg{})
	c.propose(2, "k=b")
	c.expect(2, "k", "ab") // by now the leader knows that node 2 has both
	must(t, c.group(2).Close())
	c.disks[2] = backup
	g := c.start(2)
	if <-g.Failed(); !errors.Is(g.Err(), wal.ErrCorrupt) {
		t.Fatalf("the member stopped with %v", g.Err())
	}
}

func TestMembersChange(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	c.propose(1, "k=a")
	c.start(2)
	c.setMembers([]mesh.ID{1}, []mesh.ID{2})
	c.propose(2, "k=b")

	c.network.Add(3) // known, but not running its member
	ctx, cancel := context.WithTimeout(c.ctx, 300*time.Millisecond)
	defer cancel()
	if err := c.group(1).SetMembers(ctx, []mesh.ID{1, 2, 3}, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a wait for node 3", err)
	}
	if voters := c.group(1).Status().Voters; len(voters) != 1 {
		t.Fatalf("%v vote while node 3 is down", voters)
	}

	c.start(3)
	c.start(4)
	c.setMembers([]mesh.ID{2, 3, 4}, nil)
	c.crash(1, 2, 3, 4)
	c.start(3)
	c.start(4)
	c.expect(4, "k", "ab")
	if s := c.group(4).Status(); !slices.Equal(s.Voters, []mesh.ID{2, 3, 4}) || len(s.Learners) > 0 {
		t.Fatalf("the members are %+v", s)
	}
}

func TestProposalsKeepTheirOrderThroughAnElection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3)
	old := c.leader(1, 2, 3)
	g := c.group(others(old)[0])
	var want string
	outcomes := make(chan error, 200)
	for i := range 200 {
		if i == 100 {
			c.network.Isolate(old)
		}
		want += fmt.Sprint(i, ",")
		if !g.TryPropose(c.ctx, Proposal{Command: fmt.Appendf(nil, "k=%d,", i)}, func(_ []byte, err error) { outcomes <- err }) {
			t.Fatalf("proposal %d was not taken", i)
		}
	}
	for range 200 {
		must(t, <-outcomes)
	}
	c.network.Heal()
	c.expect(old, "k", want)
}

func TestCutOffNodesGiveUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3)
	c.start(4)
	c.setMembers([]mesh.ID{1, 2, 3}, []mesh.ID{4})
	c.propose(4, "k=a")
	old := c.leader(1, 2, 3)
	c.network.Isolate(old)
	c.network.Isolate(4)
	failures := make(chan error, 4)
	for _, id := range []mesh.ID{old, 4} {
		go func() { _, err := c.read(c.ctx, id, "k"); failures <- err }()
		go func() { _, err := c.group(id).Propose(c.ctx, Proposal{Command: []byte("k=b")}); failures <- err }()
	}
	for range cap(failures) {
		if err := <-failures; !errors.Is(err, ErrNoLeader) {
			t.Fatalf("got %v, want ErrNoLeader", err)
		}
	}
	c.network.Heal()
	c.expect(4, "k", "a")
	c.propose(4, "k=c")
	c.expect(old, "k", "ac")
}

func TestCallFollowsTheLeaderPastOneThatHangs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3)
	old := c.leader(1, 2, 3)
	who := rpc.Native[struct{}, mesh.ID]("test", "who")
	reigns := make(chan context.Context, 16)
	c.group(old).WhileLeader(func(ctx context.Context) { reigns <- ctx })
	reign := <-reigns
	for id, g := range c.groups {
		who.Handle(g.cfg.Net.Server(), func(ctx context.Context, _ *struct{}) (*mesh.ID, error) {
			if id == old { // its connections stay open, and nothing comes of them
				_ = g.inLoop(ctx, func(*loop) { c.leader(others(old)...) })
				<-ctx.Done()
			}
			return &id, nil
		})
	}
	got, err := who.Call(c.ctx, c.group(others(old)[0]).ToLeader(), &struct{}{})
	if err != nil || *got == old {
		t.Fatalf("got %v, %v; want the new leader", got, err)
	}
	<-reign.Done()
}

func BenchmarkPropose(b *testing.B) {
	c := newCluster(b, 1, 0)
	cfg := c.config(1)
	cfg.FS, cfg.Dir, cfg.tuning = vfs.Default, b.TempDir(), tuning{}
	g, err := Open(cfg)
	must(b, err)
	defer g.Close()
	for i := 0; b.Loop(); i++ {
		_, err := g.Propose(c.ctx, Proposal{Command: fmt.Appendf(nil, "%d=%0100d", i, i), Call: Call{[]byte("client"), int32(i)}})
		must(b, err)
	}
}
