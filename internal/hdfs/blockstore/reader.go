package blockstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// A Reader reads a replica as it was when opened, even if it then grows, moves
// or is deleted. Once the replica is cut, reads past the cut may fail. Damage
// that it meets marks the replica corrupt, unless that has changed meanwhile.
type Reader struct {
	Replica
	Scheme checksum.Scheme

	volume     *volume
	d          *descriptor
	files      map[string]vfs.File
	data, sums stream
}

// A stream is a run of bytes that lies in pieces, in order.
type stream []piece

type piece struct {
	start, end int64 // in the stream
	file       io.ReaderAt
	offset     int64 // of start, in the file
}

func (s stream) readAt(buf []byte, offset int64) error {
	for _, p := range s {
		if offset < p.start || offset >= p.end || len(buf) == 0 {
			continue
		}
		n := min(int64(len(buf)), p.end-offset)
		if _, err := p.file.ReadAt(buf[:n], p.offset+offset-p.start); err != nil {
			return err
		}
		buf, offset = buf[n:], offset+n
	}
	if len(buf) > 0 {
		return fmt.Errorf("byte %d is outside the replica", offset)
	}
	return nil
}

// Open opens a replica in any state, or returns ErrNotFound. The caller must close the Reader.
func (s *volume) Open(id uint64) (*Reader, error) {
	var tried *descriptor
	for {
		d, err := s.find(id)
		if err != nil {
			return nil, err
		}
		r, err := s.newReader(d)
		if !isDamage(err) {
			return r, s.noted(diskError(err))
		}
		// A compaction may have moved the replica since it was found.
		if tried != nil && tried.home == d.home {
			return nil, s.readFailed(d, err)
		}
		tried = d
	}
}

func (s *volume) newReader(d *descriptor) (*Reader, error) {
	r := &Reader{Replica: d.Replica, Scheme: d.scheme, volume: s, d: d, files: map[string]vfs.File{}}
	err := r.addPlain(0, d.synced)
	start := d.synced
	for _, e := range d.extents {
		err = errors.Join(err, r.addExtent(start, e))
		start += e.length
	}
	if err = errors.Join(err, r.addPlain(start, d.Length)); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Reader) open(path string) (vfs.File, error) {
	if file := r.files[path]; file != nil {
		return file, nil
	}
	file, err := r.volume.cfg.FS.Open(path)
	if err == nil {
		r.files[path] = file
	}
	return file, err
}

func (r *Reader) addPlain(start, end int64) error {
	if start == end {
		return nil
	}
	data, dataErr := r.open(r.volume.plainPath(r.d, dataSuffix))
	sums, sumsErr := r.open(r.volume.plainPath(r.d, sumsSuffix))
	r.data = append(r.data, piece{start, end, data, start})
	r.sums = append(r.sums, piece{r.d.sumsBefore(start), r.d.sumsBefore(end), sums, r.d.sumsBefore(start)})
	return errors.Join(dataErr, sumsErr)
}

func (r *Reader) addExtent(start int64, e extent) (err error) {
	sums := piece{start: r.d.sumsBefore(start), end: r.d.sumsBefore(start + e.length)}
	if r.Length < smallReplica {
		var payload []byte
		payload, err = r.volume.journal.read(e.at, sums.end-sums.start+e.length)
		sums.file = bytes.NewReader(payload)
	} else {
		sums.file, err = r.open(r.volume.journal.path(e.at.segment()))
		sums.offset = e.at.offset()
	}
	r.sums = append(r.sums, sums)
	r.data = append(r.data, piece{start, start + e.length, sums.file, sums.offset + sums.end - sums.start})
	return err
}

// ReadSums appends the checksums of the bytes from start to end, each of which
// is a chunk boundary or the replica's length.
func (r *Reader) ReadSums(sums []byte, start, end int64) ([]byte, error) {
	sums, err := r.readSums(sums, start, end)
	return sums, r.volume.readFailed(r.d, err)
}

func (r *Reader) readSums(sums []byte, start, end int64) ([]byte, error) {
	first := len(sums)
	sums = append(sums, make([]byte, r.d.sumsBefore(end)-r.d.sumsBefore(start))...)
	err := r.sums.readAt(sums[first:], r.d.sumsBefore(start))
	if start < end && r.Scheme.Floor(end) != end {
		sums = binary.BigEndian.AppendUint32(sums, r.d.tail)
	}
	return sums, err
}

