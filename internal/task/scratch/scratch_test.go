package scratch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWriterStopsAtTheReserve(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "spill"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	const room = 10 << 20
	w := &writer{file: file}
	w.free = func(*os.File) (int64, bool) { return reserve + room - w.offset, true }
	for i := 0; i < 100 && err == nil; i++ {
		_, err = w.Write(make([]byte, 1<<20))
	}
	if err == nil || !strings.Contains(err.Error(), "Free space") || w.offset < room-checkEvery || w.offset > room+checkEvery {
		t.Errorf("wrote %d bytes, with room for %d: %v", w.offset, room, err)
	}
}
