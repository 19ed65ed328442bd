package blockstore

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// killed returns the disk as kill -9 leaves it: with every write, synced or not.
func killed(disk *vfs.MemFS) *vfs.MemFS {
	clone := vfs.NewCrashableMem()
	_, _ = vfs.Clone(disk, clone, "/store", "/store")
	return clone
}

func TestWrittenBytesSurviveTheProcess(t *testing.T) {
	for _, size := range []int{1000, 1024, 10_000, 10_240} {
		disk := vfs.NewCrashableMem()
		w, err := open(t, disk).Create(1, 1, scheme)
		must(t, err, extend(w, content(1, 700), 0), extend(w, content(1, size), 700))
		expect(t, open(t, killed(disk)), 1, size)
	}
}

func TestWriteRefusesWhatWouldBreakAReplica(t *testing.T) {
	data := content(1, 2000)
	other := bytes.Clone(data[512:])
	other[0]++
	for want, write := range map[string]func(*Writer) error{
		"cannot start at 1024": func(w *Writer) error { return extend(w, data, 1024) },
		"resent bytes differ":  func(w *Writer) error { return w.Write(512, other, scheme.Append(nil, other)) },
		"inside a chunk":       func(w *Writer) error { return w.Write(600, data[600:], scheme.Append(nil, data[600:])) },
		"bytes of checksums":   func(w *Writer) error { return w.Write(512, data[512:], nil) },
	} {
		s := open(t, vfs.NewMem())
		w, err := s.Create(1, 1, scheme)
		must(t, err, extend(w, data[:600], 0))
		if err := write(w); err == nil || !strings.Contains(err.Error(), want) || w.Finalize() == nil {
			t.Errorf("got %v, want %q and no finalization", err, want)
		}
		expect(t, s, 1, 600)
	}
}

func TestWriteFillsAPartialChunk(t *testing.T) {
	s, data := open(t, vfs.NewMem()), content(1, 1024)
	w, err := s.Create(1, 1, scheme)
	must(t, err, extend(w, data[:600], 0), w.Write(600, data[600:], scheme.Append(nil, data[600:])), w.Finalize())
	expect(t, s, 1, 1024)
	if _, err := s.Create(1, 2, scheme); !errors.Is(err, ErrExists) {
		t.Errorf("a second Create gave %v", err)
	}
}

func TestDamageInTheJournalIsNotTakenForItsEnd(t *testing.T) {
	for name, place := range map[string]func(*descriptor) position{
		"data":   func(d *descriptor) position { return d.extents[0].at + 50 },
		"header": func(d *descriptor) position { return d.home + 5 },
	} {
		t.Run(name, func(t *testing.T) {
			disk := vfs.NewCrashableMem()
			s := open(t, disk)
			must(t, put(s, 1, 100), put(s, 2, 100), put(s, 3, 100))
			d, err := s.find(2)
			must(t, err)
			disk = disk.CrashClone(vfs.CrashCloneCfg{})
			flip(t, disk, s.journal.path(1), place(d).offset())
			s = open(t, disk)
			expect(t, s, 1, 100)
			expect(t, s, 3, 100)
			if replica, _ := s.Stat(2); replica.State == Finalized && !replica.Corrupt {
				t.Errorf("the damaged replica passes as %+v", replica)
			}
		})
	}
}

func TestReadingFindsCorruption(t *testing.T) {
	for name, damage := range map[string]func(*volume, vfs.FS, *descriptor){
		"data":    func(s *volume, fs vfs.FS, d *descriptor) { flip(t, fs, s.plainPath(d, dataSuffix), 4000) },
		"sums":    func(s *volume, fs vfs.FS, d *descriptor) { flip(t, fs, s.plainPath(d, sumsSuffix), 9) },
		"missing": func(s *volume, fs vfs.FS, d *descriptor) { must(t, fs.Remove(s.plainPath(d, dataSuffix))) },
	} {
		disk := vfs.NewMem()
		var notices []Replica
		s, err := openVolume(Config{FS: disk, Dir: "/store", limits: tiny, Notify: func(r Replica) { notices = append(notices, r) }})
		must(t, err, put(s, 1, 5000))
		d, err := s.find(1)
		must(t, err)
		damage(s, disk, d)
		if _, err := get(s, 1); !errors.Is(err, ErrCorrupt) || len(notices) != 2 || notices[0].Corrupt || !notices[1].Corrupt {
			t.Errorf("%s: got %v and the notices %v", name, err, notices)
		}
		must(t, s.Close())
		if replica, _ := open(t, disk).Stat(1); !replica.Corrupt {
			t.Errorf("%s: a restart forgets the corruption", name)
		}
	}
}

