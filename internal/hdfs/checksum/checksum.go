// Package checksum computes HDFS's block checksums: one big-endian CRC for
// each chunk of a block, the last of which may be short.
package checksum

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Type is an algorithm. Its values are the wire protocol's, and are stored.
type Type uint8

// The algorithms.
const (
	CRC32  Type = 1
	CRC32C Type = 2
)

const (
	// Size is the length of one chunk's checksum.
	Size = 4
	// MaxChunk is the most bytes that one checksum may cover.
	MaxChunk = 1 << 20
)

// A Scheme says how a block is checksummed.
type Scheme struct {
	Type  Type
	Chunk int
}

// Default is Hadoop's default scheme.
var Default = Scheme{Type: CRC32C, Chunk: 512}

// Validate refuses an unknown algorithm or an unusable chunk size.
func (s Scheme) Validate() error {
	if s.Type != CRC32 && s.Type != CRC32C {
		return fmt.Errorf("checksum type %d is not supported: set dfs.checksum.type to CRC32C or CRC32", s.Type)
	}
	if s.Chunk < 1 || s.Chunk > MaxChunk {
		return fmt.Errorf("a checksum cannot cover %d bytes: set dfs.bytes-per-checksum between 1 and %d", s.Chunk, MaxChunk)
	}
	return nil
}

func (s Scheme) table() *crc32.Table {
	if s.Type == CRC32 {
		return crc32.IEEETable
	}
	return crc32.MakeTable(crc32.Castagnoli) // built once, on first use
}

// SumsLen returns the length of the checksums of n bytes.
func (s Scheme) SumsLen(n int) int {
	return (n + s.Chunk - 1) / s.Chunk * Size
}

// Floor returns the start of the chunk that holds offset.
func (s Scheme) Floor(offset int64) int64 {
	return offset - offset%int64(s.Chunk)
}

// Ceil returns the first chunk boundary at or after offset.
func (s Scheme) Ceil(offset int64) int64 {
	return s.Floor(offset + int64(s.Chunk) - 1)
}

// Extend returns the checksum of a chunk after data is added to it. That of an empty chunk is 0.
func (s Scheme) Extend(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, s.table(), data)
}

// Append appends the checksums of data, which starts a chunk, to sums.
func (s Scheme) Append(sums, data []byte) []byte {
	table := s.table()
	for len(data) > 0 {
		n := min(len(data), s.Chunk)
		sums = binary.BigEndian.AppendUint32(sums, crc32.Update(0, table, data[:n]))
		data = data[n:]
	}
	return sums
}

// A MismatchError reports a chunk that does not match its checksum.
type MismatchError struct {
	Offset int64 // of the chunk, in its block
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("checksum mismatch at byte %d of the block", e.Offset)
}

// Verify returns a *MismatchError for the first chunk of data that sums does
// not vouch for. The data starts a chunk, at the given offset in its block.
func (s Scheme) Verify(offset int64, data, sums []byte) error {
	table := s.table()
	for len(data) > 0 {
		n := min(len(data), s.Chunk)
		if len(sums) < Size || binary.BigEndian.Uint32(sums) != crc32.Update(0, table, data[:n]) {
			return &MismatchError{Offset: offset}
		}
		offset, data, sums = offset+int64(n), data[n:], sums[Size:]
	}
	return nil
}
