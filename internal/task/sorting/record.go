// Package sorting is the sort operator: it turns records into sorted runs within a memory
// budget, and merges runs. Records with equal keys keep their order throughout.
//
// A batch is records end to end:
//
//	key length (uvarint) | value length (uvarint) | key | value
package sorting

import (
	"encoding/binary"
	"errors"
)

// batchSize is the size at which a batch is cut. A merge holds one batch of each run.
const batchSize = 128 << 10

// ErrMalformed means that a batch does not hold whole records.
var ErrMalformed = errors.New("a batch does not hold whole records")

// A Compare orders keys. Nil means by bytes, which is several times faster. It must not keep
// or change its arguments.
type Compare func(a, b []byte) int

// AppendRecord adds a record to a batch.
func AppendRecord(batch, key, value []byte) []byte {
	if len(key)|len(value) < 0x80 {
		batch = append(batch, byte(len(key)), byte(len(value)))
	} else {
		batch = binary.AppendUvarint(binary.AppendUvarint(batch, uint64(len(key))), uint64(len(value)))
	}
	return append(append(batch, key...), value...)
}

// bounds returns where the first record's key and value begin, and where it ends. The end is
// 0 if the batch does not hold a whole record.
func bounds(batch []byte) (key, value, end int) {
	if len(batch) >= 2 && batch[0]|batch[1] < 0x80 {
		value = 2 + int(batch[0])
		if end = value + int(batch[1]); end <= len(batch) {
			return 2, value, end
		}
	}
	return longBounds(batch)
}

func longBounds(batch []byte) (key, value, end int) {
	keySize, n := binary.Uvarint(batch)
	if n <= 0 {
		return 0, 0, 0
	}
	valueSize, m := binary.Uvarint(batch[n:])
	if left := uint64(len(batch) - n - m); m <= 0 || keySize > left || valueSize > left-keySize {
		return 0, 0, 0
	}
	key = n + m
	return key, key + int(keySize), key + int(keySize+valueSize)
}

const (
	prefixBytes = 7
	continues   = prefixBytes + 1
)

// prefixOf packs the first seven bytes of a key above its length, capped at eight. Prefixes
// order as their keys do, and equal ones mean equal keys unless the last byte is continues.
func prefixOf(key []byte) uint64 {
	if len(key) > prefixBytes {
		return binary.BigEndian.Uint64(key)&^0xFF | continues
	}
	prefix := uint64(len(key))
	for i, c := range key {
		prefix |= uint64(c) << (56 - 8*i)
	}
	return prefix
}

// A Batcher gathers records into batches.
type Batcher struct {
	// Write takes each full batch, and must not keep it.
	Write func(batch []byte) error
	batch []byte
}

// Add appends a record.
func (b *Batcher) Add(key, value []byte) error {
	if b.batch = AppendRecord(b.batch, key, value); len(b.batch) < batchSize-batchSlack {
		return nil
	}
	return b.Flush()
}

// batchSlack keeps most batches within batchSize, which the allocator would otherwise round up.
const batchSlack = 512

// Flush writes the records that remain.
func (b *Batcher) Flush() error {
	batch := b.batch
	if b.batch = b.batch[:0]; len(batch) == 0 {
		return nil
	}
	return b.Write(batch)
}

// Each calls yield with every record of a batch.
func Each(batch []byte, yield func(key, value []byte) error) error {
	for len(batch) > 0 {
		key, value, end := bounds(batch)
		if end == 0 {
			return ErrMalformed
		}
		if err := yield(batch[key:value:value], batch[value:end:end]); err != nil {
			return err
		}
		batch = batch[end:]
	}
	return nil
}
