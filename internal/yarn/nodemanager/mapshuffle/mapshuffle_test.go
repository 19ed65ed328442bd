package mapshuffle

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"testing"
)

// The service itself is tested with real containers, in nodemanager.
func FuzzIndex(f *testing.F) {
	records := make([]byte, 2*recordSize)
	f.Add(binary.BigEndian.AppendUint64(records, uint64(crc32.ChecksumIEEE(records))), uint16(1))
	f.Fuzz(func(t *testing.T, index []byte, reduce uint16) {
		if _, _, _, err := readIndex(bytes.NewReader(index), int64(len(index)), int64(reduce)); err == nil && len(index) < (int(reduce)+1)*recordSize+checksumSize {
			t.Errorf("%d bytes had an entry for reduce %d", len(index), reduce)
		}
	})
}
