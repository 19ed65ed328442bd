package text

import (
	"io"
	"math"
	"strings"

	"github.com/hyrax-data/hyrax/internal/format/codec"
)

// No compressed byte of bzip2 makes 1<<bestRatioBits plain ones.
const bestRatioBits = 21

// MaxSplitBzip2 keeps offsets within 62 bits.
const MaxSplitBzip2 = 1 << (62 - bestRatioBits)

// NewBzip2Reader reads the lines that belong to length compressed bytes of file from start. Their offsets
// rise through the file, but are true only in its first split. The file must be smaller than MaxSplitBzip2.
//
// Nothing before a split's first block can be seen. So the plain bytes are cut just far enough past that to see a delimiter that spans the cut.
func NewBzip2Reader(file io.ReadSeeker, start, length int64, options Options) (*Reader, error) {
	plain, err := codec.NewBzip2Split(file, start, length)
	if err != nil || plain == nil {
		return NewReader(strings.NewReader(""), options), err
	}
	r, shift := NewReader(plain, options), int64(max(0, len(options.Delimiter)-1))
	if r.base, r.end = start<<bestRatioBits, math.MaxInt64; start > 0 {
		r.start = r.base + shift
	}
	plain.OnEnd = func(length int64) { r.end = r.base + length + shift }
	return r, nil
}
