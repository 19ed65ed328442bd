package blockstore

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/wait"
)

var owner = Owner{Cluster: "c1", Node: "n1"}

func onDisks(fs vfs.FS, disks ...string) Config {
	return Config{FS: fs, Dir: "/store", Disks: disks, Owner: owner, limits: tiny}
}

func usage(t *testing.T, s *Store) Usage {
	t.Helper()
	u, err := s.Usage()
	must(t, err)
	return u
}

// sizedDisks gives /big nine times the free space of any other.
type sizedDisks struct{ vfs.FS }

func (sizedDisks) GetDiskUsage(dir string) (vfs.DiskUsage, error) {
	if dir == "/big" {
		return vfs.DiskUsage{AvailBytes: DefaultReserve + 9<<30}, nil
	}
	return vfs.DiskUsage{AvailBytes: DefaultReserve + 1<<30}, nil
}

func TestReplicasGoByFreeSpaceAndOlderOnesStayReadable(t *testing.T) {
	fs := sizedDisks{vfs.NewMem()}
	s := openStore(t, onDisks(fs))
	must(t, put(s, 1000, 100), s.Close())
	s = openStore(t, onDisks(fs, "/small", "/big/"))
	for id := range uint64(400) {
		must(t, put(s, id, 10))
	}
	if own, small := s.working()[0].totals.replicas, s.working()[1].totals.replicas; own != 1 || small < 5 || small > 100 {
		t.Errorf("the node's own folder has %d replicas, and the disk with a tenth of the space %d of 400", own, small)
	}
	must(t, s.Close())
	s = openStore(t, onDisks(fs)) // the disks are remembered
	listed, err := s.List(0, 1000)
	if must(t, err); len(listed) != 401 || usage(t, s).Free != 10<<30 {
		t.Errorf("%d replicas are listed, and the usage is %+v", len(listed), usage(t, s))
	}
	expect(t, s, 1000, 100)
}

func TestAStrangersDirectoryIsRefusedUntouched(t *testing.T) {
	fs := vfs.NewMem()
	for dir, other := range map[string]Owner{"/cluster": {"c2", "n1"}, "/node": {"c1", "n2"}} {
		s, err := Open(Config{FS: fs, Dir: "/other" + dir, Disks: []string{dir}, Owner: other})
		must(t, err, s.Close())
	}
	must(t, fs.MkdirAll("/apache/current", 0o700))
	before := fs.String()
	for dir, want := range map[string]string{"/cluster": "another cluster", "/node": "another node", "/apache": `holds "current"`, "/new/below": "overlap", "/store": "overlap"} {
		if _, err := Open(onDisks(fs, "/new", dir)); err == nil || !strings.Contains(err.Error(), want) || fs.String() != before {
			t.Errorf("%s: got %v, want %q and no change", dir, err, want)
		}
	}
}

func TestAnEmptyMountPointIsAFailedDiskUntilItIsReplaced(t *testing.T) {
	fs := vfs.NewMem()
	failed := func() int {
		s := openStore(t, onDisks(fs, "/a", "/b"))
		defer func() { must(t, s.Close()) }()
		return usage(t, s).FailedDisks
	}
	first := failed()
	must(t, fs.RemoveAll("/b"), fs.MkdirAll("/b/lost+found", 0o700))
	unmounted, again := failed(), failed()
	must(t, durable.WriteFile(fs, "/b/"+ReplacedFile, nil))
	if replaced := failed(); first != 0 || unmounted != 1 || again != 1 || replaced != 0 {
		t.Errorf("the failed disks were %d, %d, %d and %d", first, unmounted, again, replaced)
	}
	must(t, fs.RemoveAll("/a"), fs.RemoveAll("/b"))
	if _, err := Open(onDisks(fs, "/a", "/b")); err == nil || !strings.Contains(err.Error(), "mount its disk") {
		t.Errorf("with no disk, got %v", err)
	}
}

