package blockstore

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"pgregory.net/rapid"
)

func TestARefusedRevisionLeavesTheWriterAlone(t *testing.T) {
	s := openStore(t, Config{FS: vfs.NewMem()})
	w, err := s.Create(1, 5, scheme)
	must(t, err, extend(w, content(1, 600), 0))
	for want, revision := range map[string]Revision{
		"stale":           {ID: 1, Oldest: 6, Stamp: 7, Length: 600},
		"reopened since":  {ID: 1, Oldest: 3, Stamp: 4, Length: 600},
		"not 601":         {ID: 1, Oldest: 5, Stamp: 7, Length: 601, Excess: Cut},
		"not 599":         {ID: 1, Oldest: 5, Stamp: 7, Length: 599},
		"cannot have":     {ID: 1, Oldest: 5, Stamp: 7, Length: -1, Excess: Cut},
		"no such replica": {ID: 2},
	} {
		_, reopenErr := s.Reopen(revision)
		if _, err := s.Settle(revision); err == nil || reopenErr == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %v, want %q", reopenErr, err, want)
		}
	}
	if _, err := s.Reopen(Revision{ID: 1, Oldest: 4, Stamp: 5, Length: 10, Excess: Cut}); err == nil {
		t.Error("a repeated set-up cut the replica")
	}
	must(t, extend(w, content(1, 700), 600), w.Finalize())
	for range 2 {
		replica, err := s.Settle(Revision{ID: 1, Oldest: 5, Stamp: 7, Length: 10, Excess: Cut})
		if must(t, err); replica != (Replica{ID: 1, Stamp: 7, Length: 10, State: Finalized, Cuts: Cuts("").With(7, 10)}) {
			t.Errorf("settled as %+v", replica)
		}
	}
}

func TestAReaderOfAnOlderViewMarksNothing(t *testing.T) {
	for name, change := range map[string]func(*Store) error{
		"cut": func(s *Store) error {
			_, err := s.Settle(Revision{ID: 1, Stamp: 2, Length: 100, Excess: Cut})
			return err
		},
		"rewritten": func(s *Store) error {
			w, err := s.Reopen(Revision{ID: 1, Stamp: 2, Length: 512, Excess: Cut})
			must(t, err)
			return errors.Join(extend(w, content(2, 9000), 512), w.Finalize())
		},
		"damaged and replaced": func(s *Store) error {
			v := s.working()[0]
			d, err := v.find(1)
			must(t, err)
			flip(t, s.cfg.FS, v.plainPath(d, dataSuffix), 4000)
			c, err := s.Copy(1, 1, scheme)
			must(t, err, c.Write(0, content(1, 5000), scheme.Append(nil, content(1, 5000))))
			_, err = c.Publish(Finalized, "", func(Replica) bool { return false })
			return err
		},
	} {
		s, err := Open(Config{FS: vfs.Default, Dir: t.TempDir(), Reserve: 1, limits: tiny})
		must(t, err, put(s, 1, 5000))
		r, err := s.Open(1)
		must(t, err, change(s))
		if err := r.readVerified(make([]byte, 5000), 0); !errors.Is(err, errChanged) {
			t.Errorf("%s: the old reader got %v", name, err)
		}
		if replica, err := s.Stat(1); err != nil || replica.Corrupt {
			t.Errorf("%s: the replica is %+v, %v", name, replica, err)
		}
		must(t, r.Close(), s.Close())
	}
}

// The descriptor of new bytes may outlive a power cut that the bytes do not.
func TestCutBytesNeverComeBack(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := openStore(t, Config{FS: disk})
	must(t, put(s, 1, 8192))
	w, err := s.Reopen(Revision{ID: 1, Stamp: 2, Length: 4096, Excess: Cut})
	must(t, err, extend(w, content(2, 8192), 4096), put(s, 2, 10))
	expect(t, openStore(t, Config{FS: disk.CrashClone(vfs.CrashCloneCfg{})}), 1, 4096)
}

func TestThousandsOfSyncsToOneBlockStayCheap(t *testing.T) {
	const syncs = 3000
	var fsyncs, opens int
	disk, config := vfs.NewMem(), Config{limits: defaultLimits}
	config.limits.noBackground = true
	config.FS = errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		switch op.Kind {
		case errorfs.OpFileSync, errorfs.OpFileSyncData:
			fsyncs++
		case errorfs.OpOpen:
			opens++
		}
		return nil
	}))
	s, data := openStore(t, config), content(1, syncs*100)
	w, err := s.Create(1, 1, scheme)
	must(t, err)
	for end := 100; end <= len(data); end += 100 {
		must(t, extend(w, data[:end], end-100), w.Sync())
	}
	if journal := diskBytes(t, disk, "/store/journal"); fsyncs > syncs*11/10 || opens > 20 || journal > syncs*800 {
		t.Errorf("%d syncs took %d fsyncs, %d opens and %d bytes of journal", syncs, fsyncs, opens, journal)
	}
	expect(t, s, 1, len(data))
}

func TestCutsOutlastARestartAndAnAppend(t *testing.T) {
	disk := vfs.NewMem()
	s := openStore(t, Config{FS: disk})
	must(t, put(s, 1, 900))
	for stamp, length := range []int{2: 600, 3: 700} {
		if length > 0 {
			w, err := s.Reopen(Revision{ID: 1, Oldest: uint64(stamp - 1), Stamp: uint64(stamp), Length: int64(length), Excess: Cut})
			must(t, err, extend(w, content(1, 1000), length), w.Finalize())
		}
	}
	must(t, s.Close())
	replica, err := openStore(t, Config{FS: disk}).Stat(1)
	if must(t, err); replica.Cuts.Spared(1) != 600 || replica.Cuts.Spared(2) != 700 || replica.Cuts.Spared(3) < 1000 {
		t.Errorf("it has %q", replica.Cuts)
	}
}

func TestCutsSpareWhatNoLaterOneTouched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lengths := rapid.SliceOfN(rapid.Int64Range(0, 300), 1, 2*maxCuts).Draw(t, "lengths")
		if rapid.Bool().Draw(t, "rising") {
			slices.Sort(lengths)
		}
		var cuts Cuts
		for i, length := range lengths {
			cuts = cuts.With(uint64(i+1), length)
		}
		for stamp := range lengths {
			exact := len(lengths)-stamp < maxCuts
			if got, want := cuts.Spared(uint64(stamp)), slices.Min(lengths[stamp:]); got > want || exact && got != want {
				t.Fatalf("version %d has %d bytes spared, want %d", stamp, got, want)
			}
		}
	})
}
