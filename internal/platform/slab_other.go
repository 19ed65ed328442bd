//go:build !linux

package platform

// MapSlab returns zeroed memory, which must hold no Go pointer.
func MapSlab(size int) ([]byte, error) { return make([]byte, size), nil }

// UnmapSlab leaves a slab to the garbage collector.
func UnmapSlab([]byte) error { return nil }
