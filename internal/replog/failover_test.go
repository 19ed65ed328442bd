package replog

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// The tests that time what happens run on a simulated clock.

func TestElectionStartsWhenTheLeadersStreamsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1, 3)
		for range 10 {
			c.propose(1, "k=a")
			old := c.leader(1, 2, 3)
			time.Sleep(time.Second)
			c.crash(old)
			began := time.Now()
			c.propose(others(old)[1], "k=a")
			if took := time.Since(began); took > 5*tickInterval {
				t.Fatalf("a proposal took %v", took)
			}
			c.start(old)
		}
	})
}

func TestBrokenStreamDoesNotDeposeALiveLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1, 3)
		leader := c.leader(1, 2, 3)
		before := c.group(leader).Status().Term
		for _, id := range others(leader) {
			c.network.Isolate(id)
			c.network.Heal()
			time.Sleep(time.Second)
		}
		if after := c.group(leader).Status().Term; after != before {
			t.Fatalf("the term went from %d to %d", before, after)
		}
	})
}

func TestResigning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1, 3)
		old := c.leader(1, 2, 3)
		c.group(others(old)[0]).Resign()
		began := time.Now()
		c.group(old).Resign()
		if now := c.group(old).Status().Leader; now == old || now == 0 || time.Since(began) > tickInterval {
			t.Fatalf("after %v the leader is %v", time.Since(began), now)
		}
	})
}

func TestLeaderOutlastsASlowSyncButNotAHungDisk(t *testing.T) {
	for stall, keeps := range map[time.Duration]bool{1500 * time.Millisecond: true, 10 * time.Second: false} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, 1, 0)
			var stalling atomic.Bool
			c.wrap = func(fs vfs.FS) vfs.FS {
				return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
					if op.Kind == errorfs.OpFileSyncData && stalling.CompareAndSwap(true, false) {
						time.Sleep(stall)
					}
					return nil
				}))
			}
			c.start(1)
			c.wrap = func(fs vfs.FS) vfs.FS { return fs }
			c.start(2)
			c.start(3)
			c.setMembers([]mesh.ID{1, 2, 3}, nil)
			time.Sleep(time.Second)
			stalling.Store(true)
			c.propose(1, "k=a")
			if leader := c.group(2).Status().Leader; (leader == 1) != keeps || stalling.Load() {
				t.Fatalf("after a stall of %v, the leader is %v", stall, leader)
			}
		})
	}
}

func TestAttemptThatWasHeldUpCannotOverruleARefusal(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 1)
	try := func(attempt uint64, command string) error {
		ctx := rpc.WithCall(c.ctx, rpc.Call{Attempt: attempt})
		_, err := c.group(1).Propose(ctx, Proposal{Command: []byte(command), Call: Call{[]byte("client"), 1}})
		return err
	}
	if err := try(2, "k=!"); !errors.Is(err, errRefused) {
		t.Fatal(err)
	}
	must(t, c.group(1).Close())
	c.start(1)
	for attempt := range uint64(2) {
		if err := try(attempt, "k=stale"); !errors.Is(err, errOvertaken) {
			t.Fatalf("attempt %d gave %v", attempt, err)
		}
	}
	must(t, try(2, "k=a"))
	must(t, try(0, "k=a"))
	c.expect(1, "k", "a")
}

// wayward applies commands in its own way.
type wayward struct{}

func (wayward) Apply(tx *Tx, command []byte) ([]byte, error) {
	tx.Set(command, nil)
	return nil, nil
}

func TestDigestsShowMembersThatDiffer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 3)
	must(t, c.group(3).Close())
	config := c.config(3)
	config.Machine = wayward{}
	var err error
	c.groups[3], err = Open(config)
	must(t, err)
	c.expect(3, "k", "") // it has caught up, so the next command does not come in a snapshot
	c.propose(1, "k=a")
	for {
		var digests []Digest
		for id := range mesh.ID(3) {
			digest, err := c.group(id + 1).Digest()
			must(t, errors.Join(err, c.ctx.Err()))
			digests = append(digests, digest)
		}
		if digests[0].Index == digests[1].Index && digests[1].Index == digests[2].Index {
			if digests[0] != digests[1] || digests[1] == digests[2] {
				t.Fatalf("got %x", digests)
			}
			return
		}
	}
}
