package codec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"

	"github.com/hyrax-data/hyrax/internal/format/chunk"
)

// A bzip2 file is one or more streams. Only a stream starts on a whole byte:
//
//	stream: "BZh" level, blocks, endMark, checksum of their checksums (32 bits), padding
//	block:  blockMark, checksum (32 bits), data
const (
	blockMark, endMark = 0x314159265359, 0x177245385090
	markBits, sumBits  = 48, 32
	streamHeader       = "BZh9"
	maxBzip2Block      = maxBlockSymbols*maxCodeBits/8 + 64<<10 // compressed
)

var errBadStream = errors.New("bzip2: a stream does not start or end as it should")

// A Bzip2Reader decompresses a file from the first block that starts in a range of it, to the file's end.
type Bzip2Reader struct {
	// OnEnd is told how many plain bytes the range's own blocks make, before the last of those is read.
	OnEnd func(length int64)

	in     *chunk.Reader // from the byte with the next block's mark
	bit    int           // where that starts in its byte
	length int64         // of the range
	done   bool
	made   int64 // plain bytes

	sum         uint32 // of the stream so far
	wholeStream bool   // it was read from its start
	decoder     blockDecoder
	plain       []byte
	unread      []byte
}

func readBzip2(in io.Reader) (Reader, error) {
	r := new(Bzip2Reader)
	return r, r.Reset(in)
}

// Reset starts on a whole file.
func (r *Bzip2Reader) Reset(in io.Reader) error {
	*r = Bzip2Reader{in: chunk.NewReader(in), decoder: r.decoder, plain: r.plain}
	return r.enterStream()
}

// NewBzip2Split reads length bytes of file from start. It returns nil if they have nothing to read.
// The range at 0 always has, though its own blocks may make no bytes.
func NewBzip2Split(file io.ReadSeeker, start, length int64) (*Bzip2Reader, error) {
	if _, err := file.Seek(start, io.SeekStart); err != nil {
		return nil, err
	}
	r := &Bzip2Reader{in: chunk.NewReader(file), length: length}
	if start == 0 {
		return r, r.enterStream()
	}
	// Data can look like a mark by chance. A real block that is damaged is reported by the range before, which reads on into it.
	for r.findMark() {
		if err := r.readBlock(); !errors.Is(err, errBadBlock) {
			return r, err
		}
		r.skip(r.bit + 1)
	}
	return nil, r.in.Err()
}

func (r *Bzip2Reader) skip(toBit int) {
	r.in.Take(toBit / 8)
	r.bit = toBit % 8
}

func (r *Bzip2Reader) bits() *bitReader {
	in := &bitReader{data: r.in.Data}
	in.take(uint(r.bit))
	return in
}

// findMark moves to the next bits in the range that look like the start of a block.
func (r *Bzip2Reader) findMark() bool {
	for ; r.in.Offset() < r.length && r.in.Need(8); r.skip(8) {
		for window := binary.BigEndian.Uint64(r.in.Data); r.bit < 8; r.bit++ {
			if window<<r.bit>>(64-markBits) == blockMark {
				return true
			}
		}
	}
	return false
}

// enterStream goes from the start of a stream to a block, or to the end of the file.
func (r *Bzip2Reader) enterStream() error {
	for r.in.Need(1) {
		if !r.in.Need(len(streamHeader)) || !bytes.HasPrefix(r.in.Data, []byte(streamHeader[:3])) {
			return cmp.Or(r.in.Err(), errBadStream)
		}
		r.skip(8 * len(streamHeader))
		r.sum, r.wholeStream = 0, true
		if ended, err := r.passEnd(); !ended {
			return err
		}
	}
	r.done = true
	return r.in.Err()
}

// passEnd passes the end of a stream, unless a block comes next.
func (r *Bzip2Reader) passEnd() (ended bool, err error) {
	r.in.Need(1 + (markBits+sumBits)/8)
	in := r.bits()
	switch mark, sum := in.take(markBits), uint32(in.take(sumBits)); {
	case mark == blockMark:
		return false, nil
	case mark != endMark || in.overrun() || r.wholeStream && sum != r.sum:
		return false, cmp.Or(r.in.Err(), errBadStream)
	}
	r.skip((in.position() + 7) / 8 * 8)
	return true, nil
}

func (r *Bzip2Reader) readBlock() error {
	if r.in.Need(maxBzip2Block); r.in.Err() != nil {
		return r.in.Err()
	}
	in := r.bits()
	in.take(markBits)
	plain, sum, err := r.decoder.decode(in, r.plain)
	if err != nil {
		return err
	}
	r.plain, r.made, r.sum = plain, r.made+int64(len(plain)), bits.RotateLeft32(r.sum, 1)^sum
	r.skip(in.position())
	ended, err := r.passEnd()
	if ended {
		err = r.enterStream()
	}
	if err == nil {
		r.unread = plain
	}
	return err
}

func (r *Bzip2Reader) Read(p []byte) (int, error) {
	for r.reportEnd(); len(r.unread) == 0; r.reportEnd() {
		if r.done {
			return 0, io.EOF
		} else if err := r.readBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *Bzip2Reader) reportEnd() {
	if r.OnEnd != nil && (r.done || r.in.Offset() >= r.length) {
		r.OnEnd(r.made)
		r.OnEnd = nil
	}
}
