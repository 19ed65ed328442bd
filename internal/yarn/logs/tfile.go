package logs

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
)

// A TFile is a list of keys and values. Numbers are TFile's own varints, and text has its length before it.
//
//	file    magic | data block... | meta block... | table | offset of the table (8 bytes) | version | magic
//	table   count | {"data:" + name, codec, region}...
//	region  offset | stored size | raw size
//	block   {key | value}..., through the codec
//	value   {-length | bytes}... | length | bytes
//
// The meta blocks are
//
//	TFile.meta    version | count of records | comparator
//	TFile.index   sized(first key) | sized(a block's last key | its count of records)...
//	BCFile.index  codec | count | region of each data block
const (
	magic   = "\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50"
	version = "\x00\x01\x00\x00"

	metaBlock    = "data:TFile.meta"
	keysBlock    = "data:TFile.index"
	regionsBlock = "data:BCFile.index"

	plain    = "none"
	deflated = "gz" // which is zlib's framing, despite the name

	tailSize   = 8 + len(version) + len(magic)
	maxText    = 64 << 10
	bufferSize = 64 << 10
)

var errDamaged = errors.New("it is not a whole TFile")

// appendNumber uses the forms of one, two and nine bytes. Readers take any form for any number.
func appendNumber(dst []byte, n int64) []byte {
	switch {
	case n >= -32 && n < 128:
		return append(dst, byte(n))
	case n>>8 >= -20 && n>>8 < 20:
		return append(dst, byte(n>>8-52), byte(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, 256-121), uint64(n))
}

func appendSized[T string | []byte](dst []byte, text T) []byte {
	return append(appendNumber(dst, int64(len(text))), text...)
}

type region struct{ offset, stored, raw int64 }

func (r region) appendTo(dst []byte) []byte {
	return appendNumber(appendNumber(appendNumber(dst, r.offset), r.stored), r.raw)
}

type counter struct {
	to    io.Writer
	count int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.count += int64(len(p))
	return c.to.Write(p)
}

type chunker struct{ to io.Writer }

func (c chunker) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if _, err := c.to.Write(appendNumber(nil, -int64(len(p)))); err != nil {
		return 0, err
	}
	return c.to.Write(p)
}

// A tfileWriter gives each record a block, so that a reader can pass over one without reading it.
type tfileWriter struct {
	out           counter
	deflater      *zlib.Writer // nil for none
	records       int64
	keys, regions []byte
}

func newTFileWriter(to io.Writer, compress bool) (*tfileWriter, error) {
	w := &tfileWriter{out: counter{to: to}}
	if compress {
		w.deflater, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	}
	_, err := io.WriteString(&w.out, magic)
	return w, err
}

func (w *tfileWriter) add(key []byte, writeValue func(io.Writer) error) error {
	start, raw := w.out.count, counter{to: &w.out}
	if w.deflater != nil {
		w.deflater.Reset(&w.out)
		raw.to = w.deflater
	}
	key = appendSized(nil, key)
	value := bufio.NewWriterSize(chunker{&raw}, bufferSize)
	if _, err := raw.Write(key); err != nil {
		return err
	}
	if err := errors.Join(writeValue(value), value.Flush()); err != nil {
		return err
	}
	_, err := raw.Write([]byte{0})
	if err == nil && w.deflater != nil {
		err = w.deflater.Close()
	}
	if w.records++; w.records == 1 {
		w.keys = appendSized(w.keys, key)
	}
	w.keys = appendSized(w.keys, append(key, 1))
	w.regions = region{start, w.out.count - start, raw.count}.appendTo(w.regions)
	return err
}

func (w *tfileWriter) finish() error {
	codec := plain
	if w.deflater != nil {
		codec = deflated
	}
	var end []byte
	table := appendNumber(nil, 3)
	meta := func(name string, content []byte) {
		size := int64(len(content))
		table = region{w.out.count + int64(len(end)), size, size}.appendTo(appendSized(appendSized(table, name), plain))
		end = append(end, content...)
	}
	meta(metaBlock, appendSized(appendNumber([]byte(version), w.records), ""))
	meta(keysBlock, w.keys)
	meta(regionsBlock, append(appendNumber(appendSized(nil, codec), w.records), w.regions...))
	_, err := w.out.Write(slices.Concat(end, table, binary.BigEndian.AppendUint64(nil, uint64(w.out.count)+uint64(len(end))), []byte(version+magic)))
	return err
}

// A scanner reads a TFile's fields. After a failure it gives zeros.
type scanner struct {
	from *bufio.Reader
	err  error
}

