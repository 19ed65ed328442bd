package blockstore

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// A promise is what the store has told its caller about one replica. The zero value says that there is none.
type promise struct {
	stamp     uint64
	written   string
	synced    int
	finalized bool
}

func (p promise) keptBy(replica Replica, data []byte) bool {
	if replica == (Replica{}) {
		return p.synced == 0 && !p.finalized
	}
	return replica.Stamp == p.stamp && len(data) >= p.synced && strings.HasPrefix(p.written, string(data)) &&
		!replica.Corrupt && replica.State != Writing && (!p.finalized || replica.State == Finalized)
}

// A model drives a store at random. Power may fail before any operation of
// the disk, and then what is left must keep every promise made so far.
type model struct {
	t      *testing.T
	random *rand.Rand
	disk   *vfs.MemFS
	store  *Store

	promises map[uint64]promise
	excused  map[uint64][]promise // what else the step that the power failed in may have left
	writers  map[uint64]*Writer
	nextID   uint64

	mu        sync.Mutex // Pebble uses the disk from its own goroutines
	countdown int
	wreck     *vfs.MemFS
	survival  vfs.CrashCloneCfg
}

func TestRandomOperationsSurvivePowerCuts(t *testing.T) {
	for seed := range uint64(30) {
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
	m.store = openStore(m.t, Config{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.countdown--; m.countdown < 0 && m.wreck == nil {
			m.wreck = disk.CrashClone(m.survival)
		}
		return nil
	}))})
	m.writers = map[uint64]*Writer{}
	m.check()
	for !m.cut() {
		m.step()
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
	id := m.nextID - min(m.nextID, uint64(m.random.IntN(6)))
	if m.random.IntN(4) == 0 {
		id = uint64(m.random.IntN(int(m.nextID) + 1))
	}
	choice := m.random.IntN(26)
	if choice < 3 {
		m.nextID++
		id = m.nextID
	}
	p, w := m.promises[id], m.writers[id]
	m.excused = map[uint64][]promise{id: {p}}
	var err error
	switch {
	case choice < 3:
		p = promise{stamp: 1}
		m.writers[id], err = m.store.Create(id, p.stamp, scheme)
	case choice < 4:
		err = m.store.working()[0].maintain()
	case choice < 5:
		delete(m.writers, id)
		p, err = promise{}, m.store.Delete(id)
	case choice < 7:
		p = m.copy(id, p)
	case p.stamp == 0:
	case choice < 8:
		replica, err := m.store.Seal(id)
		if must(m.t, err); int(replica.Length) != len(p.written) || w != nil && w.Sync() == nil {
			m.t.Fatalf("block %d with %d bytes is sealed as %+v, or its writer goes on", id, len(p.written), replica)
		}
		delete(m.writers, id)
		p.synced = len(p.written)
	case choice < 12:
		if p = m.revise(id, p); w != nil && w.Sync() == nil {
			m.t.Fatalf("the old writer of block %d goes on", id)
		}
	case w == nil:
	case choice < 20:
		from := len(p.written)
		p.written += m.bytes()
		err = extend(w, []byte(p.written), from)
	case choice < 23:
		p.synced, err = len(p.written), w.Sync()
	case choice < 25:
		delete(m.writers, id)
		p.synced, p.finalized, err = len(p.written), true, errors.Join(w.Finalize(), w.Close())
	default:
		delete(m.writers, id)
		err = w.Close()
	}
	must(m.t, err)
	m.promises[id] = p
	if data, err := get(m.store, id); string(data) != p.written || (err == nil) != (p.stamp != 0) {
		m.t.Fatalf("block %d reads back as %d bytes that are not its %d: %v", id, len(data), len(p.written), err)
	}
}

func (m *model) bytes() string {
	return string(content(m.random.Uint64(), m.random.IntN(1<<m.random.IntN(14))))
}

// revise reopens or settles a replica, whole or cut.
func (m *model) revise(id uint64, p promise) promise {
	if m.random.IntN(2) == 0 {
		p.written = p.written[:m.random.IntN(len(p.written)+1)]
	}
	revision := Revision{ID: id, Oldest: p.stamp, Stamp: p.stamp + 1, Length: int64(len(p.written)), Excess: Cut}
	p.stamp, p.synced, p.finalized = revision.Stamp, len(p.written), m.random.IntN(3) == 0
	var err error
	if delete(m.writers, id); p.finalized {
		_, err = m.store.Settle(revision)
	} else {
		m.writers[id], err = m.store.Reopen(revision)
	}
	must(m.t, err)
	return p
}

// copy replaces a replica, or gives up half way.
func (m *model) copy(id uint64, old promise) promise {
	data := m.bytes()
	p := promise{stamp: old.stamp + 1, written: data, synced: len(data), finalized: true}
	c, err := m.store.Copy(id, p.stamp, scheme)
	must(m.t, err, c.Write(0, []byte(data), scheme.Append(nil, []byte(data))))
	defer func() { must(m.t, c.Close()) }()
	if m.random.IntN(4) == 0 {
		return old
	}
	m.excused[id] = append(m.excused[id], promise{})
	delete(m.writers, id)
	_, err = c.Publish(Finalized, "", func(Replica) bool { return false })
	must(m.t, err)
	return p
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
		replica, statErr := m.store.Stat(id)
		data, err := get(m.store, id)
		if !errors.Is(statErr, ErrNotFound) {
			must(m.t, statErr, err)
			held, used = append(held, replica), used+replica.Length
		}
		allowed := slices.Concat(m.excused[id], []promise{m.promises[id]})
		i := slices.IndexFunc(allowed, func(p promise) bool { return p.keptBy(replica, data) })
		if i < 0 {
			p := m.promises[id]
			m.t.Fatalf("block %d had stamp %d and %d of %d bytes synced, and is %+v", id, p.stamp, p.synced, len(p.written), replica)
		}
		m.promises[id] = promise{stamp: replica.Stamp, written: string(data), synced: allowed[i].synced, finalized: allowed[i].finalized}
	}
	m.excused = nil
	usage, err := m.store.Usage()
	if must(m.t, err); !slices.Equal(listed, held) || usage.Replicas != int64(len(held)) || usage.Used != used {
		m.t.Fatalf("the store holds %v, but lists %v and counts %+v", held, listed, usage)
	}
}

// emptyOut deletes everything, after which no crash may have leaked space.
func (m *model) emptyOut() {
	m.store = openStore(m.t, Config{FS: m.disk})
	v := m.store.working()[0]
	m.check()
	must(m.t, m.store.Delete(slices.Collect(maps.Keys(m.promises))...), v.maintain())
	plain, journal := diskBytes(m.t, m.disk, "/store/blocks"), diskBytes(m.t, m.disk, "/store/journal")
	if plain != 0 || journal > tiny.segment+tiny.packed+200 || len(v.live) != 0 {
		m.t.Errorf("an empty store has %d bytes of files and %d of journal, of which %v is live", plain, journal, v.live)
	}
}
