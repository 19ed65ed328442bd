package combine

import (
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/task/memory"
)

const firstSlots = 1 << 10

// pack returns a key of up to inlineKey bytes as a slot holds it.
//
// Where it can it loads 16 bytes whatever the length, and masks those beyond the key, because a
// branch on the length is mispredicted for most words. Bytes in the key's own page can be read.
//
//go:nocheckptr
//go:norace
func pack(key []byte) (low, high uint64) {
	const page = 4096
	var padded [16]byte
	from := (*[16]byte)(unsafe.Pointer(unsafe.SliceData(key)))
	if len(key) == 0 || uintptr(unsafe.Pointer(from))%page > page-16 {
		copy(padded[:], key)
		from = &padded
	}
	mask := keyMask[inlineKey-len(key):]
	return le.Uint64(from[:]) & le.Uint64(mask), le.Uint64(from[8:])&le.Uint64(mask[8:]) | uint64(len(key)+1)<<56
}

var keyMask = [2*inlineKey + 1]byte{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}

func appendKey(keys, key []byte) []byte {
	return append(le.AppendUint32(keys, uint32(len(key))), key...)
}

func keyAt(keys []byte, high uint64) []byte {
	stored := keys[high&^longKey:]
	return stored[4 : 4+le.Uint32(stored)]
}

// keyOf returns a slot's key, given the long keys that go with it. It is valid until the next call.
func (t *Table[V]) keyOf(s *slot[V], keys []byte) []byte {
	if s.high >= longKey {
		return keyAt(keys, s.high)
	}
	le.PutUint64(t.unpacked[:], s.low)
	le.PutUint64(t.unpacked[8:], s.high)
	return t.unpacked[:t.unpacked[15]-1]
}

// makeRoom reports whether there is now a slot for one more key, and room for it if it is long.
func (t *Table[V]) makeRoom(long []byte) bool {
	if need := len(t.keys) + 4 + len(long); long != nil && need > len(t.keySlab) && !t.growKeys(need) {
		return false
	}
	return 2*t.count < len(t.slots) || t.growSlots()
}

// alloc returns nil if size more bytes would pass the limit.
func (t *Table[V]) alloc(size int) []byte {
	if len(t.slotSlab)+len(t.keySlab)+size > t.limit {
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
			*t.free(t.hash(s)) = *s
		}
	}
	t.budget.Free(t.slotSlab)
	t.slotSlab = slab
	return true
}

func (t *Table[V]) growKeys(need int) bool {
	slab := t.alloc(max(need, 2*len(t.keySlab), 4<<10))
	if slab == nil {
		return false
	}
	t.keys = append(slab[:0], t.keys...)
	t.budget.Free(t.keySlab)
	t.keySlab = slab
	return true
}

func (t *Table[V]) release() {
	t.budget.Free(t.slotSlab)
	t.budget.Free(t.keySlab)
	t.slotSlab, t.keySlab, t.slots, t.keys, t.useless = nil, nil, nil, nil, true
}

// Close frees the table, and drops what it holds.
func (t *Table[V]) Close() {
	t.release()
	t.waits = 0
}
