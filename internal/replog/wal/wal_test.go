package wal

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.etcd.io/raft/v3/raftpb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func entry(index, term uint64, size int) *raftpb.Entry {
	return &raftpb.Entry{Index: &index, Term: &term, Data: bytes.Repeat([]byte{byte(index + term)}, size)}
}

// model is a whole log, with a nil for each entry that a reset passed over.
type model struct {
	state   State
	entries []*raftpb.Entry
	reset   uint64
}

func (m model) matches(c Contents, truncated uint64) bool {
	dropped := c.Last - uint64(len(c.Entries))
	if c.State != m.state || c.Last != uint64(len(m.entries)) || dropped > max(truncated, m.reset) {
		return false
	}
	return slices.EqualFunc(c.Entries, m.entries[dropped:], func(a, b *raftpb.Entry) bool {
		return a.GetIndex() == b.GetIndex() && a.GetTerm() == b.GetTerm() && bytes.Equal(a.Data, b.GetData())
	})
}

// From a random operation on, the disk fails, as a full one does, and mostly the power is cut too. The log must then hold
// either what was acknowledged or that and the write under way.
func TestPowerCutKeepsAcknowledgedWrites(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		disk := vfs.NewCrashableMem()
		var acknowledged, attempted model
		var truncated uint64
		for range 8 {
			var crashed *vfs.MemFS
			countdown, live := random.IntN(60), disk
			fs := errorfs.Wrap(live, errorfs.InjectorFunc(func(errorfs.Op) error {
				if countdown--; countdown >= 0 {
					return nil
				}
				if crashed == nil {
					crashed = live.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: random.IntN(3) * 50, RNG: random})
				}
				return errorfs.ErrInjected
			}))
			log, contents, err := Open(fs, "")
			if err == nil {
				if attempted.matches(contents, truncated) {
					acknowledged = attempted
				} else if !acknowledged.matches(contents, truncated) {
					t.Fatalf("seed %d: the log ends at %d with %v; want %d with %v",
						seed, contents.Last, contents.State, len(acknowledged.entries), acknowledged.state)
				}
			}
			for err == nil {
				if attempted, err = randomWrite(random, log, acknowledged, &truncated); err == nil {
					acknowledged = attempted
				}
			}
			if !errors.Is(err, errorfs.ErrInjected) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if random.IntN(4) > 0 {
				disk = crashed
			}
		}
	}
}

func randomWrite(random *rand.Rand, log *Log, m model, truncated *uint64) (model, error) {
	last := uint64(len(m.entries))
	switch random.IntN(12) {
	case 0, 1:
		*truncated += random.Uint64N(last - *truncated + 1)
		return m, log.Truncate(*truncated)
	case 2:
		m.state.Term++
		m.entries, m.reset = append(slices.Clone(m.entries), nil, nil), last+2
		return m, log.Reset(m.state, m.reset)
	}
	m.state.Term++
	keep := last - min(random.Uint64N(3), last-max(*truncated, m.reset))
	m.entries = slices.Clone(m.entries[:keep])
	for range 1 + random.IntN(3) {
		m.entries = append(m.entries, entry(uint64(len(m.entries))+1, m.state.Term, random.IntN(20_000)))
	}
	_, err := log.Append(m.state, m.entries[keep:])
	return m, err
}

func fill(t testing.TB, fs vfs.FS, entries, size int) {
	log, _, err := Open(fs, "")
	must(t, err)
	for i := range uint64(entries) {
		_, err := log.Append(State{Term: 1}, []*raftpb.Entry{entry(i+1, 1, size)})
		must(t, err)
	}
	must(t, log.Close())
}

func TestDamage(t *testing.T) {
	const first, second, third = "0000000000000001.log", "0000000000000002.log", "0000000000000003.log"
	flip := func(name string, at int) func(*vfs.MemFS) {
		return func(fs *vfs.MemFS) {
			data, err := fs.UnsafeGetFileDataBuffer(name)
			must(t, err)
			data[at] ^= 1
		}
	}
	// Two entries fit the first segment, four the second, and three are in the third.
	for name, c := range map[string]struct {
		damage  func(*vfs.MemFS)
		refusal string
	}{
		"the last frame":                {damage: flip(third, 70_000)},
		"a frame before the last":       {flip(third, 40_000), "before later writes"},
		"the length of a frame":         {flip(third, headerSize+13), "before later writes"},
		"the end of an earlier segment": {flip(first, 40_000), "missing or damaged"},
		"a header":                      {flip(third, 22), "header checksum"},
		"a newer format":                {flip(third, 10), "has format 257"},
		"a missing segment":             {func(fs *vfs.MemFS) { must(t, fs.Remove(second)) }, "missing or damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			fill(t, fs, 9, 30_000)
			c.damage(fs)
			_, contents, err := Open(fs, "")
			if c.refusal == "" && (err != nil || contents.Last != 8) {
				t.Fatalf("the log ends at %d, %v; want 8", contents.Last, err)
			}
			if c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
				t.Fatalf("got %v, want a refusal with %q", err, c.refusal)
			}
		})
	}
}

func TestRecycledSegmentsShowNoOldEntries(t *testing.T) {
	fs := vfs.NewMem()
	log, _, err := Open(fs, "")
	must(t, err)
	const entries = 120
	recycled := false
	for i := uint64(1); i <= entries; i++ {
		spares := len(log.spares)
		_, err := log.Append(State{Term: 1}, []*raftpb.Entry{entry(i, 1, 200_000)})
		must(t, err)
		recycled = recycled || len(log.spares) < spares
		must(t, log.Truncate(i))
	}
	names, err := fs.List("")
	must(t, err)
	_, contents, err := Open(fs, "")
	if err != nil || contents.Last != entries || !recycled || len(names) > 2 {
		t.Fatalf("last = %d, recycled = %v, files = %v, error = %v", contents.Last, recycled, names, err)
	}
}

func FuzzSegment(f *testing.F) {
	frame := frame{state: State{Term: 1}, first: 1, entries: []*raftpb.Entry{entry(1, 1, 5)}}.encode(nil)
	f.Add(append(header{number: 1}.encode(), frame...))
	f.Add(frame[frameStart:])
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = new(Contents).replay(data)
		fs := vfs.NewMem()
		file, err := fs.Create("0000000000000001.log", vfs.WriteCategoryUnspecified)
		must(t, err)
		must(t, writeDurably(file, data, 0))
		if _, c, err := Open(fs, ""); err == nil && len(c.Entries) > 0 && c.Entries[len(c.Entries)-1].GetIndex() != c.Last {
			t.Fatalf("the entries do not end at %d", c.Last)
		}
	})
}
