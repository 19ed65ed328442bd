package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Hadoop frames Snappy and LZ4 in its own way, with no checksum. Lengths are 4 bytes, big-endian:
//
//	block: plain length, then pieces until they make that many bytes
//	piece: compressed length, compressed bytes
const (
	blockSize = 128 << 10 // Hadoop's readers have room for 256 KiB
	maxPiece  = 64 << 20
	// toolFrames start the files of the lz4 program, and Snappy's own streams.
	lz4ToolFrame, snappyToolFrame = 0x04224d18, 0xff060000
)

// A blockCodec works on single pieces. Each function may reuse the memory of its first argument.
type blockCodec struct {
	newEncoder func() func(dst, plain []byte) []byte
	decode     func(dst, piece []byte, limit int) ([]byte, error)
}

var errLongPiece = errors.New("a block holds more than its header says, or a piece of over 64 MiB")

var snappyBlocks = blockCodec{
	newEncoder: func() func(dst, plain []byte) []byte { return s2.EncodeSnappy },
	decode: func(dst, piece []byte, limit int) ([]byte, error) {
		if size, err := s2.DecodedLen(piece); err == nil && size > limit {
			return nil, errLongPiece
		}
		return s2.Decode(dst, piece)
	},
}

var lz4Blocks = blockCodec{
	newEncoder: func() func(dst, plain []byte) []byte {
		compressor := new(lz4.Compressor)
		return func(dst, plain []byte) []byte {
			dst = resized(dst, lz4.CompressBlockBound(len(plain)))
			n, _ := compressor.CompressBlock(plain, dst) // it cannot fail with that much room
			return dst[:n]
		}
	},
	decode: func(dst, piece []byte, limit int) ([]byte, error) {
		const bestRatio = 255
		dst = resized(dst, min(limit, bestRatio*len(piece)))
		n, err := lz4.UncompressBlock(piece, dst)
		return dst[:n], err
	},
}

func resized(b []byte, size int) []byte { return slices.Grow(b[:0], size)[:size] }

type blockReader struct {
	codec  blockCodec
	in     io.Reader
	length [4]byte
	piece  bytes.Buffer
	plain  []byte
	unread []byte // of plain
	left   int64  // of the block, after plain
}

func (c blockCodec) read(in io.Reader) (Reader, error) { return &blockReader{codec: c, in: in}, nil }

func (r *blockReader) Reset(in io.Reader) error {
	r.in, r.unread, r.left = in, nil, 0
	return nil
}

func (r *blockReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 && err == nil {
		if r.left == 0 {
			err = r.startBlock()
		} else if err = r.readPiece(); err == io.EOF { //nolint:errorlint // only the end itself
			err = io.ErrUnexpectedEOF
		}
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, err
}

func (r *blockReader) readLength() (int64, error) {
	if _, err := io.ReadFull(r.in, r.length[:]); err != nil {
		return 0, err
	}
	return int64(binary.BigEndian.Uint32(r.length[:])), nil
}

func (r *blockReader) startBlock() (err error) {
	if r.left, err = r.readLength(); r.left == lz4ToolFrame || r.left == snappyToolFrame {
		return errors.New("it has the frames of a command-line tool, and not Hadoop's; decompress it with that tool")
	}
	return err
}

func (r *blockReader) readPiece() error {
	size, err := r.readLength()
	if err != nil {
		return err
	} else if size == 0 || size > maxPiece {
		return fmt.Errorf("a piece has the length %d", size)
	}
	r.piece.Reset()
	if _, err := io.CopyN(&r.piece, r.in, size); err != nil {
		return err
	}
	plain, err := r.codec.decode(r.plain, r.piece.Bytes(), int(min(r.left, maxPiece)))
	if err == nil {
		r.plain, r.unread, r.left = plain, plain, r.left-int64(len(plain))
	}
	return err
}

type blockWriter struct {
	encode       func(dst, plain []byte) []byte
	out          io.Writer
	header       [8]byte
	plain, piece []byte
	started      bool
}

func (c blockCodec) write(out io.Writer) (Writer, error) {
	return &blockWriter{encode: c.newEncoder(), out: out}, nil
}

func (w *blockWriter) Reset(out io.Writer) { w.out, w.plain, w.started = out, w.plain[:0], false }

func (w *blockWriter) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		taken := min(len(p)-n, blockSize-len(w.plain))
		if w.plain, n = append(w.plain, p[n:n+taken]...), n+taken; len(w.plain) == blockSize {
			err = w.writeBlock()
		}
	}
	return n, err
}

// Close writes an empty block for an empty stream, as Hadoop does.
func (w *blockWriter) Close() error {
	if len(w.plain) == 0 && w.started {
		return nil
	}
	return w.writeBlock()
}

func (w *blockWriter) writeBlock() error {
	header := binary.BigEndian.AppendUint32(w.header[:0], uint32(len(w.plain)))
	if w.piece = w.piece[:0]; len(w.plain) > 0 {
		w.piece = w.encode(w.piece, w.plain)
		header = binary.BigEndian.AppendUint32(header, uint32(len(w.piece)))
	}
	w.plain, w.started = w.plain[:0], true
	_, err := w.out.Write(header)
	if err == nil {
		_, err = w.out.Write(w.piece)
	}
	return err
}
