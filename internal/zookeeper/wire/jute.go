// Package wire is ZooKeeper's client protocol: its numbers, its plain data, and their encoding, which is called jute.
//
//	packet   length(4) | body
//	request  xid(4) | op(4) | arguments
//	reply    xid(4) | zxid(8) | code(4) | result
//
// Numbers are big-endian. A string, a buffer or a list starts with its length in 4 bytes, or -1 for null.
package wire

import (
	"encoding/binary"
	"unsafe"
)

// Reader decodes bytes. What it returns points into them, strings too, and lasts only while they are unchanged. After a fault it gives zeros.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader returns a reader of data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Bad reports whether anything that was read was cut short or impossible.
func (r *Reader) Bad() bool { return r.bad }

// Left returns how many bytes are unread.
func (r *Reader) Left() int { return len(r.rest) }

func (r *Reader) fail() { r.rest, r.bad = nil, true }

var zeros [8]byte

func (r *Reader) fixed(n int) []byte {
	if len(r.rest) < n {
		r.fail()
		return zeros[:n]
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

// Int32 reads an int.
func (r *Reader) Int32() int32 { return int32(binary.BigEndian.Uint32(r.fixed(4))) }

// Int64 reads a long.
func (r *Reader) Int64() int64 { return int64(binary.BigEndian.Uint64(r.fixed(8))) }

// Bool reads a boolean.
func (r *Reader) Bool() bool { return r.fixed(1)[0] != 0 }

// Count reads the length of a list whose elements take at least so many bytes each. A null list is empty.
func (r *Reader) Count(least int) int { return max(r.length(least), 0) }

func (r *Reader) length(unit int) int {
	n := int(r.Int32())
	if r.bad || n < -1 || n > len(r.rest)/unit {
		r.fail()
		return -1
	}
	return n
}

// Buffer reads bytes, which are nil only if they are null.
func (r *Reader) Buffer() []byte {
	n := r.length(1)
	if n < 0 {
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Text reads a string. A null one is empty.
func (r *Reader) Text() string {
	b := r.Buffer()
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Texts reads a list of strings.
func (r *Reader) Texts() []string {
	texts := make([]string, r.Count(4))
	for i := range texts {
		texts[i] = r.Text()
	}
	return texts
}

// Writer is bytes to append to.
type Writer []byte

// Int32 appends an int.
func (w *Writer) Int32(n int32) { *w = binary.BigEndian.AppendUint32(*w, uint32(n)) }

// Int64 appends a long.
func (w *Writer) Int64(n int64) { *w = binary.BigEndian.AppendUint64(*w, uint64(n)) }

// Bool appends a boolean.
func (w *Writer) Bool(b bool) {
	if *w = append(*w, 0); b {
		(*w)[len(*w)-1] = 1
	}
}

// Buffer appends bytes, or null for nil.
func (w *Writer) Buffer(b []byte) {
	if b == nil {
		w.Int32(-1)
		return
	}
	w.Int32(int32(len(b)))
	*w = append(*w, b...)
}

// Text appends a string.
func (w *Writer) Text(s string) {
	w.Int32(int32(len(s)))
	*w = append(*w, s...)
}

// Texts appends a list of strings.
func (w *Writer) Texts(texts []string) {
	w.Int32(int32(len(texts)))
	for _, s := range texts {
		w.Text(s)
	}
}

// Begin starts a packet, and returns the mark that End needs.
func (w *Writer) Begin() (mark int) {
	w.Int32(0)
	return len(*w)
}

// End gives a packet its length.
func (w *Writer) End(mark int) { binary.BigEndian.PutUint32((*w)[mark-4:], uint32(len(*w)-mark)) }

// BeginReply is Begin, and a reply's header.
func (w *Writer) BeginReply(xid int32, zxid int64, code Code) (mark int) {
	mark = w.Begin()
	w.Int32(xid)
	w.Int64(zxid)
	w.Int32(int32(code))
	return mark
}
