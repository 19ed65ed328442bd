package mapfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"sort"

	"github.com/hyrax-data/hyrax/internal/format/seqfile"
)

const (
	maxRecord = 64 << 20
	// maxIndex bounds the memory that an index takes.
	maxIndex = 1 << 30
)

// A Reader looks keys up in one MapFile, whose index it holds. It is not safe for concurrent use.
type Reader[K, V any] struct {
	data     *seqfile.Reader
	first    int64
	index    []entry
	keys     seqfile.Writable[K]
	values   seqfile.Writable[V]
	sortable func(K) []byte
}

type entry struct {
	key    []byte
	offset int64
}

// NewReader reads all of index, and keeps data.
func NewReader[K, V any](data, index io.ReadSeeker) (*Reader[K, V], error) {
	r := &Reader[K, V]{}
	var badKeys, badValues, badOrder error
	r.keys, badKeys = seqfile.WritableFor[K]()
	r.values, badValues = seqfile.WritableFor[V]()
	r.sortable, badOrder = sortable[K]()
	err := errors.Join(badKeys, badValues, badOrder)
	if err == nil {
		r.data, err = seqfile.NewReader(data, 0, math.MaxInt64, maxRecord)
	}
	if err == nil {
		err = r.data.Expect(r.keys.Class, r.values.Class)
	}
	if err != nil {
		return nil, err
	}
	r.first = r.data.Offset()
	if err := r.readIndex(index); err != nil {
		return nil, fmt.Errorf("its index: %w", err)
	}
	return r, nil
}

func (r *Reader[K, V]) readIndex(file io.ReadSeeker) (failure error) {
	records, err := seqfile.NewReader(file, 0, math.MaxInt64, maxRecord)
	if err != nil {
		return err
	}
	last, size := entry{offset: r.first}, 0
	err = seqfile.Each(records, r.keys, offsets, func(key K, offset int64) bool {
		e := entry{bytes.Clone(r.sortable(key)), offset}
		if bytes.Compare(last.key, e.key) > 0 || last.offset > e.offset {
			failure = errors.New("it is out of order: it is damaged, or was written with a comparator of its own")
		} else if size += len(e.key) + 32; size > maxIndex {
			failure = fmt.Errorf("it takes over %d MiB: write it with a larger %s", maxIndex>>20, intervalKey)
		}
		r.index, last = append(r.index, e), e
		return failure == nil
	})
	return errors.Join(err, failure)
}

// Get returns the first value of a key.
func (r *Reader[K, V]) Get(key K) (value V, found bool, err error) {
	wanted, from := bytes.Clone(r.sortable(key)), r.first
	// An entry with the key itself may lie past its first record.
	if i := sort.Search(len(r.index), func(i int) bool { return bytes.Compare(r.index[i].key, wanted) >= 0 }); i > 0 {
		from = r.index[i-1].offset
	}
	if err := r.data.MoveTo(from); err != nil {
		return value, false, err
	}
	err = seqfile.Each(r.data, r.keys, r.values, func(k K, v V) bool {
		order := bytes.Compare(r.sortable(k), wanted)
		if found = order == 0; found {
			value = v
		}
		return order < 0
	})
	return value, found, err
}
