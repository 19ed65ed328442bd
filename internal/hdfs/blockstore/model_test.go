package blockstore

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// A promise is what the store has told its caller about one replica.
type promise struct {
	written, synced int
	finalized       bool
	deleted         bool
}

// A model drives a store at random. Power may fail before any operation of
// the disk, and then what is left must keep every promise made so far.
type model struct {
	t      *testing.T
	random *rand.Rand
	disk   *vfs.MemFS
	store  *Store

	promises map[uint64]promise
	writers  map[uint64]*Writer
	nextID   uint64

	mu        sync.Mutex // Pebble uses the disk from its own goroutines
	countdown int
	wreck     *vfs.MemFS
	survival  vfs.CrashCloneCfg
}

func TestRandomOperationsSurvivePowerCuts(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{t: t, random: rand.New(rand.NewPCG(seed, 0)), disk: vfs.NewCrashableMem(), promises: map[uint64]promise{}}
			for range 12 {
				m.life()
			}
			m.emptyOut()
		})
	}
}

// life opens the store, checks it, and works until the power fails.
func (m *model) life() {
	disk := m.disk
	m.mu.Lock()
	m.countdown, m.wreck = m.random.IntN(600), nil
	m.survival = vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 50, 90, 100}[m.random.IntN(4)], RNG: rand.New(rand.NewPCG(m.random.Uint64(), 0))}
	m.mu.Unlock()
	m.store = open(m.t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.countdown--; m.countdown < 0 && m.wreck == nil {
			m.wreck = disk.CrashClone(m.survival)
		}
		return nil
	})))
	m.writers = map[uint64]*Writer{}
	kept := maps.Clone(m.promises)
	m.check()
	for !m.cut() {
		kept = maps.Clone(m.promises)
		m.step()
	}
	// The step that the cut fell in promised nothing, but may have had any effect.
	for id, p := range kept {
		now := m.promises[id]
		if p.written = max(p.written, now.written); now.deleted && !p.deleted {
			p.synced, p.finalized = 0, false
		}
		m.promises[id] = p
	}
	for id, p := range m.promises {
		if _, known := kept[id]; !known {
			m.promises[id] = promise{written: p.written}
		}
	}
	must(m.t, m.store.Close())
	m.disk = m.wreck
}

func (m *model) cut() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.wreck != nil
}

func (m *model) step() {
	id := m.nextID - uint64(m.random.IntN(6))
	if m.random.IntN(4) == 0 {
		id = uint64(m.random.IntN(int(m.nextID) + 1))
	}
	p, known := m.promises[id]
	w := m.writers[id]
	switch choice := m.random.IntN(20); {
	case choice < 3:
		m.nextID++
		id, p, known = m.nextID, promise{}, true
		var err error
		m.writers[id], err = m.store.Create(id, id+100, scheme)
		must(m.t, err)
	case choice < 4:
		must(m.t, m.store.maintain())
	case choice < 6:
		must(m.t, m.store.Delete(id))
		delete(m.writers, id)
		p = promise{deleted: true}
	case choice < 7 && known && !p.deleted:
		replica, err := m.store.Seal(id)
		if must(m.t, err); int(replica.Length) != p.written || w != nil && w.Sync() == nil {
			m.t.Fatalf("block %d with %d bytes is sealed as %+v, or its writer goes on", id, p.written, replica)
		}
		delete(m.writers, id)
		p.synced = p.written
	case w == nil:
		if known && !p.deleted {
			expect(m.t, m.store, id, p.written)
		}
	case choice < 14:
		from := p.written
		p.written += m.random.IntN(1 << m.random.IntN(13))
		must(m.t, extend(w, content(id, p.written), from))
		expect(m.t, m.store, id, p.written)
	case choice < 17:
		must(m.t, w.Sync())
		p.synced = p.written
	case choice < 19:
		must(m.t, w.Finalize(), w.Close())
		delete(m.writers, id)
		p.synced, p.finalized = p.written, true
	default:
		must(m.t, w.Close())
		delete(m.writers, id)
	}
	if known {
		m.promises[id] = p
	}
}

// check compares a store that has just opened with the promises, and then takes its word for the rest.
func (m *model) check() {
	var listed []Replica
	for from := uint64(0); ; from = listed[len(listed)-1].ID + 1 {
		page, err := m.store.List(from, 3)
		must(m.t, err)
		if listed = append(listed, page...); len(page) < 3 {
			break
		}
	}
	var held []Replica
	var used int64
	for _, id := range slices.Sorted(maps.Keys(m.promises)) {
		p := m.promises[id]
		replica, err := m.store.Stat(id)
		if errors.Is(err, ErrNotFound) && p.synced == 0 && !p.finalized {
			m.promises[id] = promise{deleted: true}
			continue
		}
		length := int(replica.Length)
		if err != nil || p.deleted || length < p.synced || length > p.written || replica.Stamp != id+100 ||
			replica.Corrupt || replica.State == Writing || p.finalized && replica.State != Finalized {
			m.t.Fatalf("block %d was promised as %+v, and is %+v, %v", id, p, replica, err)
		}
		expect(m.t, m.store, id, length)
		p.written, m.promises[id] = length, promise{written: length, synced: p.synced, finalized: p.finalized}
		held, used = append(held, replica), used+replica.Length
	}
	usage, err := m.store.Usage()
	if must(m.t, err); !slices.Equal(listed, held) || usage.Replicas != int64(len(held)) || usage.Used != used {
		m.t.Fatalf("the store holds %v, but lists %v and counts %+v", held, listed, usage)
	}
}

// emptyOut deletes everything, after which no crash may have leaked space.
func (m *model) emptyOut() {
	m.store = open(m.t, m.disk)
	m.check()
	must(m.t, m.store.Delete(slices.Collect(maps.Keys(m.promises))...), m.store.maintain())
	plain, journal := diskBytes(m.t, m.disk, "/store/blocks"), diskBytes(m.t, m.disk, "/store/journal")
	if plain != 0 || journal > tiny.segment+tiny.packed+200 || len(m.store.live) != 0 {
		m.t.Errorf("an empty store has %d bytes of files and %d of journal, of which %v is live", plain, journal, m.store.live)
	}
}
