package replog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hyrax-data/hyrax/internal/replog/wal"
)

func TestRefusedCommandChangesNothing(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.propose(1, "k=a")
	if _, err := c.group(1).Propose(c.ctx, Proposal{Command: []byte("k=!")}); !errors.Is(err, errRefused) {
		t.Fatalf("got %v, want the machine's refusal", err)
	}
	c.expect(1, "k", "a")
}

func TestReaderKeepsItsViewWhileCommandsAreApplied(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.propose(1, "old=a")
	must(t, c.group(1).Read(c.ctx, func(r Reader) error {
		c.propose(1, "old=b")
		c.propose(1, "new=b")
		old, _ := r.Get([]byte("old"))
		if _, found := r.Get([]byte("new")); found || string(old) != "a" {
			return errors.New("the view moved")
		}
		return nil
	}))
	c.expect(1, "old", "ab")
	c.expect(1, "new", "b")
}

func TestCacheStaysWithinItsLimit(t *testing.T) {
	c := newCache(10_000)
	for i := range 1000 {
		c.offer(fmt.Append(nil, i%700), cached{value: make([]byte, i%100), found: true}, 0)
	}
	if c.bytes > c.limit+200 || len(c.entries) < 50 || len(c.entries) > 100 {
		t.Fatalf("it holds %d entries in %d bytes", len(c.entries), c.bytes)
	}
}

func TestScanAndChanged(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.leader(1)
	changed := c.group(1).Changed()
	for _, key := range []string{"a", "b\xff1", "b\xff2", "b\xff3", "c"} {
		c.propose(1, "%s=x", key)
	}
	<-changed
	var keys []string
	must(t, c.group(1).Read(c.ctx, func(r Reader) error {
		r.Scan([]byte("b\xff"), []byte("b\xff2"), func(key, _ []byte) bool {
			keys = append(keys, string(key))
			return true
		})
		return nil
	}))
	if want := []string{"b\xff2", "b\xff3"}; !slices.Equal(keys, want) {
		t.Fatalf("got %q, want %q", keys, want)
	}
}

func TestAnswersAreKeptForTenMinutes(t *testing.T) {
	c := newCluster(t, 1, 1)
	call := func(id int32) string {
		result, err := c.group(1).Propose(c.ctx, Proposal{Command: []byte("k=x"), Call: Call{[]byte("client"), id}})
		must(t, err)
		return string(result)
	}
	call(0)
	c.ahead.Add(int64(9 * time.Minute))
	first := call(1)
	c.ahead.Add(int64(9 * time.Minute))
	call(2)
	c.crash(1)
	c.start(1)
	if again := call(1); again != first {
		t.Fatalf("the repeat got %q, want %q", again, first)
	}
	c.ahead.Add(int64(11 * time.Minute))
	call(3)
	if again := call(1); again != "xxxxx" {
		t.Fatalf("after 20 minutes the repeat got %q, want it run anew", again)
	}
}

func TestLogIsTruncated(t *testing.T) {
	c := newCluster(t, 1, 1)
	padding := strings.Repeat("x", 2000)
	for i := range 200 {
		c.propose(1, "%d=%s", i, padding)
	}
	c.crash(1)
	names, err := c.disks[1].List("/data/group/log")
	if err != nil || slices.Contains(names, "0000000000000001.log") {
		t.Fatalf("the log holds %v, %v; want its start gone", names, err)
	}
	c.start(1)
	for i := range 200 {
		c.expect(1, fmt.Sprint(i), padding)
	}
}

// cutAtEachWrite copies the disk as a power cut would leave it before each write.
func cutAtEachWrite(c *cluster, disk *vfs.MemFS) (stop func() []*vfs.MemFS) {
	var copies []*vfs.MemFS
	stopped := false
	c.wrap = func(fs vfs.FS) vfs.FS {
		if fs != disk {
			return fs
		}
		return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if !stopped && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				copies = append(copies, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100 * (len(copies) % 2), RNG: c.random}))
			}
			return nil
		}))
	}
	return func() []*vfs.MemFS {
		c.mu.Lock()
		defer c.mu.Unlock()
		stopped = true
		return copies
	}
}

