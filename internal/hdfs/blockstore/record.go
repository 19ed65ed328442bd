package blockstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// A segment is a header, records, and perhaps zeros. Numbers are 32 bits, little-endian.
//
//	segment  "HYRAXBLK" | version | number | salt | CRC32C
//	record   salt | CRC32C | durable | payload length | payload CRC32C | descriptor length | payload | descriptor
//
// A record's first CRC covers its position, the rest of its header and its
// descriptor. With the random salt, that lets replay find the records after a
// damaged one, and never take a user's bytes for one. Durable is how much of
// the segment was synced when the record was written.
const (
	segmentMagic      = "HYRAXBLK"
	formatVersion     = 2 // 1 had no Cuts
	segmentHeaderSize = 24
	recordHeaderSize  = 24
	maxPayload        = 8 << 20
	maxDescriptor     = 4 << 10
)

var le = binary.LittleEndian

func crc(sum uint32, data []byte) uint32 { return checksum.Default.Extend(sum, data) }

func encodeSegmentHeader(version, segment, salt uint32) []byte {
	header := le.AppendUint32(le.AppendUint32(le.AppendUint32([]byte(segmentMagic), version), segment), salt)
	return le.AppendUint32(header, crc(0, header))
}

func encodeRecord(buf []byte, salt uint32, start, durable position, d *descriptor, sums, data []byte) []byte {
	buf = append(append(append(buf, make([]byte, recordHeaderSize)...), sums...), data...)
	split := len(buf)
	if d != nil {
		buf = d.encode(buf)
	}
	le.PutUint32(buf, salt)
	le.PutUint32(buf[8:], uint32(durable.offset()))
	le.PutUint32(buf[12:], uint32(split-recordHeaderSize))
	le.PutUint32(buf[16:], crc(0, buf[recordHeaderSize:split]))
	le.PutUint32(buf[20:], uint32(len(buf)-split))
	le.PutUint32(buf[4:], recordSum(start, buf, buf[split:]))
	return buf
}

func recordSum(start position, header, descriptor []byte) uint32 {
	return crc(crc(start.segment()^uint32(start.offset()), header[8:recordHeaderSize]), descriptor)
}

// A record is what replay needs of one.
type record struct {
	start, end int64
	durable    int64
	descriptor *descriptor // nil in the empty record that ends a segment
	intact     bool        // whether the payload matches its checksum
}

// A segmentReader parses one segment through a window of bounded size.
type segmentReader struct {
	file          io.ReaderAt
	number        uint32
	size          int64
	salt, version uint32

	window      []byte
	windowStart int64
}

const windowSize = 256 << 10

func newSegmentReader(file io.ReaderAt, number uint32, size int64) (*segmentReader, error) {
	r := &segmentReader{file: file, number: number, size: size}
	if size <= segmentHeaderSize { // no record follows a header until it is synced
		return r, nil
	}
	header := make([]byte, segmentHeaderSize)
	if _, err := file.ReadAt(header, 0); err != nil {
		return nil, err
	}
	if r.version = le.Uint32(header[8:]); string(header[:8]) == segmentMagic && r.version > formatVersion {
		return nil, fmt.Errorf("journal segment %d has format %d, and this Hyrax reads up to %d: run a newer Hyrax", number, r.version, formatVersion)
	}
	r.salt = le.Uint32(header[16:])
	if !bytes.Equal(header, encodeSegmentHeader(r.version, number, r.salt)) {
		return nil, fmt.Errorf("%w: the header of journal segment %d; move that file away to start without the replicas in it", ErrCorrupt, number)
	}
	return r, nil
}

// bytes returns n bytes that lie within the segment. They last until the next call.
func (r *segmentReader) bytes(offset, n int64) ([]byte, error) {
	if offset < r.windowStart || offset+n > r.windowStart+int64(len(r.window)) {
		size := int(min(max(n, windowSize), r.size-offset))
		r.window, r.windowStart = slices.Grow(r.window[:0], size)[:size], offset
		if _, err := r.file.ReadAt(r.window, offset); err != nil {
			r.window = r.window[:0]
			return nil, err
		}
	}
	return r.window[offset-r.windowStart:][:n], nil
}

var errNoRecord = errors.New("no record")

// parse returns the record that starts at offset, or errNoRecord.
func (r *segmentReader) parse(offset int64) (record, error) {
	header, err := r.bytes(offset, recordHeaderSize)
	if err != nil {
		return record{}, err
	}
	payloadLen, descriptorLen := int64(le.Uint32(header[12:])), int64(le.Uint32(header[20:]))
	split := recordHeaderSize + payloadLen
	if le.Uint32(header) != r.salt || payloadLen > maxPayload || descriptorLen > maxDescriptor || offset+split+descriptorLen > r.size {
		return record{}, errNoRecord
	}
	buf, err := r.bytes(offset, split+descriptorLen)
	if err != nil {
		return record{}, err
	}
	if le.Uint32(buf[4:]) != recordSum(at(r.number, offset), buf, buf[split:]) {
		return record{}, errNoRecord
	}
	rec := record{start: offset, end: offset + int64(len(buf)), durable: int64(le.Uint32(buf[8:]))}
	rec.intact = le.Uint32(buf[16:]) == crc(0, buf[recordHeaderSize:split])
	if descriptorLen > 0 {
		rec.descriptor, err = decodeDescriptor(buf[split:])
	}
	return rec, err
}

// skipZeros returns the first place from offset on that is not a zero, or the segment's size.
func (r *segmentReader) skipZeros(offset int64) (int64, error) {
	for offset < r.size {
		buf, err := r.bytes(offset, min(4096, r.size-offset))
		if err != nil {
			return 0, err
		}
		rest := bytes.TrimLeft(buf, "\x00")
		if offset += int64(len(buf) - len(rest)); len(rest) > 0 {
			break
		}
	}
	return offset, nil
}

// each visits the records from offset on, stepping over whatever is not one.
func (r *segmentReader) each(offset int64, visit func(record) error) error {
	for offset+recordHeaderSize <= r.size {
		rec, err := r.parse(offset)
		if errors.Is(err, errNoRecord) {
			if offset, err = r.skipZeros(offset + 1); err != nil { // a salt's first byte is odd
				return err
			}
			continue
		}
		if err == nil {
			err = visit(rec)
		}
		if err != nil {
			return err
		}
		offset = rec.end
	}
	return nil
}

// replay visits the records that count, from offset on, and returns where they
// end. Damage at a place that a later record knew to be synced is corruption:
// replay reports it and goes on. Any other damage is a torn tail, after which
// nothing was ever acknowledged as durable.
func (r *segmentReader) replay(offset int64, visit func(record) error, damaged func(offset int64)) (int64, error) {
	durable := int64(-1) // worked out at the first damage
	errTorn := errors.New("torn")
	check := func(damage int64) error {
		if durable < 0 {
			err := r.each(damage, func(rec record) error { durable = max(durable, rec.durable); return nil })
			if err != nil {
				return err
			}
		}
		if damage >= durable {
			return errTorn
		}
		damaged(damage)
		return nil
	}
	err := r.each(offset, func(rec record) error {
		if rec.start > offset {
			if err := check(offset); err != nil {
				return err
			}
		}
		if !rec.intact {
			if err := check(rec.start); err != nil {
				return err
			}
		}
		offset = rec.end
		return visit(rec)
	})
	if errors.Is(err, errTorn) {
		err = nil
	}
	return offset, err
}
