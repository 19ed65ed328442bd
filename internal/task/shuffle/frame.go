// Package shuffle stores a task's output and moves it to the tasks that read it.
//
// An output is opaque batches, each for one partition. Consecutive batches of a partition
// form a run, which is what a sorting writer keeps in order.
//
//	file:   "HXSHUF" version (2) | batch frames | an index frame per partition | table | footer frame
//	frame:  length (4) | partition (4) | kind (4) | CRC32C of payload (4) | CRC32C of those (4) | payload
//	index:  offset (8), length (8) and length without compression (8) of each run
//	table:  offset (8) of each index frame
//	footer: offset (8) of the table; its partition field is the number of partitions
//
// A batch whose kind has the packed bit is a MinLZ block. Integers are little-endian. The table needs no checksum, because a wrong entry does not lead
// to a valid index frame of its partition. Over HTTP a partition is its batch frames, unchanged,
// and an end frame.
//
// Every batch that is read lies in memory of its own, which is never reused.
package shuffle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/minio/minlz"
)

const (
	magic      = "HXSHUF\x02\x00"
	headerSize = 20
	footerSize = headerSize + 8
	entrySize  = 24

	// MaxBatch is the size of the largest batch.
	MaxBatch = 1 << 30
)

type kind uint32

const (
	firstBatch kind = iota + 1 // of a run
	laterBatch
	indexFrame
	footerFrame
	waitFrame // the writer is alive, and has nothing yet
	endFrame

	packed kind = 1 << 8
)

// ErrCorrupt marks bytes that are not what was written.
var ErrCorrupt = errors.New("the shuffle data is corrupt")

func corrupt(why string) error { return fmt.Errorf("%w: %s", ErrCorrupt, why) }

var (
	le         = binary.LittleEndian
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli()) }

type header struct {
	length, partition int
	kind              kind
	sum               uint32
}

func (h header) isBatch() bool { return h.kind&^packed == firstBatch || h.kind&^packed == laterBatch }

// plainSize returns the size of the batch that a payload holds.
func (h header) plainSize(payload []byte, limit int) (size int, err error) {
	if h.kind&packed == 0 {
		return len(payload), nil
	}
	if size, err = minlz.DecodedLen(payload); err != nil || size > limit {
		return 0, corrupt("a compressed batch has no size, or one over the limit")
	}
	return size, nil
}

func (h header) unpack(payload []byte, limit int) ([]byte, error) {
	if _, err := h.plainSize(payload, limit); err != nil || h.kind&packed == 0 {
		return payload, err
	}
	batch, err := minlz.Decode(nil, payload)
	if err != nil {
		return nil, corrupt(err.Error())
	}
	return batch, nil
}

func appendHeader(dst []byte, k kind, partition int, payload []byte) []byte {
	for _, field := range [...]uint32{uint32(len(payload)), uint32(partition), uint32(k), checksum(payload)} {
		dst = le.AppendUint32(dst, field)
	}
	return le.AppendUint32(dst, checksum(dst[len(dst)-16:]))
}

func readHeader(r io.Reader) (header, error) {
	var b [headerSize]byte
	if _, err := io.ReadFull(r, b[:]); err != nil {
		return header{}, err
	}
	if checksum(b[:16]) != le.Uint32(b[16:]) || le.Uint32(b[:]) > MaxBatch {
		return header{}, corrupt("a frame's header fails its checksum")
	}
	return header{int(le.Uint32(b[:])), int(le.Uint32(b[4:])), kind(le.Uint32(b[8:])), le.Uint32(b[12:])}, nil
}

// readFrame returns io.EOF only between frames.
func readFrame(r io.Reader, limit int) (header, []byte, error) {
	h, err := readHeader(r)
	if err != nil {
		return h, nil, err
	}
	if h.length > limit {
		return h, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", h.length, limit)
	}
	payload := make([]byte, h.length)
	if _, err := io.ReadFull(r, payload); err != nil {
		return h, nil, unexpected(err)
	}
	if checksum(payload) != h.sum {
		return h, nil, corrupt("a frame fails its checksum")
	}
	return h, payload, nil
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
