package replog

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/mesh/meshtest"
)

var errRefused = errors.New("refused")

// lists is a machine whose command "key=text" appends text to a key and returns
// the new value. Text that starts with ! is written and then refused, and no
// text deletes the key.
type lists struct{}

func (lists) Apply(tx *Tx, command []byte) ([]byte, error) {
	key, text, _ := strings.Cut(string(command), "=")
	if text == "" {
		tx.Delete([]byte(key))
		return nil, nil
	}
	value, _ := tx.Get([]byte(key))
	value = append(value, text...)
	tx.Set([]byte(key), value)
	if text[0] == '!' {
		return nil, errRefused
	}
	return value, nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster runs members on simulated disks and a simulated network.
type cluster struct {
	t       testing.TB
	ctx     context.Context
	network *meshtest.Network
	random  *rand.Rand
	tuning  tuning
	ahead   atomic.Int64 // how far the clock is ahead
	wrap    func(vfs.FS) vfs.FS

	mu     sync.Mutex
	disks  map[mesh.ID]*vfs.MemFS
	groups map[mesh.ID]*Group
}

func newCluster(t testing.TB, seed uint64, size int) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	c := &cluster{
		t: t, ctx: ctx, network: meshtest.New(t), random: rand.New(rand.NewPCG(seed, 0)),
		disks: map[mesh.ID]*vfs.MemFS{}, groups: map[mesh.ID]*Group{},
		wrap: func(fs vfs.FS) vfs.FS { return fs },
	}
	c.tuning = tuning{flushBytes: 4 << 10, tailBytes: 4 << 10}
	t.Cleanup(func() {
		cancel()
		for _, g := range c.groups {
			_ = g.Close()
		}
	})
	var ids []mesh.ID
	for id := range mesh.ID(size) {
		ids = append(ids, id+1)
		c.start(id + 1)
	}
	if size > 1 {
		c.setMembers(ids, nil)
	}
	return c
}

func (c *cluster) config(id mesh.ID) Config {
	if c.disks[id] == nil {
		c.disks[id] = vfs.NewCrashableMem()
	}
	return Config{
		Name: "test", Dir: "/data/group", FS: c.wrap(c.disks[id]), Net: c.network.Add(id),
		Bootstrap: id == 1, Machine: lists{}, tuning: c.tuning,
		Now: func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) },
	}
}

func (c *cluster) start(id mesh.ID) *Group {
	c.t.Helper()
	g, err := Open(c.config(id))
	must(c.t, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.groups[id] = g
	return g
}

func (c *cluster) group(id mesh.ID) *Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.groups[id]
}

// crash cuts the power of the given nodes. They fall silent first, since a node
// that answered after its disk was copied would have answered from the grave.
func (c *cluster) crash(ids ...mesh.ID) {
	for _, id := range ids {
		c.network.Remove(id)
		c.group(id).stop(ErrClosed)
	}
	for _, id := range ids {
		c.disks[id] = c.disks[id].CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * c.random.IntN(2), RNG: c.random})
	}
	for _, id := range ids {
		must(c.t, c.group(id).Err())
		_ = c.group(id).Close()
	}
}

// leader waits for one of the given nodes to lead.
func (c *cluster) leader(among ...mesh.ID) mesh.ID {
	c.t.Helper()
	for {
		for _, id := range among {
			ctx, cancel := context.WithTimeout(c.ctx, tickInterval)
			_, err := c.group(id).awaitView(ctx, func(v *view) bool { return v.leading })
			if cancel(); err == nil {
				return id
			}
		}
		must(c.t, c.ctx.Err())
	}
}

func (c *cluster) setMembers(voters, learners []mesh.ID) {
	c.t.Helper()
	var all []mesh.ID
	for id := range c.groups {
		all = append(all, id)
	}
	for {
		if err := c.group(c.leader(all...)).SetMembers(c.ctx, voters, learners); !errors.Is(err, ErrNotLeader) {
			must(c.t, err)
			break
		}
	}
	// A voter that has not heard of the change still needs the old majority.
	for _, id := range voters {
		_, err := c.group(id).awaitView(c.ctx, func(v *view) bool { return slices.Equal(v.Voters, voters) })
		must(c.t, err)
	}
}

func (c *cluster) propose(id mesh.ID, format string, args ...any) string {
	c.t.Helper()
	result, err := c.group(id).Propose(c.ctx, Proposal{Command: fmt.Appendf(nil, format, args...)})
	must(c.t, err)
	return string(result)
}

func (c *cluster) read(ctx context.Context, id mesh.ID, key string) (string, error) {
	var value []byte
	err := c.group(id).Read(ctx, func(r Reader) error {
		value, _ = r.Get([]byte(key))
		return nil
	})
	return string(value), err
}

func (c *cluster) expect(id mesh.ID, key, want string) {
	c.t.Helper()
	got, err := c.read(c.ctx, id, key)
	for errors.Is(err, ErrNoLeader) { // a slow machine can take that long
		got, err = c.read(c.ctx, id, key)
	}
	if err != nil || got != want {
		c.t.Fatalf("node %d has %s = %q, %v; want %q", id, key, got, err, want)
	}
}