// ReadData fills data from start. It does not verify; see Verify.
func (r *Reader) ReadData(data []byte, start int64) error {
	return r.volume.readFailed(r.d, r.data.readAt(data, start))
}

// Verify checks bytes that were read against their checksums.
func (r *Reader) Verify(start int64, data, sums []byte) error {
	return r.volume.readFailed(r.d, r.Scheme.Verify(start, data, sums))
}

// Sums gives visit, in pieces, the checksums that the replica would have if it ended at length.
func (r *Reader) Sums(length int64, visit func(sums []byte)) error {
	var sums []byte
	whole, step := r.Scheme.Floor(length), int64(r.Scheme.Chunk)*windowSize/checksum.Size
	for start := int64(0); start < whole; start += step {
		var err error
		if sums, err = r.ReadSums(sums[:0], start, min(start+step, whole)); err != nil {
			return err
		}
		visit(sums)
	}
	tail, err := r.tailAt(length)
	if err == nil && whole < length {
		visit(binary.BigEndian.AppendUint32(nil, tail))
	}
	return err
}

// tailAt returns the checksum of the partial chunk that ends at length.
func (r *Reader) tailAt(length int64) (uint32, error) {
	start := r.Scheme.Floor(length)
	switch length {
	case r.Length:
		return r.d.tail, nil
	case start:
		return 0, nil
	}
	chunk := make([]byte, min(r.Scheme.Ceil(length), r.Length)-start)
	err := r.readVerified(chunk, start)
	return r.Scheme.Extend(0, chunk[:length-start]), err
}

// readVerified fills data with whole chunks, or up to the replica's end.
func (r *Reader) readVerified(data []byte, start int64) error {
	sums, err := r.ReadSums(nil, start, start+int64(len(data)))
	if err == nil {
		err = r.ReadData(data, start)
	}
	if err == nil {
		err = r.Verify(start, data, sums)
	}
	return err
}

// CanSend reports whether SendData can take the bytes from start to end: they
// must be in one piece of one real file.
func (r *Reader) CanSend(start, end int64) bool {
	file, _ := r.locate(start, end)
	return file != nil
}

// SendData copies bytes to w, by sendfile if that is a socket. It does not verify.
func (r *Reader) SendData(w io.Writer, start, end int64) error {
	file, offset := r.locate(start, end)
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return diskError(err)
	}
	_, err := io.CopyN(w, file, end-start)
	if isDamage(err) {
		return r.volume.readFailed(r.d, err)
	}
	return err
}

func (r *Reader) locate(start, end int64) (io.ReadSeeker, int64) {
	for _, p := range r.data {
		if file, ok := p.file.(io.ReadSeeker); ok && p.start <= start && end <= p.end {
			return file, p.offset + start - p.start
		}
	}
	return nil, 0
}

// Close releases the replica's files.
func (r *Reader) Close() error {
	var errs []error
	for _, file := range r.files {
		errs = append(errs, file.Close())
	}
	clear(r.files)
	return errors.Join(errs...)
}

var errChanged = errors.New("the replica changed while it was being read")

// readFailed marks a replica corrupt if the error says that its bytes are lost.
// A cut is journaled before any byte is touched, so with the same descriptor
// the damage is real. With another, the scanner takes a fresh look.
func (s *volume) readFailed(seen *descriptor, err error) error {
	if !isDamage(err) {
		return s.noted(diskError(err))
	}
	if !s.setCorrupt(seen, true) {
		s.suspect(seen.ID)
		return fmt.Errorf("block %d: %w", seen.ID, errChanged)
	}
	if !seen.Corrupt {
		s.cfg.Logger.Error("corrupt replica", "block", seen.ID, "error", err)
	}
	return s.noted(fmt.Errorf("%w: block %d: %w", ErrCorrupt, seen.ID, err))
}

func isDamage(err error) bool {
	_, mismatch := errors.AsType[*checksum.MismatchError](err)
	return mismatch || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

// readRun returns the bytes from start to end as an extent holds them.
func (s *volume) readRun(d *descriptor, start, end int64) (sums, data []byte, err error) {
	if start == end {
		return nil, nil, nil
	}
	r, err := s.newReader(d)
	if err != nil {
		return nil, nil, s.readFailed(d, err)
	}
	defer r.Close()
	sums, data = make([]byte, d.sumsBefore(end)-d.sumsBefore(start)), make([]byte, end-start)
	err = errors.Join(r.sums.readAt(sums, d.sumsBefore(start)), r.data.readAt(data, start))
	return sums, data, s.readFailed(d, err)
}