func TestPowerCutAtEachStepOfTheFirstStart(t *testing.T) {
	c := newCluster(t, 1, 0)
	c.disks[1] = vfs.NewCrashableMem()
	stop := cutAtEachWrite(c, c.disks[1])
	c.start(1)
	c.leader(1)
	for _, disk := range stop() {
		must(t, c.group(1).Close())
		c.disks[1] = disk
		c.start(1)
		if got := c.propose(1, "k=a"); got != "a" {
			t.Fatalf("got %q", got)
		}
	}
}

func TestLostLogIsRefused(t *testing.T) {
	c := newCluster(t, 1, 1)
	c.propose(1, "k=a")
	must(t, c.group(1).Close())
	must(t, c.disks[1].RemoveAll("/data/group/log"))
	if _, err := Open(c.config(1)); !errors.Is(err, wal.ErrCorrupt) {
		t.Fatalf("got %v, want a refusal", err)
	}
}

func TestDiskErrorStopsTheGroup(t *testing.T) {
	for _, file := range []string{".log", ".sst", "MANIFEST"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 1, 0)
			var broken atomic.Bool
			c.wrap = func(fs vfs.FS) vfs.FS {
				return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
					if broken.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && strings.Contains(op.Path, file) {
						return syscall.ENOSPC
					}
					return nil
				}))
			}
			g := c.start(1)
			want := c.propose(1, "k=a")
			broken.Store(true)
			for {
				result, err := g.Propose(c.ctx, Proposal{Command: []byte("k=b")})
				if err != nil {
					break
				}
				want = string(result)
			}
			<-g.Failed()
			if !errors.Is(g.Err(), syscall.ENOSPC) {
				t.Fatalf("the group stopped with %v", g.Err())
			}
			c.disks[1] = c.disks[1].CrashClone(vfs.CrashCloneCfg{})
			_ = g.Close()
			broken.Store(false)
			c.start(1)
			if got, err := c.read(c.ctx, 1, "k"); err != nil || !strings.HasPrefix(got, want) {
				t.Fatalf("%d bytes are left of %d, %v", len(got), len(want), err)
			}
		})
	}
}

func TestFullDiskStillDeletes(t *testing.T) {
	c := newCluster(t, 1, 0)
	disk := vfs.NewCrashableMem()
	c.disks[1] = disk
	disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: 1 << 30})
	g := c.start(1)
	c.propose(1, "k=a")
	_, err := disk.Stat("/data/group/reserve")
	must(t, err)

	setFree := func(free uint64) {
		must(t, g.inLoop(c.ctx, func(l *loop) {
			disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: free})
			l.reserve.tick()
		}))
	}
	setFree(0)
	if _, err := g.Propose(c.ctx, Proposal{Command: []byte("k=b")}); !errors.Is(err, ErrDiskFull) {
		t.Fatalf("got %v, want ErrDiskFull", err)
	}
	if _, err := disk.Stat("/data/group/reserve"); err == nil {
		t.Fatal("the ballast was kept")
	}
	_, err = g.Propose(c.ctx, Proposal{Command: []byte("k="), Frees: true})
	must(t, err)
	setFree(1 << 30)
	if got := c.propose(1, "k=c"); got != "c" {
		t.Fatalf("got %q", got)
	}
}

func TestNewerCommandStopsAnOlderProgram(t *testing.T) {
	c := newCluster(t, 1, 0)
	cfg := c.config(1)
	cfg.Version = 1
	g, err := Open(cfg)
	must(t, err)
	c.groups[1] = g
	_, err = g.Propose(c.ctx, Proposal{Command: []byte("k=a"), Version: 1})
	must(t, err)
	c.crash(1)
	g = c.start(1)
	<-g.Failed()
	if !strings.Contains(g.Err().Error(), "upgrade this node") {
		t.Fatalf("the group stopped with %v", g.Err())
	}
}

func FuzzDecoders(f *testing.F) {
	f.Add((&envelope{Command: []byte("k=a"), Call: Call{[]byte("c"), 7}, node: 1}).encode())
	f.Add([]byte("\x01\x01kv"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = eachPair(data, func(_, _ []byte) error { return nil })
		e, err := decodeEnvelope(data)
		if err != nil {
			return
		}
		again, err := decodeEnvelope(e.encode())
		if err != nil || again.position != e.position || !bytes.Equal(again.Command, e.Command) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}