func TestCompactionReclaimsSpaceAndALostIndexIsRebuilt(t *testing.T) {
	disk := vfs.NewMem()
	s := open(t, disk)
	must(t, put(s, 1000, 5000))
	for id := range uint64(200) {
		must(t, put(s, id, 1000))
	}
	early, err := s.Open(10)
	must(t, err)
	for id := range uint64(200) {
		if id%10 != 0 {
			must(t, s.Delete(id))
		}
	}
	must(t, s.maintain(), early.ReadData(make([]byte, 1000), 0), early.Close())
	if size := diskBytes(t, disk, "/store/journal"); size > 2*20*1100+tiny.segment {
		t.Errorf("20 KB of replicas take %d bytes", size)
	}
	must(t, s.Close(), disk.RemoveAll("/store/index"))
	s = open(t, disk)
	expect(t, s, 1000, 5000)
	for id := uint64(0); id < 200; id += 10 {
		expect(t, s, id, 1000)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := open(t, disk)
	must(t, put(s, 1, 10))
	disk = disk.CrashClone(vfs.CrashCloneCfg{})
	flip(t, disk, s.journal.path(1), 8)
	if _, err := openVolume(Config{FS: disk, Dir: "/store"}); err == nil || !strings.Contains(err.Error(), "newer Hyrax") {
		t.Errorf("got %v", err)
	}
}

// smallDisk reports the space that the store's files leave of its capacity.
type smallDisk struct {
	vfs.FS
	t        *testing.T
	capacity int64
}

func (d smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	used := diskBytes(d.t, d.FS, "/store/blocks") + diskBytes(d.t, d.FS, "/store/journal")
	return vfs.DiskUsage{TotalBytes: uint64(d.capacity), AvailBytes: uint64(d.capacity - used)}, nil
}

func TestAFullDiskKeepsItsReserveAndTakesWritesAfterDeletes(t *testing.T) {
	for _, size := range []int{2000, 20_000} {
		s := open(t, smallDisk{vfs.NewMem(), t, DefaultReserve + 100_000})
		var ids []uint64
		var err error
		for err == nil && len(ids) < 100 {
			ids = append(ids, uint64(len(ids)))
			err = put(s, ids[len(ids)-1], size)
		}
		if usage, _ := s.Usage(); !errors.Is(err, ErrFull) || usage.Used > 100_000 || usage.Free > int64(2*size) {
			t.Fatalf("got %v at %+v", err, usage)
		}
		expect(t, s, 0, size)
		for _, id := range ids {
			must(t, s.Delete(id))
		}
		must(t, s.maintain(), put(s, 500, size))
	}
}

func TestAFailingDiskAcknowledgesNothingAndStillDeletes(t *testing.T) {
	for _, failure := range []struct {
		op     errorfs.OpKind
		errno  syscall.Errno
		remedy string
	}{
		{errorfs.OpFileWriteAt, syscall.ENOSPC, "delete files"},
		{errorfs.OpFileWriteAt, syscall.EIO, "replace it"},
		{errorfs.OpFileSyncData, syscall.EIO, "until the node restarts"},
	} {
		disk := vfs.NewCrashableMem()
		var failing atomic.Bool
		s := open(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if failing.Load() && op.Kind == failure.op {
				return failure.errno
			}
			return nil
		})))
		must(t, put(s, 1, 100), put(s, 2, 5000))
		failing.Store(true)
		err := put(s, 3, 100)
		if replica, _ := s.Stat(3); err == nil || !strings.Contains(err.Error(), failure.remedy) || replica.State == Finalized {
			t.Errorf("%v: got %v and %+v", failure, err, replica)
		}
		must(t, s.Delete(2))
		if _, err := s.Stat(2); !errors.Is(err, ErrNotFound) || diskBytes(t, disk, "/store/blocks") != 0 {
			t.Errorf("%v: the deleted replica is still there: %v", failure, err)
		}
		expect(t, s, 1, 100)
		expect(t, open(t, disk.CrashClone(vfs.CrashCloneCfg{})), 1, 100)
	}
}

