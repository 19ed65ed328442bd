package seqfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/java"
)

// A Reader yields the records of one split. They stay valid and unchanged for good.
type Reader struct {
	Header
	file      io.ReadSeeker
	in        *chunk.Reader
	base, end int64
	limit     int
	mark      []byte
	block     [4][]byte
	inBlock   int64
	inflater  codec.Reader
	packed    bytes.Reader
	unpacked  bytes.Buffer
	done      bool
	err       error
}

// NewReader reads the records that belong to length bytes of file from start. A record, or a
// block once decompressed, of more than limit bytes is an error.
func NewReader(file io.ReadSeeker, start, length int64, limit int) (*Reader, error) {
	r := &Reader{file: file, in: chunk.NewReader(file), end: start + length, limit: limit}
	if err := r.readHeader(); err != nil {
		return nil, err
	}
	if start == 0 {
		return r, nil
	}
	if err := r.MoveTo(max(start, r.Offset())); err != nil {
		return nil, err
	}
	for r.in.Need(markSize) {
		if i := bytes.Index(r.in.Data, r.mark); i >= 0 {
			r.in.Take(i)
			return r, nil
		}
		r.in.Take(len(r.in.Data) - markSize + 1)
	}
	r.done = true
	return r, r.in.Err()
}

// Offset returns where the next record or block begins.
func (r *Reader) Offset() int64 { return r.base + r.in.Offset() }

// MoveTo goes on from the record or block at offset.
func (r *Reader) MoveTo(offset int64) error {
	r.in, r.base, r.inBlock, r.done = chunk.NewReader(r.file), offset, 0, false
	_, r.err = r.file.Seek(offset, io.SeekStart)
	return r.err
}

func (r *Reader) readHeader() error {
	if !r.in.Need(len(magic)) || string(r.in.Data[:3]) != magic[:3] {
		return errors.Join(r.in.Err(), errors.New("it is not a SequenceFile: give the job the input format that it has, such as KeyValueTextInputFormat"))
	}
	if version := r.in.Take(len(magic))[3]; version != magic[3] {
		return fmt.Errorf("SequenceFile version %d is not supported, only 6", version)
	}
	r.KeyClass, r.ValueClass = string(r.text()), string(r.text())
	if flags := r.bytes(2); r.err == nil && flags[0] != 0 {
		r.Blocks = flags[1] != 0
		class := string(r.text())
		if r.err == nil {
			r.Codec, r.err = codec.ForClass(class)
		}
		if r.err == nil {
			r.err = r.Codec.Check()
		}
	}
	for n := 2 * r.int32(); n > 0 && r.err == nil; n-- {
		r.text()
	}
	r.mark = append([]byte(escape), r.bytes(int64(markSize-len(escape)))...)
	return r.err
}

// Err returns the error that made Next report false, if any.
func (r *Reader) Err() error { return r.err }

// Next returns the next record.
func (r *Reader) Next() (key, value []byte, ok bool) {
	for r.inBlock == 0 {
		if r.done || r.err != nil || !r.more() {
			return nil, nil, false
		}
		if !r.Blocks {
			return r.record()
		}
		r.readBlock()
	}
	r.inBlock--
	key, value = r.field(0), r.field(2)
	return key, value, r.err == nil
}

// more passes any marks, and reports whether a record or block of this split follows.
func (r *Reader) more() bool {
	for r.in.Need(len(escape)) && string(r.in.Data[:len(escape)]) == escape {
		if r.done = r.Offset() >= r.end; r.done {
			return false
		}
		if !bytes.Equal(r.bytes(int64(markSize)), r.mark) {
			r.corrupt("a sync mark differs from the header's")
			return false
		}
	}
	r.err = r.in.Err()
	return r.err == nil && len(r.in.Data) > 0
}

func (r *Reader) record() (key, value []byte, ok bool) {
	size, keySize := r.int32(), r.int32()
	key, value = r.bytes(keySize), r.bytes(size-keySize)
	if r.Codec != nil {
		value = r.decompress(value)
	}
	return key, value, r.err == nil
}

func (r *Reader) readBlock() {
	count := r.vlong()
	for i := range r.block {
		r.block[i] = r.decompress(r.text())
	}
	if count < 0 {
		r.corrupt("a block has a negative count")
	}
	if r.err == nil {
		r.inBlock = count
	}
}

// field takes the next key or value from the block, given the index of its lengths.
func (r *Reader) field(lengths int) []byte {
	size, n := java.VLong(r.block[lengths])
	data := r.block[lengths+1]
	if n == 0 || size < 0 || size > int64(len(data)) {
		r.corrupt("a block's lengths do not fit its data")
		r.inBlock = 0
		return nil
	}
	r.block[lengths], r.block[lengths+1] = r.block[lengths][n:], data[size:]
	return data[:size:size]
}

func (r *Reader) decompress(compressed []byte) (plain []byte) {
	if r.err != nil || len(compressed) == 0 {
		return nil
	}
	var err error
	if r.packed.Reset(compressed); r.inflater != nil {
		err = r.inflater.Reset(&r.packed)
	} else {
		r.inflater, err = r.Codec.NewReader(&r.packed)
	}
	if r.unpacked.Reset(); err == nil {
		_, err = r.unpacked.ReadFrom(io.LimitReader(r.inflater, int64(r.limit)+1))
		plain = bytes.Clone(r.unpacked.Bytes())
	}
	if err != nil {
		r.corrupt(err.Error())
	}
	r.checkSize(int64(len(plain)))
	return plain
}

func (r *Reader) int32() int64 {
	if b := r.bytes(4); r.err == nil {
		return int64(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

func (r *Reader) vlong() int64 {
	r.in.Need(9)
	v, size := java.VLong(r.in.Data)
	if size == 0 {
		r.truncated()
	}
	r.in.Take(size)
	return v
}

func (r *Reader) text() []byte { return r.bytes(r.vlong()) }

func (r *Reader) bytes(n int64) []byte {
	if r.checkSize(n); r.err == nil && !r.in.Need(int(n)) {
		r.truncated()
	}
	if r.err != nil {
		return nil
	}
	return r.in.Take(int(n))
}

func (r *Reader) checkSize(n int64) {
	if n < 0 || n > int64(r.limit) {
		r.corrupt(fmt.Sprintf("a length of %d is outside the limit of %d bytes", n, r.limit))
	}
}

func (r *Reader) truncated() {
	if r.err == nil {
		r.err = r.in.Err()
	}
	r.corrupt("it ends too soon")
}

func (r *Reader) corrupt(why string) {
	if r.err == nil {
		r.err = fmt.Errorf("bad SequenceFile near byte %d: %s", r.Offset(), why)
	}
}
