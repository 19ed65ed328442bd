package blockstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// A Writer appends to one replica. After any error it can only be closed.
type Writer struct {
	// DropBehind takes a plain replica out of the page cache once it is finalized.
	DropBehind bool

	volume *volume
	id     uint64
	scheme checksum.Scheme

	mu       sync.Mutex
	d        *descriptor // as this writer last left it
	plain    *plainFiles // nil while the replica is packed
	started  int64       // length at the last write-behind hint
	sums     []byte
	err      error
	done     bool
	borrowed bool // whether the replica is as takeOver found it, and so stays as it is at Close
}

// Create starts a replica, or returns ErrExists. The caller must close the Writer.
func (s *volume) Create(id, stamp uint64, scheme checksum.Scheme) (*Writer, error) {
	if err := errors.Join(scheme.Validate(), s.space.take(recordCost)); err != nil {
		return nil, s.noted(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	old, err := s.current(id)
	if err != nil {
		return nil, err
	}
	if old.State != gone {
		return nil, fmt.Errorf("block %d: %w", id, ErrExists)
	}
	d := &descriptor{ID: id, Stamp: stamp, State: Writing, scheme: scheme}
	if err := s.commit(old, d, nil, nil); err != nil {
		return nil, s.noted(err)
	}
	return s.claim(d), nil
}

// claim gives a replica a writer. The caller holds mu.
func (s *volume) claim(d *descriptor) *Writer {
	w := &Writer{volume: s, id: d.ID, scheme: d.scheme, d: d, started: d.Length}
	s.writers[d.ID] = w
	return w
}

// Scheme returns how the replica is checksummed.
func (w *Writer) Scheme() checksum.Scheme { return w.scheme }

// do runs one step, and refuses all further ones if it fails.
func (w *Writer) do(step func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		w.err = w.volume.noted(step())
	}
	return w.err
}

// Write adds data, with one checksum for each chunk of it, which the caller
// has verified. The offset starts a chunk, or else the data stays within one.
// Bytes already held are skipped, since writers resend a partial chunk after
// each flush, and whole packets after a recovery.
func (w *Writer) Write(offset int64, data, sums []byte) error {
	return w.do(func() error {
		data, tail, err := w.trim(offset, data, sums)
		if err != nil || len(data) == 0 {
			return err
		}
		if err := w.volume.space.take(int64(len(data) + len(w.sums) + recordCost)); err != nil {
			return err
		}
		length := w.d.Length + int64(len(data))
		if w.plain == nil && !w.fitsJournal(length) {
			if err := w.spill(); err != nil {
				return err
			}
		}
		next := w.d.clone()
		next.Length, next.tail = length, tail
		if w.plain == nil {
			next.safeTail = tail
			return w.commit(next, w.sums, data)
		}
		if err := w.plain.write(w.d, w.d.Length, w.sums, data); err != nil {
			return diskError(err)
		}
		if length-w.started >= w.volume.cfg.limits.writeBehind {
			platform.StartWriteback(w.plain.data.Fd(), w.started, length-w.started)
			w.started = length
		}
		return w.commit(next, nil, nil)
	})
}

// trim returns the new bytes of a write and the checksum of the partial chunk
// that they end with. It leaves those of the chunks that they complete in w.sums.
func (w *Writer) trim(offset int64, data, sums []byte) (fresh []byte, tail uint32, err error) {
	scheme, held, end := w.d.scheme, w.d.Length, offset+int64(len(data))
	aligned := scheme.Floor(offset) == offset
	switch {
	case offset < 0 || offset > held:
		return nil, 0, fmt.Errorf("block %d has %d bytes, so a write cannot start at %d", w.id, held, offset)
	case end > MaxLength:
		return nil, 0, fmt.Errorf("block %d is longer than the limit of %d bytes", w.id, int64(MaxLength))
	case len(sums) != scheme.SumsLen(len(data)):
		return nil, 0, fmt.Errorf("%d bytes cannot have %d bytes of checksums", len(data), len(sums))
	case end <= held:
		return nil, 0, nil
	case !aligned && end > scheme.Ceil(offset):
		return nil, 0, fmt.Errorf("a write to block %d starts inside a chunk, at %d, and does not just fill it", w.id, offset)
	}
	fresh = data[held-offset:]
	w.sums = append(w.sums[:0], sums[w.d.sumsBefore(held)-w.d.sumsBefore(offset):]...)
	if rest := scheme.Ceil(held) - held; rest > 0 {
		sum := scheme.Extend(w.d.tail, fresh[:min(rest, int64(len(fresh)))])
		if aligned && sum != binary.BigEndian.Uint32(w.sums) {
			return nil, 0, fmt.Errorf("resent bytes differ from the stored ones: %w", &checksum.MismatchError{Offset: scheme.Floor(held)})
		}
		binary.BigEndian.PutUint32(w.sums, sum)
	}
	if whole := len(w.sums) - checksum.Size; scheme.Floor(end) != end {
		w.sums, tail = w.sums[:whole], binary.BigEndian.Uint32(w.sums[whole:])
	}
	return fresh, tail, nil
}

// fitsJournal reports whether one more extent may take the replica to a length.
func (w *Writer) fitsJournal(length int64) bool {
	limits := w.volume.cfg.limits
	return length-w.d.synced <= limits.packed && len(w.d.extents) < limits.extents
}

func (w *Writer) commit(next *descriptor, sums, data []byte) error {
	s := w.volume
	s.mu.Lock()
	defer s.mu.Unlock()
	old, err := s.current(w.id) // a reader may have marked it
	if err != nil {
		return err
	}
	next.Corrupt = old.Corrupt
	if err := s.commit(old, next, sums, data); err != nil {
		return err
	}
	w.d = next
	return nil
}

func (w *Writer) syncJournal() error {
	return diskError(w.volume.journal.sync(w.d.home + 1))
}

// spill moves a packed replica to a plain file. Its extents stay until that is synced.
func (w *Writer) spill() error {
	next := w.d.clone()
	next.file = uint64(w.d.home)
	if err := w.commit(next, nil, nil); err != nil {
		return err
	}
	if err := w.syncJournal(); err != nil {
		return err
	}
	return w.openPlain()
}

// openPlain opens the replica's files, and copies its extents to them.
func (w *Writer) openPlain() error {
	sums, data, err := w.volume.readRun(w.d, w.d.synced, w.d.safe())
	if err != nil {
		return err
	}
	if w.plain, err = w.volume.openPlain(w.d); err != nil || len(data) == 0 {
		return diskError(err)
	}
	return diskError(w.plain.write(w.d, w.d.synced, sums, data))
}

// Sync makes what has been written durable. A short tail of a plain replica is
// copied to the journal, so that all who sync at once share one fsync.
func (w *Writer) Sync() error {
	return w.do(func() error {
		if safe := w.d.safe(); safe < w.d.Length {
			if !w.fitsJournal(w.d.Length) {
				return w.seal(Writing)
			}
			sums, data, err := w.plain.read(w.d, safe, w.d.Length)
			if err != nil {
				return diskError(err)
			}
			next := w.d.clone()
			next.safeTail = next.tail
			if err := w.commit(next, sums, data); err != nil {
				return err
			}
		}
		return w.syncJournal()
	})
}

// seal makes the replica durable in the given state.
func (w *Writer) seal(state State) error {
	next, err := w.synced()
	if err != nil {
		return err
	}
	next.State = state
	if err := w.commit(next, nil, nil); err != nil {
		return err
	}
	return w.syncJournal()
}

// synced syncs the plain files, if any, and returns a descriptor that then needs no extents.
func (w *Writer) synced() (*descriptor, error) {
	next := w.d.clone()
	if w.plain != nil && next.synced < next.Length {
		if err := w.volume.syncPlain(w.d, w.plain); err != nil {
			return nil, diskError(err)
		}
		next.synced, next.safeTail, next.extents = next.Length, next.tail, nil
	}
	return next, nil
}

// Finalize makes the replica complete and durable.
func (w *Writer) Finalize() error {
	err := w.do(func() error {
		if err := w.seal(Finalized); err != nil {
			return err
		}
		w.dropBehind()
		return w.finish()
	})
	if err == nil {
		w.stop(fmt.Errorf("block %d is finalized", w.id))
		w.volume.notify(w.d.Replica)
	}
	return err
}

func (w *Writer) dropBehind() {
	if w.DropBehind && w.plain != nil {
		platform.DropCache(w.plain.data.Fd())
	}
}

// Close leaves a replica that was not finalized as Interrupted.
func (w *Writer) Close() error { return w.close("is closed") }

func (w *Writer) close(why string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done {
		return nil
	}
	w.err = fmt.Errorf("block %d %s", w.id&^draftBit, why)
	if w.borrowed {
		return w.finish()
	}
	return w.volume.noted(errors.Join(w.volume.interrupt(w.id, w.plain == nil || !w.plain.failed), w.finish()))
}

// abandon stops the writer of a replica that is being deleted.
func (w *Writer) abandon() {
	w.stop(fmt.Errorf("block %d was deleted while it was being written", w.id&^draftBit))
}

func (w *Writer) stop(reason error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.err = reason
	_ = w.finish() // the files are synced already, or are about to go
}

func (w *Writer) finish() error {
	if w.done {
		return nil
	}
	w.done = true
	w.volume.mu.Lock()
	delete(w.volume.writers, w.id)
	w.volume.mu.Unlock()
	return diskError(w.plain.close())
}
