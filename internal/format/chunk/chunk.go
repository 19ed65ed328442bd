// Package chunk reads a stream through buffers that are written once and never reused, so
// that records can be handed out as slices or strings without a copy and stay valid for as
// long as anyone keeps them.
package chunk

import (
	"io"
	"unsafe"
)

const (
	firstSize = 16 << 10
	fullSize  = 256 << 10
)

// A Reader is a window on a stream. Callers consume bytes by reslicing Data.
type Reader struct {
	// Data holds what has been read and not yet consumed.
	Data []byte

	source io.Reader
	size   int   // of the last buffer
	read   int64 // bytes taken from source
	err    error
}

// NewReader returns a Reader with an empty window.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Offset returns the number of bytes consumed.
func (r *Reader) Offset() int64 { return r.read - int64(len(r.Data)) }

// Err returns the error that ended the stream, or nil if it is whole so far.
func (r *Reader) Err() error {
	if r.err == io.EOF { //nolint:errorlint // an error that wraps io.EOF is a broken stream, not its end
		return nil
	}
	return r.err
}

// Fill adds at least one byte to Data, and reports false if the stream has ended.
func (r *Reader) Fill() bool {
	for r.err == nil {
		if len(r.Data) == cap(r.Data) {
			r.size = min(max(2*r.size, firstSize), fullSize)
			// Doubling keeps the copying linear in the length of a long record.
			r.Data = append(make([]byte, 0, max(r.size, 2*len(r.Data))), r.Data...)
		}
		var n int
		n, r.err = r.source.Read(r.Data[len(r.Data):cap(r.Data)])
		r.Data = r.Data[:len(r.Data)+n]
		r.read += int64(n)
		if n > 0 {
			return true
		}
	}
	return false
}

// Need makes Data at least n bytes long, and reports false if the stream ends first. Memory
// grows with the bytes that arrive, so n may come from untrusted input.
func (r *Reader) Need(n int) bool {
	for len(r.Data) < n {
		if !r.Fill() {
			return false
		}
	}
	return true
}

// Take consumes and returns n bytes of Data. Appending to them cannot harm what follows.
func (r *Reader) Take(n int) []byte {
	taken := r.Data[:n:n]
	r.Data = r.Data[n:]
	return taken
}

// String returns b as a string without a copy. Nobody may change b afterwards.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as a slice without a copy. Nobody may change the slice.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
