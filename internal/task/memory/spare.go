package memory

import "sync"

// A Spare keeps one large slab from task to task, since fresh pages cost more than sorting in
// them. Between tasks no budget counts it, so its owner must Drop it unless the next task will
// want the same slab. The zero value is ready, and a nil Spare keeps nothing.
type Spare struct {
	mu   sync.Mutex
	slab []byte
}

func (s *Spare) swap(slab []byte) []byte {
	if s == nil {
		return slab
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slab, slab = slab, s.slab
	return slab
}

// Drop returns the slab to the system.
func (s *Spare) Drop() { unmap(s.swap(nil)) }

// AllocDirty is Alloc for memory that need not be zeroed. Give it back with Recycle.
func (b *Budget) AllocDirty(n int) ([]byte, error) {
	if n < smallSlab {
		return b.Alloc(n)
	}
	slab := b.Spare.swap(nil)
	if len(slab) != n || b.Reserve(n) != nil {
		unmap(slab)
		return b.Alloc(n)
	}
	b.addMapped(n)
	return slab, nil
}

// Recycle is Free that may keep the slab for the next task.
func (b *Budget) Recycle(slab []byte) {
	if len(slab) >= smallSlab {
		unmap(b.Spare.swap(slab))
		b.addMapped(-len(slab))
	}
	b.Release(len(slab))
}