func TestAFailingDiskIsDroppedAndMayComeBack(t *testing.T) {
	var broken atomic.Bool
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if broken.Load() && strings.HasPrefix(op.Path, "/a") {
			return syscall.EIO
		}
		return nil
	}))
	s := openStore(t, onDisks(fs, "/a"))
	must(t, put(s, 1, 5000), put(s, 2, 100), s.Close())
	s = openStore(t, onDisks(fs, "/a", "/b"))
	broken.Store(true)
	if _, err := get(s, 1); err == nil {
		t.Fatal("a broken disk was read")
	}
	<-s.Lost()
	if _, err := s.Stat(2); !errors.Is(err, ErrNotFound) || usage(t, s).FailedDisks != 1 {
		t.Fatalf("got %v and %+v", err, usage(t, s))
	}
	w, err := s.Create(1, 2, scheme)
	must(t, err, extend(w, content(1, 6000), 0), w.Finalize(), s.Close())

	s = openStore(t, onDisks(fs, "/a", "/b"))
	if must(t, s.Close()); usage(t, s).FailedDisks != 1 {
		t.Error("a disk with errors at the start counts as working")
	}
	broken.Store(false)
	s = openStore(t, onDisks(fs, "/a", "/b"))
	expect(t, s, 1, 6000)
	expect(t, s, 2, 100)
	listed, err := s.List(0, 10)
	if must(t, err, s.Delete(1)); len(listed) != 2 || listed[0].Stamp != 2 || usage(t, s).Replicas != 1 {
		t.Errorf("listed %v, and after a delete has %+v", listed, usage(t, s))
	}
}

func TestTheScannerResumesAndTakesSuspectsFirst(t *testing.T) {
	fs := vfs.NewMem()
	s := openStore(t, Config{FS: fs})
	damage := func(id uint64) {
		d, err := s.working()[0].find(id)
		must(t, err)
		flip(t, fs, s.working()[0].plainPath(d, dataSuffix), 4000)
	}
	for id := uint64(1); id <= 4; id++ {
		must(t, put(s, id, 5000))
	}
	damage(1)
	damage(4)
	must(t, s.Close(), writeNote(fs, "/store/"+scanFile, scanRound{Began: time.Now(), Next: 2}))

	found := make(chan Replica, 10)
	config := Config{FS: fs, ScanPeriod: time.Hour, ScanBandwidth: 1 << 20, Notify: func(r Replica) { found <- r }, limits: tiny}
	config.limits.noBackground = false
	s = openStore(t, config)
	if r := <-found; r.ID != 4 || !r.Corrupt {
		t.Fatalf("a round that had passed block 1 found %+v", r)
	}
	for round := (scanRound{}); !round.Done && wait.Sleep(t.Context(), time.Millisecond); {
		must(t, readNote(fs, "/store/"+scanFile, &round))
	}
	if s.Suspect(1); (<-found).ID != 1 {
		t.Fatal("the suspect was not read")
	}
	damage(1) // back as it was
	if r, err := s.Verify(t.Context(), 1); err != nil || r.Corrupt || (<-found).Corrupt {
		t.Errorf("a replica that reads whole is %+v, %v", r, err)
	}
	damage(2)
	must(t, s.Close())
	config.ScanPeriod = time.Millisecond
	s = openStore(t, config)
	if r := <-found; r.ID != 2 {
		t.Errorf("the next round found %+v", r)
	}
}

func FuzzNote(f *testing.F) {
	f.Add([]byte("hyrax-blocks 1 297bd0aa\n{}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		fs := vfs.NewMem()
		var first, second Owner
		if must(t, durable.WriteFile(fs, "/note", text)); readNote(fs, "/note", &first) == nil {
			if must(t, writeNote(fs, "/note", first), readNote(fs, "/note", &second)); first != second {
				t.Errorf("%v is read back as %v", first, second)
			}
		}
	})
}
