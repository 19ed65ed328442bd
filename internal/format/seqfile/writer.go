// Package seqfile reads and writes Hadoop's SequenceFile, version 6.
//
//	header: "SEQ" 6, key class, value class, compressed?, in blocks?, [codec class], metadata, sync
//	record: length of key and value (4), length of key (4), key, value (compressed by itself, if at all)
//	block:  mark, count, then key lengths, keys, value lengths and values, each compressed
//	mark:   -1 (4), sync (16)
//
// Keys and values are serialized Writables, which this package does not look into. A split
// owns the records that follow each mark which begins in it.
package seqfile

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/java"
)

const (
	magic        = "SEQ\x06"
	escape       = "\xff\xff\xff\xff"
	markSize     = len(escape) + 16
	markInterval = 5 * 1024 * markSize
	blockSize    = 1_000_000
)

// A Header describes a file.
type Header struct {
	KeyClass, ValueClass string
	Codec                *codec.Codec // nil if nothing is compressed
	Blocks               bool         // records are compressed together, not one by one
}

// HeaderFor returns the header of a job's output, compressed as its settings say.
func HeaderFor(keyClass, valueClass string, settings conf.Settings) (header Header, err error) {
	const key = "mapreduce.output.fileoutputformat.compress.type"
	header = Header{KeyClass: keyClass, ValueClass: valueClass}
	header.Codec, err = codec.ForOutput(settings)
	switch kind := settings.String(key, "RECORD"); kind {
	case "NONE":
		header.Codec = nil
	case "RECORD", "BLOCK":
		header.Blocks = kind == "BLOCK"
	default:
		err = fmt.Errorf("the setting %s is %q: give NONE, RECORD or BLOCK", key, kind)
	}
	return header, err
}

// A Writer writes one file, in small pieces: give it a buffered stream.
type Writer struct {
	header     Header
	out        io.Writer
	mark       []byte
	size       int64
	sinceMark  int
	record     []byte
	block      [4][]byte
	inBlock    int64
	compressor codec.Writer
	compressed bytes.Buffer
}

// NewWriter writes the header to out.
func NewWriter(out io.Writer, header Header) (*Writer, error) {
	w := &Writer{header: header, out: out, mark: make([]byte, markSize)}
	_, _ = rand.Read(w.mark[copy(w.mark, escape):]) // it never fails
	start := java.AppendText(java.AppendText([]byte(magic), header.KeyClass), header.ValueClass)
	if header.Codec == nil {
		w.header.Blocks = false
		start = append(start, 0, 0)
	} else {
		var err error
		if w.compressor, err = header.Codec.NewWriter(&w.compressed); err != nil {
			return nil, err
		}
		if start = append(start, 1, 0); header.Blocks {
			start[len(start)-1] = 1
		}
		start = java.AppendText(start, header.Codec.Class)
	}
	start = append(start, 0, 0, 0, 0) // no metadata
	return w, w.write(append(start, w.mark[len(escape):]...))
}

// Size returns the bytes written, which is a place for Reader.MoveTo. A block counts once it is whole.
func (w *Writer) Size() int64 { return w.size }

// Append writes one record.
func (w *Writer) Append(key, value []byte) (err error) {
	if len(key)+len(value) > math.MaxInt32/2 {
		return errors.New("a SequenceFile record is limited to 1 GiB")
	}
	if w.header.Blocks {
		return w.appendToBlock(key, value)
	}
	if w.compressor != nil {
		if value, err = w.compress(value); err != nil {
			return err
		}
	}
	w.record = w.record[:0]
	if w.sinceMark >= markInterval {
		w.record, w.sinceMark = append(w.record, w.mark...), -markSize
	}
	w.record = binary.BigEndian.AppendUint32(w.record, uint32(len(key)+len(value)))
	w.record = binary.BigEndian.AppendUint32(w.record, uint32(len(key)))
	w.record = append(append(w.record, key...), value...)
	return w.write(w.record)
}

func (w *Writer) appendToBlock(key, value []byte) error {
	for i, field := range [2][]byte{key, value} {
		w.block[2*i] = java.AppendVLong(w.block[2*i], int64(len(field)))
		w.block[2*i+1] = append(w.block[2*i+1], field...)
	}
	if w.inBlock++; len(w.block[1])+len(w.block[3]) >= blockSize || w.inBlock >= blockSize {
		return w.Flush()
	}
	return nil
}

// Flush writes the block in progress. It must follow the last record.
func (w *Writer) Flush() error {
	if w.inBlock == 0 {
		return nil
	}
	w.record = java.AppendVLong(append(w.record[:0], w.mark...), w.inBlock)
	for i, part := range w.block {
		compressed, err := w.compress(part)
		if err != nil {
			return err
		}
		w.record, w.block[i] = java.AppendText(w.record, compressed), part[:0]
	}
	w.inBlock = 0
	return w.write(w.record)
}

func (w *Writer) compress(b []byte) ([]byte, error) {
	w.compressed.Reset()
	w.compressor.Reset(&w.compressed)
	_, err := w.compressor.Write(b)
	err = errors.Join(err, w.compressor.Close())
	return w.compressed.Bytes(), err
}

func (w *Writer) write(b []byte) error {
	w.sinceMark += len(b)
	w.size += int64(len(b))
	_, err := w.out.Write(b)
	return err
}
