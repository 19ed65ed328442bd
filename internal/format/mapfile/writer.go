// Package mapfile reads and writes Hadoop's MapFile: a directory of two SequenceFiles.
//
//	data:  the records, in the order of their keys
//	index: some of those keys, each with the offset in data of its record, or of that record's block
package mapfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/format/codec"
	"github.com/hyrax-data/hyrax/internal/format/ordered"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	"github.com/hyrax-data/hyrax/internal/format/text"
)

// The files of a MapFile.
const (
	DataName  = "data"
	IndexName = "index"
)

const intervalKey = "io.map.index.interval"

var offsets, _ = seqfile.WritableFor[int64]() // that type has a class

// sortable returns a function that gives bytes in the order of the keys' Writables. They are valid until its next call.
func sortable[K any]() (func(K) []byte, error) {
	keys, err := ordered.For[K]()
	if err != nil {
		return nil, err
	}
	return keys.Encode, nil
}

// A Writer writes one MapFile, in small pieces: give it buffered streams.
type Writer[K, V any] struct {
	data     *seqfile.TypedWriter[K, V]
	index    *seqfile.TypedWriter[K, int64]
	sortable func(K) []byte
	last     []byte
	interval int64
	unlisted int64 // records since the last in the index
	listedAt int64
}

// NewWriter starts a MapFile whose data is compressed as a job's settings say.
func NewWriter[K, V any](data, index io.Writer, keys seqfile.Writable[K], values seqfile.Writable[V], settings conf.Settings) (*Writer[K, V], error) {
	interval, err := settings.Int(intervalKey, 128)
	if err != nil {
		return nil, err
	}
	w := &Writer[K, V]{interval: interval, unlisted: interval}
	var badKeys, badData, badIndex error
	w.sortable, badKeys = sortable[K]()
	w.data, badData = seqfile.NewTypedWriter(data, keys, values, settings)
	const compress = "mapreduce.output.fileoutputformat.compress"
	w.index, badIndex = seqfile.NewTypedWriter(index, keys, offsets, conf.Settings{compress: "true", compress + ".type": "BLOCK", compress + ".codec": codec.DefaultClass})
	return w, errors.Join(badKeys, badData, badIndex)
}

// Create is NewWriter for the directory dir, whose files create makes.
func Create[K, V any](create func(name string) (io.Writer, error), dir string, keys seqfile.Writable[K], values seqfile.Writable[V], settings conf.Settings) (*Writer[K, V], error) {
	data, err := create(dir + "/" + DataName)
	if err != nil {
		return nil, err
	}
	index, err := create(dir + "/" + IndexName)
	if err != nil {
		return nil, err
	}
	return NewWriter(data, index, keys, values, settings)
}

// Write appends a record, whose key must not precede the last one's.
func (w *Writer[K, V]) Write(key K, value V) error {
	encoded := w.sortable(key)
	if bytes.Compare(w.last, encoded) > 0 {
		return fmt.Errorf("the key %.200q is out of order: a MapFile takes rising keys, such as a reducer is given", text.Appender[K]()(nil, key))
	}
	w.last = append(w.last[:0], encoded...)
	if at := w.data.Size(); w.unlisted >= w.interval && at > w.listedAt {
		if err := w.index.Write(key, at); err != nil {
			return err
		}
		w.unlisted, w.listedAt = 0, at
	}
	w.unlisted++
	return w.data.Write(key, value)
}

// Flush must follow the last record.
func (w *Writer[K, V]) Flush() error { return errors.Join(w.data.Flush(), w.index.Flush()) }