func TestSmallReplicasAndHsyncsSyncOnlyTheJournal(t *testing.T) {
	var synced []string
	s, err := openVolume(Config{Dir: "/store", FS: errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			synced = append(synced, op.Path)
		}
		return nil
	})), limits: limits{packed: 3000, extents: 4, segment: 1 << 20, replayBytes: 1 << 20, replayCount: 100, writeBehind: 1, noBackground: true}})
	must(t, err)
	w, err := s.Create(1, 1, scheme)
	must(t, err, extend(w, content(1, 5000), 0), w.Sync())
	synced = nil
	must(t, put(s, 2, 100), extend(w, content(1, 5100), 5000), w.Sync())
	if got, want := fmt.Sprint(synced), fmt.Sprint([]string{s.journal.path(1), s.journal.path(1)}); got != want {
		t.Errorf("synced %s, want %s", got, want)
	}
	must(t, s.Close())
}

func TestConcurrentUseOfARealDisk(t *testing.T) {
	config := Config{FS: vfs.Default, Dir: t.TempDir(), Reserve: 1, limits: tiny}
	config.limits.noBackground = false
	s, err := openVolume(config)
	must(t, err)
	size := func(id uint64) int { return int(id * 37 % 4000) }
	var group errgroup.Group
	for worker := range uint64(8) {
		group.Go(func() error {
			for id := worker * 40; id < worker*40+40; id++ {
				err := put(s, id, size(id))
				if _, readErr := get(s, worker*40); id%4 != 0 {
					err = errors.Join(err, readErr, s.Delete(id))
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait(), s.Close())
	s, err = openVolume(config)
	must(t, err)
	for id := uint64(0); id < 320; id += 4 {
		expect(t, s, id, size(id))
	}
	must(t, s.Close())
}

func FuzzSegment(f *testing.F) {
	d := &descriptor{ID: 1, Length: 3, State: Finalized, scheme: checksum.Default, extents: []extent{{at(1, 48), 3}}}
	f.Add(append(encodeSegmentHeader(formatVersion, 1, 7), encodeRecord(nil, 7, at(1, segmentHeaderSize), 0, d, nil, []byte("abc"))...))
	f.Add(d.encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := decodeDescriptor(data); err == nil {
			if again, err := decodeDescriptor(d.encode(nil)); err != nil || fmt.Sprint(again) != fmt.Sprint(d) {
				t.Errorf("%v encodes as %v, %v", d, again, err)
			}
		}
		r, err := newSegmentReader(bytes.NewReader(data), 1, int64(len(data)))
		if err != nil {
			return
		}
		if end, _ := r.replay(segmentHeaderSize, func(record) error { return nil }, func(int64) {}); end > max(segmentHeaderSize, int64(len(data))) {
			t.Errorf("replay ends at %d of %d", end, len(data))
		}
	})
}

func BenchmarkSmallReplicas(b *testing.B) {
	s, err := openVolume(Config{FS: vfs.Default, Dir: b.TempDir(), Reserve: 1})
	must(b, err)
	defer s.Close()
	data := content(1, 4096)
	var ids atomic.Uint64
	b.SetParallelism(8)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			w, err := s.Create(ids.Add(1), 1, scheme)
			must(b, err, extend(w, data, 0), w.Finalize())
		}
	})
}

func TestADeleteOutlivesTheSegmentThatRecordedIt(t *testing.T) {
	disk, config := vfs.NewCrashableMem(), Config{Dir: "/store", limits: tiny}
	config.FS, config.limits.replayBytes, config.limits.replayCount = disk, 1<<30, 1<<30
	s, err := openVolume(config)
	must(t, err, put(s, 1, 100), s.checkpoint(), s.Delete(1))
	for id := uint64(2); s.journal.position().segment() < 3; id++ {
		must(t, put(s, id, 2000), s.Delete(id))
	}
	must(t, s.maintain())
	if _, err := open(t, killed(disk)).Stat(1); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
	must(t, s.Close())
}

func TestOpeningOnADiskWithNoRoomSaysSo(t *testing.T) {
	if _, err := openVolume(Config{FS: smallDisk{vfs.NewMem(), t, 1000}, Dir: "/store"}); err == nil || !strings.Contains(err.Error(), "free 16 MiB") {
		t.Errorf("got %v", err)
	}
}
