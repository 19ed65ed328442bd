package platform

import "golang.org/x/sys/unix"

// MapSlab returns zeroed memory outside the Go heap, in huge pages where the kernel has them.
// It becomes resident only as it is touched. It must hold no Go pointer.
func MapSlab(size int) ([]byte, error) {
	slab, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		_ = unix.Madvise(slab, unix.MADV_HUGEPAGE) // only a hint
	}
	return slab, err
}

// UnmapSlab returns a whole slab to the system at once.
func UnmapSlab(slab []byte) error { return unix.Munmap(slab) }
