// Package combine folds the values of equal keys in a hash table, so that a job with few
// distinct keys sorts each of them once and not each of its records.
package combine

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/task/memory"
)

const (
	firstSlots = 1 << 10
	inlineKey  = 15
	longKey    = 0xFF << 56
)

var le = binary.LittleEndian

// A Table maps keys to values of V, which must hold no pointer.
type Table[V any] struct {
	budget  *memory.Budget
	limit   int
	seed    maphash.Seed
	salt    [2]uint64
	slab    []byte
	slots   []slot[V] // a power of two of them, at most half in use
	count   int
	keys    []byte // the long keys, each after its length
	keysEnd int
}

// A slot holds a short key itself, so that a look-up costs one cache miss: its bytes, and in
// the top byte of high its length plus one. For a long key, low is its hash and high is longKey
// with its offset. A slot is free if high is 0.
type slot[V any] struct {
	low, high uint64
	value     V
}

// NewTable returns an empty table that reserves at most limit bytes. It must be closed.
func NewTable[V any](budget *memory.Budget, limit int) *Table[V] {
	t := &Table[V]{budget: budget, limit: limit, seed: maphash.MakeSeed()}
	t.salt = [2]uint64{maphash.String(t.seed, "low"), maphash.String(t.seed, "high")}
	return t
}

// Len returns the number of keys.
func (t *Table[V]) Len() int { return t.count }

// Slot returns the place of a key's value, valid until the next call, and whether the key was
// there already. It returns nil if the key is new and there is no room for it.
func (t *Table[V]) Slot(key []byte) (value *V, found bool) {
	var low, high uint64
	switch n := len(key); {
	case n > inlineKey:
		return t.longSlot(key)
	case n >= 8:
		low, high = le.Uint64(key), le.Uint64(key[n-8:])>>8>>(8*(15-n)&63)
	case n >= 4:
		low = uint64(le.Uint32(key)) | uint64(le.Uint32(key[n-4:]))<<(8*(n-4)&63)
	case n > 0:
		low = uint64(key[0]) | uint64(key[n/2])<<(8*(n/2)&63) | uint64(key[n-1])<<(8*(n-1)&63)
	}
	high |= uint64(len(key)+1) << 56
	slots := t.slots
	for i := t.hash(low, high); len(slots) > 0; i++ {
		s := &slots[i&uint64(len(slots)-1)]
		if (s.low^low)|(s.high^high) == 0 {
			return &s.value, true
		}
		if s.high == 0 {
			break
		}
	}
	return t.insert(low, high), false
}

func (t *Table[V]) hash(low, high uint64) uint64 {
	a, b := bits.Mul64(low^t.salt[0], high^t.salt[1])
	a, b = bits.Mul64(a^b, 0x9E3779B97F4A7C15)
	return a ^ b
}

func (t *Table[V]) longSlot(key []byte) (value *V, found bool) {
	hash := maphash.Bytes(t.seed, key)
	for i := hash; len(t.slots) > 0; i++ {
		s := &t.slots[i&uint64(len(t.slots)-1)]
		if s.low == hash && s.high >= longKey && bytes.Equal(t.longKey(s), key) {
			return &s.value, true
		}
		if s.high == 0 {
			break
		}
	}
	end := t.keysEnd + 4 + len(key)
	if end > len(t.keys) && !t.growKeys(end) {
		return nil, false
	}
	if value = t.insert(hash, longKey|uint64(t.keysEnd)); value != nil {
		le.PutUint32(t.keys[t.keysEnd:], uint32(len(key)))
		copy(t.keys[t.keysEnd+4:], key)
		t.keysEnd = end
	}
	return value, false
}

func (t *Table[V]) longKey(s *slot[V]) []byte {
	stored := t.keys[s.high&^longKey:]
	return stored[4 : 4+le.Uint32(stored)]
}

func (t *Table[V]) insert(low, high uint64) *V {
	if 2*t.count >= len(t.slots) && !t.growSlots() {
		return nil
	}
	t.count++
	return t.place(low, high)
}

func (t *Table[V]) place(low, high uint64) *V {
	i := low
	if high < longKey {
		i = t.hash(low, high)
	}
	for ; ; i++ {
		if s := &t.slots[i&uint64(len(t.slots)-1)]; s.high == 0 {
			s.low, s.high = low, high
			return &s.value
		}
	}
}

// alloc returns nil if size more bytes would pass the limit.
func (t *Table[V]) alloc(size int) []byte {
	if len(t.slab)+len(t.keys)+size > t.limit {
		return nil
	}
	slab, _ := t.budget.Alloc(size) // a refusal just means that the table is full
	return slab
}

func (t *Table[V]) growSlots() bool {
	slab := t.alloc(max(firstSlots, 2*len(t.slots)) * int(unsafe.Sizeof(slot[V]{})))
	if slab == nil {
		return false
	}
	old := t.slots
	t.slots = memory.View[slot[V]](slab)
	for i := range old {
		if s := &old[i]; s.high != 0 {
			*t.place(s.low, s.high) = s.value
		}
	}
	t.budget.Free(t.slab)
	t.slab = slab
	return true
}

func (t *Table[V]) growKeys(need int) bool {
	keys := t.alloc(max(need, 2*len(t.keys), 4<<10))
	if keys == nil {
		return false
	}
	copy(keys, t.keys[:t.keysEnd])
	t.budget.Free(t.keys)
	t.keys = keys
	return true
}

// Drain empties the table into yield, in no particular order. Yield must not keep the key.
func (t *Table[V]) Drain(yield func(key []byte, value V) error) error {
	inline := make([]byte, 16)
	for i := range t.slots {
		s := &t.slots[i]
		var key []byte
		switch {
		case s.high == 0:
			continue
		case s.high >= longKey:
			key = t.longKey(s)
		default:
			le.PutUint64(inline, s.low)
			le.PutUint64(inline[8:], s.high)
			key = inline[:inline[15]-1]
		}
		if err := yield(key, s.value); err != nil {
			return err
		}
		*s = slot[V]{}
	}
	t.count, t.keysEnd = 0, 0
	return nil
}

// Close frees the table.
func (t *Table[V]) Close() {
	t.budget.Free(t.slab)
	t.budget.Free(t.keys)
	*t = Table[V]{budget: t.budget, seed: t.seed}
}