func (s *scanner) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errDamaged
	}
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) next() int64 {
	b, err := s.from.ReadByte()
	s.fail(err)
	return int64(b)
}

func (s *scanner) number() int64 {
	n, more := int64(int8(s.next())), int64(0)
	switch {
	case n >= -32:
	case n >= -72:
		n, more = n+52, 1
	case n >= -104:
		n, more = n+88, 2
	case n >= -120:
		n, more = n+112, 3
	default:
		more = n + 128
		n = int64(int8(s.next()))
	}
	for range more {
		n = n<<8 | s.next()
	}
	if s.err != nil {
		return 0
	}
	return n
}

func (s *scanner) sized() []byte {
	size := s.number()
	if size < 0 || size > maxText {
		s.fail(errDamaged)
		return nil
	}
	text := make([]byte, size)
	_, err := io.ReadFull(s.from, text)
	s.fail(err)
	return text
}

func (s *scanner) region() region { return region{s.number(), s.number(), s.number()} }

// valueReader joins the chunks of one value.
type valueReader struct {
	*scanner
	left int64
	last bool
}

func (v *valueReader) Read(p []byte) (n int, _ error) {
	for v.left == 0 && !v.last && v.err == nil {
		if v.left = v.number(); v.left >= 0 {
			v.last = true
		} else if v.left = -v.left; v.left < 0 {
			v.fail(errDamaged)
		}
	}
	if v.err == nil && v.left == 0 {
		return 0, io.EOF
	}
	if v.err == nil {
		var err error
		n, err = v.from.Read(p[:min(int64(len(p)), v.left)])
		v.left -= int64(n)
		v.fail(err)
	}
	return n, v.err
}

func openBlock(file io.ReaderAt, codec string, at region) *scanner {
	s := &scanner{from: bufio.NewReaderSize(io.NewSectionReader(file, max(at.offset, 0), max(at.stored, 0)), int(min(at.stored, 1<<20)))}
	switch codec {
	case plain:
	case deflated:
		if inflater, err := zlib.NewReader(s.from); err != nil {
			s.fail(err)
		} else {
			s.from = bufio.NewReader(inflater)
		}
	default:
		s.fail(fmt.Errorf("it is compressed with %.20q, and Hyrax reads only gz and none", codec))
	}
	return s
}

// openMeta returns the meta blocks that say where the records are.
func openMeta(file io.ReaderAt, size int64) (keys, regions *scanner, err error) {
	tail := make([]byte, tailSize)
	if size < int64(tailSize) {
		return nil, nil, errDamaged
	}
	if n, err := file.ReadAt(tail, size-int64(tailSize)); n < tailSize {
		return nil, nil, err
	}
	start := int64(binary.BigEndian.Uint64(tail))
	if string(tail[8:]) != version+magic || start < 0 {
		return nil, nil, errDamaged
	}
	table := openBlock(file, plain, region{offset: start, stored: size - start})
	for count := min(table.number(), 100); count > 0 && table.err == nil; count-- {
		switch name, codec, at := string(table.sized()), string(table.sized()), table.region(); name {
		case keysBlock:
			keys = openBlock(file, codec, at)
		case regionsBlock:
			regions = openBlock(file, codec, at)
		}
	}
	if keys == nil || regions == nil {
		table.fail(errDamaged)
	}
	return keys, regions, table.err
}

// readTFile visits each record whose key is wanted.
func readTFile(file io.ReaderAt, size int64, wanted func(key []byte) bool, visit func(key []byte, value io.Reader) error) error {
	keys, regions, err := openMeta(file, size)
	if err != nil {
		return err
	}
	keys.sized() // the first
	codec := string(regions.sized())
	for blocks := regions.number(); blocks > 0; blocks-- {
		entry := &scanner{from: bufio.NewReaderSize(bytes.NewReader(keys.sized()), 128)}
		lastKey, records, at := entry.sized(), entry.number(), regions.region()
		if err := cmp.Or(keys.err, regions.err, entry.err); err != nil {
			return err
		}
		if records == 1 && !wanted(lastKey) {
			continue
		}
		for block := openBlock(file, codec, at); records > 0; records-- {
			key, value := block.sized(), &valueReader{scanner: block}
			if block.err == nil && wanted(key) {
				if err := visit(key, value); err != nil {
					return err
				}
			}
			if records > 1 {
				_, _ = io.Copy(io.Discard, value) // the block keeps the error
			}
			if block.err != nil {
				return block.err
			}
		}
	}
	return regions.err
}
