package seqfile

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"reflect"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/java"
)

// ClassPrefix starts the name of each of Hadoop's own Writables.
const ClassPrefix = "org.apache.hadoop.io."

// A Writable is the Hadoop class that stands for a Go type.
type Writable[T any] struct {
	Class  string
	Append func(dst []byte, v T) []byte
	// Parse may keep its argument. It reports false if that is not one serialized value.
	Parse func(b []byte) (T, bool)
}

// WritableFor returns the class for string, []byte, int32, int64, float32, float64, bool or struct{}.
func WritableFor[T any]() (Writable[T], error) {
	var w any
	switch any((*T)(nil)).(type) {
	case *string:
		w = Writable[string]{ClassPrefix + "Text", java.AppendText[string], parseText}
	case *[]byte:
		w = Writable[[]byte]{ClassPrefix + "BytesWritable", appendBytes, parseBytes}
	case *int32:
		w = number("IntWritable", 4, func(v int32) uint64 { return uint64(v) }, func(u uint64) int32 { return int32(u) })
	case *int64:
		w = number("LongWritable", 8, func(v int64) uint64 { return uint64(v) }, func(u uint64) int64 { return int64(u) })
	case *float32:
		w = number("FloatWritable", 4, func(v float32) uint64 { return uint64(math.Float32bits(v)) },
			func(u uint64) float32 { return math.Float32frombits(uint32(u)) })
	case *float64:
		w = number("DoubleWritable", 8, math.Float64bits, math.Float64frombits)
	case *bool:
		w = number("BooleanWritable", 1, boolBits, func(u uint64) bool { return u != 0 })
	case *struct{}:
		w = number("NullWritable", 0, func(struct{}) uint64 { return 0 }, func(uint64) struct{} { return struct{}{} })
	}
	writable, known := w.(Writable[T])
	if !known {
		return writable, fmt.Errorf("a SequenceFile cannot hold a %v: use string, []byte, int32, int64, float32, float64, bool or struct{}",
			reflect.TypeFor[T]())
	}
	return writable, nil
}

func boolBits(v bool) uint64 {
	if v {
		return 1
	}
	return 0
}

// number describes a class that is size bytes, the highest first.
func number[T any](name string, size int, toBits func(T) uint64, fromBits func(uint64) T) Writable[T] {
	return Writable[T]{
		Class: ClassPrefix + name,
		Append: func(dst []byte, v T) []byte {
			return binary.BigEndian.AppendUint64(dst, toBits(v)<<(64-8*size))[:len(dst)+size]
		},
		Parse: func(b []byte) (T, bool) {
			var u uint64
			for _, c := range b {
				u = u<<8 | uint64(c)
			}
			return fromBits(u), len(b) == size
		},
	}
}

func parseText(b []byte) (string, bool) {
	text, whole := java.ParseText(b)
	return chunk.String(text), whole
}

func appendBytes(dst, v []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(v))), v...)
}

func parseBytes(b []byte) ([]byte, bool) {
	if len(b) < 4 {
		return nil, false
	}
	return b[4:], int64(binary.BigEndian.Uint32(b)) == int64(len(b)-4)
}

// Expect returns an error unless the file holds these classes.
func (h Header) Expect(keyClass, valueClass string) error {
	if h.KeyClass != keyClass || h.ValueClass != valueClass {
		return fmt.Errorf("the file holds %s and %s, and the job expects %s and %s", h.KeyClass, h.ValueClass, keyClass, valueClass)
	}
	return nil
}

// Each yields a reader's records as Go values, until yield returns false.
func Each[K, V any](r *Reader, keys Writable[K], values Writable[V], yield func(K, V) bool) error {
	if err := r.Expect(keys.Class, values.Class); err != nil {
		return err
	}
	for {
		rawKey, rawValue, ok := r.Next()
		if !ok {
			return r.Err()
		}
		key, keyOK := keys.Parse(rawKey)
		value, valueOK := values.Parse(rawValue)
		if !keyOK || !valueOK {
			r.corrupt("a key or value is not of its class")
			return r.Err()
		}
		if !yield(key, value) {
			return nil
		}
	}
}

// A TypedWriter is a Writer of Go values.
type TypedWriter[K, V any] struct {
	*Writer
	keys       Writable[K]
	values     Writable[V]
	key, value []byte
}

// NewTypedWriter starts a file that is compressed as a job's settings say.
func NewTypedWriter[K, V any](out io.Writer, keys Writable[K], values Writable[V], settings conf.Settings) (*TypedWriter[K, V], error) {
	header, err := HeaderFor(keys.Class, values.Class, settings)
	if err != nil {
		return nil, err
	}
	w := &TypedWriter[K, V]{keys: keys, values: values}
	w.Writer, err = NewWriter(out, header)
	return w, err
}

// Write appends one record.
func (w *TypedWriter[K, V]) Write(key K, value V) error {
	w.key, w.value = w.keys.Append(w.key[:0], key), w.values.Append(w.value[:0], value)
	return w.Append(w.key, w.value)
}
