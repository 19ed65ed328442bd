// Package combine folds the values of equal keys in a hash table, so that a job with few
// distinct keys sorts each of them once and not each of its records.
package combine

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/hyrax-data/hyrax/internal/task/memory"
)

const (
	inlineKey = 15
	longKey   = 0xFF << 56
	// window records wait and are looked up together, so that their cache misses overlap.
	window    = 64
	trialKeys = 1 << 17
)

var le = binary.LittleEndian

// A Table folds values of V, which must hold no pointer. What it passes on for one key, folded
// in order, is the fold of what it was given.
type Table[V any] struct {
	fold   func(a, b V) V
	pass   func(key []byte, value V)
	budget *memory.Budget
	limit  int
	seed   maphash.Seed
	salt   [2]uint64

	slotSlab, keySlab []byte
	slots             []slot[V] // a power of two of them, at most half in use
	keys              []byte    // the long keys, each after its length
	unpacked          [16]byte

	count, records int // since it was last emptied
	useless        bool

	waiting     [window]slot[V]
	waitingKeys []byte
	waits       int
	touched     uint64
}

// A slot holds a short key itself, so that a look-up costs one cache miss: its bytes, and in
// the top byte of high its length plus one. For a long key, low is its hash and high is longKey
// with its offset. A slot is free if high is 0.
type slot[V any] struct {
	low, high uint64
	value     V
}

// NewTable returns a table that reserves at most limit bytes, and empties itself into pass when
// it is full. Pass must not keep the key. The table must be closed.
func NewTable[V any](budget *memory.Budget, limit int, fold func(a, b V) V, pass func(key []byte, value V)) *Table[V] {
	t := &Table[V]{budget: budget, limit: limit, fold: fold, pass: pass, seed: maphash.MakeSeed()}
	t.salt = [2]uint64{maphash.String(t.seed, "low"), maphash.String(t.seed, "high")}
	t.useless = !t.growSlots()
	return t
}

// Useless reports that few keys came twice before the table filled. It is then empty, and passes
// on each record at once.
func (t *Table[V]) Useless() bool { return t.useless }

// Add takes a record. It does not keep the key.
func (t *Table[V]) Add(key []byte, value V) {
	if t.useless {
		t.pass(key, value)
		return
	}
	w := &t.waiting[t.waits%window]
	if w.value = value; len(key) <= inlineKey {
		w.low, w.high = pack(key)
	} else {
		w.low, w.high = maphash.Bytes(t.seed, key), longKey|uint64(len(t.waitingKeys))
		t.waitingKeys = appendKey(t.waitingKeys, key)
	}
	if t.waits++; t.waits == window || len(t.waitingKeys) > 64<<10 {
		t.Settle()
	}
}

// Settle looks up the records that are waiting.
func (t *Table[V]) Settle() {
	waiting := t.waiting[:t.waits]
	var hashes [window]uint64
	var touched uint64
	for i := range waiting {
		hashes[i] = t.hash(&waiting[i])
	}
	for _, hash := range hashes[:len(waiting)] {
		touched += t.slots[hash&uint64(len(t.slots)-1)].high
	}
	t.touched, t.waits = touched, 0
	for i := range waiting {
		w := &waiting[i]
		if t.records++; t.useless {
			t.pass(t.keyOf(w, t.waitingKeys), w.value)
		} else if s := &t.slots[hashes[i]&uint64(len(t.slots)-1)]; (s.low^w.low)|(s.high^w.high) == 0 && w.high < longKey {
			s.value = t.fold(s.value, w.value) // the usual case, without a call
		} else if s := t.find(w, hashes[i]); s.high != 0 {
			s.value = t.fold(s.value, w.value)
		} else {
			t.insert(w, hashes[i])
		}
	}
	t.waitingKeys = t.waitingKeys[:0]
}

func (t *Table[V]) hash(s *slot[V]) uint64 {
	high := min(s.high, longKey) // without a long key's offset
	a, b := bits.Mul64(s.low^t.salt[0], high^t.salt[1])
	a, b = bits.Mul64(a^b, 0x9E3779B97F4A7C15)
	return a ^ b
}

// find returns the slot of a waiting record's key, or the free one where it belongs.
func (t *Table[V]) find(w *slot[V], hash uint64) *slot[V] {
	for slots := t.slots; ; hash++ {
		s := &slots[hash&uint64(len(slots)-1)]
		if s.low == w.low && (s.high == w.high && w.high < longKey || t.sameLongKey(s, w)) || s.high == 0 {
			return s
		}
	}
}

func (t *Table[V]) sameLongKey(s, w *slot[V]) bool {
	return s.high >= longKey && w.high >= longKey && bytes.Equal(keyAt(t.keys, s.high), keyAt(t.waitingKeys, w.high))
}

func (t *Table[V]) insert(w *slot[V], hash uint64) {
	added := *w
	var key []byte
	if w.high >= longKey {
		key = keyAt(t.waitingKeys, w.high)
	}
	// A table that has outgrown the caches without a repeat to speak of is not worth filling.
	hopeless := t.count == trialKeys && 50*t.records < 51*t.count
	if hopeless || !t.makeRoom(key) {
		few := 4*t.records < 5*t.count
		t.empty()
		if t.pass(t.keyOf(w, t.waitingKeys), w.value); few {
			t.release()
		}
		return
	}
	if key != nil {
		added.high, t.keys = longKey|uint64(len(t.keys)), appendKey(t.keys, key)
	}
	*t.free(hash) = added
	t.count++
}

func (t *Table[V]) free(hash uint64) *slot[V] {
	for ; ; hash++ {
		if s := &t.slots[hash&uint64(len(t.slots)-1)]; s.high == 0 {
			return s
		}
	}
}

// Flush passes on all that the table holds, in no particular order of keys.
func (t *Table[V]) Flush() {
	t.Settle()
	t.empty()
}

func (t *Table[V]) empty() {
	for i := range t.slots {
		if s := &t.slots[i]; s.high != 0 {
			t.pass(t.keyOf(s, t.keys), s.value)
			s.high = 0
		}
	}
	t.count, t.records, t.keys = 0, 0, t.keys[:0]
}
