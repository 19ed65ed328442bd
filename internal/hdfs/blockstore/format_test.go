package blockstore

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The fixture was killed with two replicas in its index, one packed and one plain, and a third in its journal only.
func TestFormat1Opens(t *testing.T) {
	disk := vfs.NewMem()
	_, err := vfs.Clone(vfs.Default, disk, "testdata/format1", "/store")
	must(t, err)
	sizes := map[uint64]int{1: 700, 2: 3100, 3: 40}
	for id := uint64(4); id < 7; id++ {
		s := open(t, disk)
		must(t, put(s, id, 100))
		sizes[id] = 100
		for id, size := range sizes {
			expect(t, s, id, size)
		}
		must(t, s.Close())
	}
}

func TestARestartGoesOnInTheZeros(t *testing.T) {
	disk := vfs.NewMem()
	for id := range uint64(5) {
		s := open(t, disk)
		must(t, put(s, id, 10), put(s, 100+id, 10))
		if end := s.journal.position(); end.segment() != 1 || end.offset() >= s.journal.sizes[1] {
			t.Fatalf("the journal ends in segment %d, at %d of %d", end.segment(), end.offset(), s.journal.sizes[1])
		}
		expect(t, s, 0, 10)
		must(t, s.Close())
	}
}
