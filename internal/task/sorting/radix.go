package sorting

import (
	"encoding/binary"
	"math/bits"
)

// An entry stands for one record in the buffer, so that sorting seldom touches the record.
type entry struct {
	prefix    uint64 // of the part of the key that is being sorted on
	offset    uint32
	partition uint32
}

const (
	entrySize      = 16
	insertionLimit = 24
	maxDigitBits   = 11
)

// radix is a stable most-significant-digit sort of entries by their records' keys.
type radix struct {
	records []byte
	counts  [1 << maxDigitBits]uint32
	touched byte
}

func (r *radix) key(e entry) []byte {
	record := r.records[e.offset:]
	key, value, _ := bounds(record)
	return record[key:value]
}

// touchAhead is called before each of a list of records is read. The records lie scattered, so
// now and then it loads the next few. Those loads do not depend on each other, and their cache
// misses overlap as they would with a prefetch instruction.
func (r *radix) touchAhead(entries []entry, i int) {
	if i%ahead == 0 {
		r.touch(entries[i:])
	}
}

const ahead = 32

func (r *radix) touch(entries []entry) {
	var touched byte
	for _, e := range entries[:min(ahead, len(entries))] {
		touched += r.records[e.offset] + r.records[min(int(e.offset)+64, len(r.records)-1)]
	}
	r.touched = touched
}

// sort orders entries whose keys agree on depth bytes and whose prefixes start there.
func (r *radix) sort(entries, spare []entry, depth int) {
	shift := 0
	if len(entries) <= insertionLimit {
		insertionSort(entries)
	} else {
		shift = r.distribute(entries, spare)
	}
	for len(entries) > 1 {
		first, n := entries[0].prefix, 1
		var differ uint64
		for ; n < len(entries) && (entries[n].prefix^first)>>(shift&63) == 0; n++ {
			differ |= entries[n].prefix ^ first
		}
		switch {
		case differ != 0:
			r.sort(entries[:n], spare, depth)
		case n > 1 && byte(first) == continues:
			r.sort(entries[:n], spare, r.reload(entries[:n], depth+prefixBytes))
		}
		entries = entries[n:]
	}
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].prefix > e.prefix; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}

// distribute orders entries by the highest bits in which they differ, and returns how many
// lower bits it left unordered.
func (r *radix) distribute(entries, spare []entry) (shift int) {
	var differ uint64
	for _, e := range entries {
		differ |= e.prefix ^ entries[0].prefix
	}
	if differ == 0 {
		return 0
	}
	width := min(maxDigitBits, bits.Len(uint(len(entries))))
	shift = max(0, bits.Len64(differ)-width)
	mask := uint64(1<<width-1) & (1<<maxDigitBits - 1)
	counts := r.counts[:mask+1]
	clear(counts)
	for _, e := range entries {
		r.counts[e.prefix>>(shift&63)&mask]++
	}
	var start uint32
	for digit, count := range counts {
		counts[digit], start = start, start+count
	}
	for _, e := range entries {
		next := &r.counts[e.prefix>>(shift&63)&mask]
		spare[*next] = e
		*next++
	}
	copy(entries, spare)
	return shift
}

// reload skips all that the keys share after depth bytes, loads their prefixes from there and
// returns that depth. So a long common prefix, or many copies of a key, cost one more pass.
func (r *radix) reload(entries []entry, depth int) int {
	shared := r.key(entries[0])[depth:]
	for i, e := range entries[1:] {
		r.touchAhead(entries[1:], i)
		if shared = shared[:commonLength(shared, r.key(e)[depth:])]; len(shared) == 0 {
			break
		}
	}
	depth += len(shared)
	for i, e := range entries {
		r.touchAhead(entries, i)
		entries[i].prefix = prefixOf(r.key(e)[depth:])
	}
	return depth
}

func commonLength(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for ; n+8 <= limit; n += 8 {
		if differ := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differ != 0 {
			return n + bits.TrailingZeros64(differ)/8
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
