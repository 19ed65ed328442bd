// Package record encodes the stored values and commands of replicated state machines.
//
// A record is its fields in order: numbers as uvarints, and strings, lists and
// nested records after their length. Zero fields at the end are left out, so a
// later release can add fields there and still read old records. A record with
// more fields than its reader knows is refused.
package record

import (
	"encoding/binary"
	"errors"
	"sync"
	"unsafe"
)

// ErrMalformed means that bytes are not a record of the expected kind.
var ErrMalformed = errors.New("malformed record, or one from a newer release")

// Record is a value that can be stored.
type Record interface {
	// Fields passes each field to c, always in the same order. One method serves
	// for reading and writing, so the two cannot disagree.
	Fields(c *Codec)
}

// Codec reads or writes the fields of one record.
type Codec struct {
	buf       []byte
	end       int // of the last field that was not zero
	reading   bool
	shared    bool // strings may point into buf
	malformed bool
}

// codecs spares an allocation for each record, since a Codec escapes through Fields.
var codecs = sync.Pool{New: func() any { return new(Codec) }}

// Encode returns the bytes of r.
func Encode(r Record) []byte { return Append(make([]byte, 0, 96), r) }

// Append appends the bytes of r to buf.
func Append(buf []byte, r Record) []byte {
	c := codecs.Get().(*Codec)
	*c = Codec{buf: buf, end: len(buf)}
	r.Fields(c)
	buf, c.buf = c.buf[:c.end], nil
	codecs.Put(c)
	return buf
}

// Decode fills r, which must be zero, from data. R keeps no reference to data.
func Decode(data []byte, r Record) error { return decode(data, r, false) }

// DecodeShared is Decode for bytes that will never change. R's strings point into them.
func DecodeShared(data []byte, r Record) error { return decode(data, r, true) }

func decode(data []byte, r Record, shared bool) (err error) {
	c := codecs.Get().(*Codec)
	*c = Codec{buf: data, reading: true, shared: shared}
	if r.Fields(c); c.malformed || len(c.buf) > 0 {
		err = ErrMalformed
	}
	c.buf = nil
	codecs.Put(c)
	return err
}

// Number is a field that holds an integer.
func Number[T ~uint8 | ~uint16 | ~uint64 | ~int | ~int32 | ~int64](c *Codec, field *T) {
	switch {
	case !c.reading:
		if c.buf = binary.AppendUvarint(c.buf, uint64(*field)); *field != 0 {
			c.end = len(c.buf)
		}
	case len(c.buf) == 0:
	case c.buf[0] < 0x80:
		*field, c.buf = T(c.buf[0]), c.buf[1:]
	default:
		n, size := binary.Uvarint(c.buf)
		if *field = T(n); size <= 0 || uint64(*field) != n {
			c.fail()
			return
		}
		c.buf = c.buf[size:]
	}
}

// Bool is a field that holds a truth value.
func Bool(c *Codec, field *bool) {
	var n uint8
	if *field {
		n = 1
	}
	if Number(c, &n); c.reading {
		*field = n != 0
	}
}

// String is a field that holds any bytes.
func String(c *Codec, field *string) {
	n := c.length(len(*field))
	switch {
	case c.shared && n > 0:
		*field, c.buf = unsafe.String(&c.buf[0], n), c.buf[n:]
	case c.reading:
		*field, c.buf = string(c.buf[:n]), c.buf[n:]
	case n > 0:
		c.buf = append(c.buf, *field...)
		c.end = len(c.buf)
	}
}

// Nested is a field that holds a record, which can itself gain fields.
func Nested[T any, P interface {
	*T
	Record
}](c *Codec, field *T) {
	if !c.reading {
		String(c, new(string(Encode(P(field)))))
		return
	}
	n := c.length(0)
	if data := c.buf[:n]; Decode(data, P(field)) != nil {
		c.fail()
		return
	}
	c.buf = c.buf[n:]
}

// List is a field that holds any number of one kind of field.
func List[T any](c *Codec, field *[]T, element func(*Codec, *T)) {
	n := c.length(len(*field))
	if c.reading && n > 0 {
		*field = make([]T, n)
	}
	for i := range *field {
		element(c, &(*field)[i])
		c.end = len(c.buf)
	}
}

// length writes n, or reads a length that the remaining bytes can hold.
func (c *Codec) length(n int) int {
	if Number(c, &n); c.reading && (n < 0 || n > len(c.buf)) {
		c.fail()
		return 0
	}
	return n
}

func (c *Codec) fail() { c.buf, c.malformed = nil, true }
