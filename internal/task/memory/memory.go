// Package memory is the one budget from which a task's operators reserve. An operator that is
// refused spills; nothing waits for memory.
package memory

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// ErrExhausted means that a reservation does not fit the budget.
var ErrExhausted = errors.New("the task's memory is used up")

// smallSlab is the size below which the Go heap is cheaper than a mapping.
const smallSlab = 1 << 20

// A Budget is safe for concurrent use once its hooks are set.
type Budget struct {
	// Reclaim, if set, is called before a reservation is refused, and may release caches.
	Reclaim func()
	// OnMapped, if set, learns how many bytes are outside the Go heap whenever that changes.
	OnMapped func(bytes int)
	// Spare, if set, is where Recycle leaves a slab and AllocDirty looks for one.
	Spare *Spare

	limit        int
	mu           sync.Mutex
	used, mapped int
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int) *Budget { return &Budget{limit: limit} }

// Limit returns the size of the budget.
func (b *Budget) Limit() int { return b.limit }

// Used returns the bytes reserved.
func (b *Budget) Used() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// TryReserve takes n bytes if they are free, and reclaims nothing.
func (b *Budget) TryReserve(n int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	fits := n <= b.limit-b.used
	if fits {
		b.used += n
	}
	return fits
}

// Reserve takes n bytes, or returns ErrExhausted.
func (b *Budget) Reserve(n int) error {
	if b.TryReserve(n) {
		return nil
	}
	if b.Reclaim != nil {
		if b.Reclaim(); b.TryReserve(n) {
			return nil
		}
	}
	return fmt.Errorf("%w: %d bytes are wanted, and %d of %d are taken", ErrExhausted, n, b.Used(), b.limit)
}

// Release gives back n bytes.
func (b *Budget) Release(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used -= n
}

// Alloc reserves and returns n zeroed bytes, aligned for any type. They must hold no Go
// pointer, and no reference to them may outlive Free: never hand them to users' code.
func (b *Budget) Alloc(n int) ([]byte, error) {
	if err := b.Reserve(n); err != nil {
		return nil, err
	}
	if n < smallSlab {
		return unsafe.Slice((*byte)(unsafe.Pointer(&make([]uint64, n/8+1)[0])), n), nil
	}
	slab, err := platform.MapSlab(n)
	if err != nil {
		b.Release(n)
		return nil, fmt.Errorf("allocate %d bytes: %w", n, err)
	}
	b.addMapped(n)
	return slab, nil
}

// Free gives back what Alloc returned. A nil slab is ignored.
func (b *Budget) Free(slab []byte) {
	if len(slab) >= smallSlab {
		unmap(slab)
		b.addMapped(-len(slab))
	}
	b.Release(len(slab))
}

func unmap(slab []byte) {
	if slab == nil {
		return
	}
	if err := platform.UnmapSlab(slab); err != nil {
		panic(fmt.Sprintf("memory: freeing what was not allocated: %v", err))
	}
}

func (b *Budget) addMapped(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.mapped += n; b.OnMapped != nil {
		b.OnMapped(b.mapped)
	}
}

// View returns a slab as elements of T, which must hold no pointer.
func View[T any](slab []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(slab))), len(slab)/int(unsafe.Sizeof(element)))
}
