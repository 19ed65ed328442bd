// Package text reads lines as Hadoop does.
//
// A line ends with LF, CRLF or CR, or with a delimiter of the caller's. A split owns each line
// whose preceding delimiter ends inside it (begins inside it, for a custom one), so however a
// file is cut, every line is read once.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
)

// ErrTooLong marks a line that is over Options.Limit.
var ErrTooLong = errors.New("a line is too long")

// Options say what a line is.
type Options struct {
	// Delimiter ends a line. If it is empty, LF, CRLF and CR all do.
	Delimiter []byte
	// SkipFrom, if positive, drops the lines of at least this many bytes, delimiter included.
	SkipFrom int
	// Limit, if positive, makes a longer line an error unless SkipFrom drops it.
	Limit int
	// KeepBOM keeps a byte-order mark at the start of the file.
	KeepBOM bool
}

// A Reader yields the lines of one split. They stay valid and unchanged for good.
type Reader struct {
	Options
	in         *chunk.Reader
	base       int64 // the offset in the file of in's first byte
	start, end int64
	started    bool
	done       bool
	noCR       int    // in.Data[:noCR] is known to hold no CR
	tail       []byte // the end of the last line and its delimiter
	err        error
}

// NewReader reads all of r.
func NewReader(r io.Reader, options Options) *Reader {
	return &Reader{Options: options, in: chunk.NewReader(r), end: math.MaxInt64}
}

// NewSplitReader reads the lines that belong to length bytes of file from start.
func NewSplitReader(file io.ReadSeeker, start, length int64, options Options) (*Reader, error) {
	r := NewReader(file, options)
	r.start, r.end = start, start+length
	r.base = max(0, start-int64(max(0, len(options.Delimiter)-1)))
	_, err := file.Seek(r.base, io.SeekStart)
	return r, err
}

// Offset returns the position in the file up to which lines have been read.
func (r *Reader) Offset() int64 { return r.base + r.in.Offset() }

// Err returns the error that ended reading, if any.
func (r *Reader) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.in.Err()
}

// Next returns the next line without its delimiter, and its offset in the file.
func (r *Reader) Next() (offset int64, line []byte, ok bool) {
	if !r.started {
		r.started = true
		if r.start > 0 {
			r.skipPartialLine()
		}
	}
	for !r.done {
		offset = r.Offset()
		line, size := r.scan()
		if size == 0 {
			break
		}
		if offset == 0 && !r.KeepBOM && bytes.HasPrefix(line, []byte("\xEF\xBB\xBF")) {
			if line, size = line[3:], size-3; size == 0 {
				break
			}
		}
		if r.SkipFrom <= 0 || size < int64(r.SkipFrom) {
			return offset, line, true
		}
	}
	return 0, nil, false
}

// skipPartialLine moves to the first line of the split.
func (r *Reader) skipPartialLine() {
	if len(r.Delimiter) == 0 {
		// Looking no further than the split keeps a file with one endless line from being read by every task.
		for r.in.Need(1) && r.Offset() < r.end && !bytes.ContainsAny(r.in.Data, "\r\n") {
			r.take(len(r.in.Data))
		}
		if r.done = r.Offset() >= r.end; !r.done {
			r.scan()
		}
		return
	}
	// A delimiter that can overlap itself, such as "\n\n", may be matched out of step by a
	// reader that starts in a run of them. Splits meet only at one that none overlaps from the left.
	size := int64(len(r.Delimiter))
	last := -size
	for r.Offset() < r.end && r.in.Need(len(r.Delimiter)) {
		i := bytes.Index(r.in.Data, r.Delimiter)
		if i < 0 {
			r.in.Take(len(r.in.Data) - len(r.Delimiter) + 1)
			continue
		}
		at := r.Offset() + int64(i)
		if at >= r.start && at-last >= size {
			r.in.Take(i + len(r.Delimiter))
			r.tail, r.done = append(r.tail, r.Delimiter...), at >= r.end
			return
		}
		last = at
		r.in.Take(i + 1)
	}
	r.done = true
}

// scan consumes one line and returns it with the number of bytes that it took in the file.
// A line that is to be dropped is not held in memory, and only its size is meaningful.
func (r *Reader) scan() (line []byte, size int64) {
	for from, drop := 0, false; ; {
		at, width := r.find(from)
		if at < 0 {
			from = max(0, len(r.in.Data)-max(1, len(r.Delimiter)))
			if drop = drop || r.SkipFrom > 0 && from > r.SkipFrom+3+len(r.Delimiter); drop && from > len(r.Delimiter) {
				size += int64(len(r.take(from - len(r.Delimiter))))
				from = len(r.Delimiter)
			}
			if r.Limit > 0 && from > r.Limit && !drop {
				r.err = fmt.Errorf("%w (the one at byte %d has over %d bytes)", ErrTooLong, r.Offset(), r.Limit)
			} else if r.in.Fill() {
				continue
			}
			if r.done = true; r.Err() != nil {
				return nil, 0
			}
			at, width = len(r.in.Data), 0
		}
		whole := r.take(at + width)
		if len(r.Delimiter) == 0 {
			r.done = r.done || r.Offset() > r.end
		} else if !r.done {
			r.done = r.endsSplit(whole)
		}
		return whole[:at:at], size + int64(len(whole))
	}
}

func (r *Reader) take(n int) []byte {
	r.noCR = max(0, r.noCR-n)
	return r.in.Take(n)
}

// find returns the position and width of the first delimiter at or after from, or -1.
func (r *Reader) find(from int) (at, width int) {
	data := r.in.Data
	if len(r.Delimiter) > 0 {
		if at = bytes.Index(data[from:], r.Delimiter); at < 0 {
			return -1, 0
		}
		return from + at, len(r.Delimiter)
	}
	if r.noCR < len(data) && data[r.noCR] != '\r' {
		if i := bytes.IndexByte(data[r.noCR:], '\r'); i >= 0 {
			r.noCR += i
		} else {
			r.noCR = len(data)
		}
	}
	if at = bytes.IndexByte(data[min(from, r.noCR):r.noCR], '\n'); at >= 0 {
		return min(from, r.noCR) + at, 1
	}
	if r.noCR == len(data) {
		return -1, 0
	}
	if r.in.Need(r.noCR+2) && r.in.Data[r.noCR+1] == '\n' {
		return r.noCR, 2
	}
	return r.noCR, 1
}

// endsSplit reports whether the custom delimiter that ends line is where the next split begins.
func (r *Reader) endsSplit(line []byte) bool {
	size := len(r.Delimiter)
	keep := 2*size - 1
	r.tail = append(r.tail, line[max(0, len(line)-keep):]...)
	r.tail = r.tail[:copy(r.tail, r.tail[max(0, len(r.tail)-keep):])]
	return r.Offset()-int64(size) >= r.end && bytes.Index(r.tail, r.Delimiter) == len(r.tail)-size
}

// CutFields splits line at the separator that follows its first n fields, as Hadoop Streaming
// does. A line with fewer separators is all key.
func CutFields(line, separator []byte, n int) (key, value []byte) {
	end := -len(separator)
	for range max(n, 1) {
		from := end + len(separator)
		i := bytes.Index(line[from:], separator)
		if i < 0 {
			return line, nil
		}
		end = from + i
	}
	return line[:end:end], line[end+len(separator):]
}
