// Package fixed reads records that all have one length. A split owns those that begin in it.
package fixed

import (
	"fmt"
	"io"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
)

// A Reader yields the records of one split. They stay valid and unchanged for good.
type Reader struct {
	in   *chunk.Reader
	size int
	base int64
}

// NewReader reads all of r as records of size bytes.
func NewReader(r io.Reader, size int) *Reader { return &Reader{in: chunk.NewReader(r), size: size} }

// NewSplitReader reads the records that begin in length bytes of file from start.
func NewSplitReader(file io.ReadSeeker, start, length int64, size int) (*Reader, error) {
	roundUp := func(n int64) int64 { return (n + int64(size) - 1) / int64(size) * int64(size) }
	r := NewReader(io.LimitReader(file, roundUp(start+length)-roundUp(start)), size)
	r.base = roundUp(start)
	_, err := file.Seek(r.base, io.SeekStart)
	return r, err
}

// Next returns the next record.
func (r *Reader) Next() (record []byte, ok bool) {
	if len(r.in.Data) < r.size && !r.in.Need(r.size) {
		return nil, false
	}
	return r.in.Take(r.size), true
}

// Err returns the error that made Next report false, if any.
func (r *Reader) Err() error {
	if err := r.in.Err(); err != nil || len(r.in.Data) == 0 || len(r.in.Data) >= r.size {
		return err
	}
	return fmt.Errorf("the file ends with %d bytes at byte %d, which is not a whole record of %d",
		len(r.in.Data), r.base+r.in.Offset(), r.size)
}
