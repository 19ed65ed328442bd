// Package ordered encodes Go values as bytes that sort as the values do: numbers by value,
// strings by bytes, and structs, arrays and slices element by element. Reflection runs once for
// a type, and never for a value.
//
// The encoding lives only as long as a job, between copies of one program, so it has no version.
package ordered

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
	"github.com/hyrax-data/hyrax/internal/java"
)

// A Codec is not safe for concurrent use.
type Codec[T any] struct {
	// Encode's result is valid until the next call, and must not be changed.
	Encode func(v T) []byte
	// Decode's result may share memory with its argument, which must never change afterwards.
	// It panics on bytes that Encode did not make.
	Decode func(b []byte) T
	// Hash is the hash code of the Writable that stands for T, or else of the encoding.
	Hash func(v T) int32
	// Flat is true if a T holds no pointer.
	Flat bool
}

// For returns a new Codec, or an error that names the part of T which cannot be encoded.
func For[T any]() (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	f, err := compile(t, map[reflect.Type]bool{})
	if err != nil {
		return nil, err
	}
	var held T // on the heap once, since a pointer that goes to f would put each value there
	var buffer []byte
	c := &Codec[T]{Flat: f.flat}
	c.Encode = func(v T) []byte {
		held = v
		buffer = f.append(buffer[:0], unsafe.Pointer(&held))
		return buffer
	}
	c.Decode = func(b []byte) T {
		f.parse(b, unsafe.Pointer(&held))
		return held
	}
	c.Hash = func(v T) int32 { return java.HashBytes(c.Encode(v)) }
	if !marshals(t) {
		c.specialize(t)
	}
	return c, nil
}

// as reinterprets v as a type with the same layout.
func as[To, From any](v From) To { return *(*To)(unsafe.Pointer(&v)) }

// specialize gives Hadoop's hash codes, and lets a string that stands alone be its own encoding.
func (c *Codec[T]) specialize(t reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.String:
		c.Encode = func(v T) []byte { return chunk.Bytes(as[string](v)) }
		c.Decode = func(b []byte) T { return as[T](chunk.String(b)) }
	case isBytes(t):
		c.Encode = func(v T) []byte { return as[[]byte](v) }
		c.Decode = func(b []byte) T { return as[T](b) }
	case t.Size() == 0:
		c.Hash = func(T) int32 { return 0 }
	case kind == reflect.Int32, kind == reflect.Float32, kind == reflect.Int && t.Size() == 4:
		c.Hash = func(v T) int32 { return as[int32](v) }
	case kind == reflect.Int64, kind == reflect.Int:
		c.Hash = func(v T) int32 { return int32(as[int64](v)) }
	case kind == reflect.Float64:
		c.Hash = func(v T) int32 { return int32(math.Float64bits(as[float64](v))) }
	case kind == reflect.Bool:
		c.Hash = func(v T) int32 { return 1 - int32(as[uint8](v)) }
	}
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}
