package blockstore

import (
	"errors"
	"fmt"
)

// A Revision takes a replica from its writer, if it has one, and gives it a new stamp.
type Revision struct {
	ID uint64
	// The replica's stamp must be from Oldest to Stamp, and becomes Stamp.
	Oldest, Stamp uint64
	// The replica must hold Length bytes. Excess says what becomes of any more.
	Length int64
	Excess Excess
}

// Excess is a rule for a replica that is longer than expected.
type Excess uint8

// The rules.
const (
	Refuse Excess = iota
	Keep
	Cut
)

func (r Revision) check(replica Replica) error {
	switch {
	case r.Length < 0:
		return fmt.Errorf("block %d cannot have %d bytes", r.ID, r.Length)
	case replica.Stamp < r.Oldest:
		return fmt.Errorf("this node's replica of block %d is stale: its stamp is %d, not %d", r.ID, replica.Stamp, r.Oldest)
	case replica.Stamp > r.Stamp:
		return fmt.Errorf("block %d has been recovered or reopened since: its stamp is %d, not %d", r.ID, replica.Stamp, r.Stamp)
	case replica.Length < r.Length, replica.Length > r.Length && r.Excess == Refuse:
		return fmt.Errorf("this node holds %d bytes of block %d, not %d", replica.Length, r.ID, r.Length)
	case replica.Cuts.Spared(r.Oldest) < r.Length:
		return fmt.Errorf("block %d has been truncated since its stamp was %d, and has other bytes now", r.ID, r.Oldest)
	}
	return nil
}

// Reopen revises a replica durably, for more writing. It cuts only under a later stamp.
// A refusal leaves the replica and its writer alone. The caller must close the Writer.
func (s *Store) Reopen(r Revision) (*Writer, error) {
	defer s.turns.Take(r.ID)()
	v, replica, err := s.locate(r.ID)
	if err != nil {
		return nil, err
	}
	if replica.Corrupt {
		return nil, fmt.Errorf("%w: block %d", ErrCorrupt, r.ID)
	}
	if replica.Stamp == r.Stamp && r.Excess == Cut { // a set-up that comes twice must not undo what was written in between
		r.Excess = Refuse
	}
	return v.revise(r, Writing)
}

// Settle revises a replica and finalizes it, in one durable step.
func (s *Store) Settle(r Revision) (Replica, error) {
	defer s.turns.Take(r.ID)()
	v, replica, err := s.locate(r.ID)
	if err != nil {
		return Replica{}, err
	}
	if replica.State == Finalized && replica.Stamp == r.Stamp && replica.Length == r.Length {
		return replica, nil
	}
	w, err := v.revise(r, Finalized)
	if err != nil {
		return Replica{}, err
	}
	v.notify(w.d.Replica)
	return w.d.Replica, nil
}

// Seal stops a replica's writer, if it has one, and makes every byte that the
// replica holds durable. Its length then no longer changes.
func (s *Store) Seal(id uint64) (Replica, error) {
	defer s.turns.Take(id)()
	v, _, err := s.locate(id)
	if err != nil {
		return Replica{}, err
	}
	w, err := v.takeOver(id, func(Replica) error { return nil })
	if err != nil {
		return Replica{}, err
	}
	defer w.Close()
	err = w.do(func() error {
		if err := w.commit(w.d.clone(), nil, nil); err != nil { // its last change may be in memory only
			return err
		}
		return w.syncJournal()
	})
	return w.d.Replica, err
}

// takeOver stops a replica's writer and returns a new one, which keeps
// compaction away. The replica must pass check before and after the stop.
func (s *volume) takeOver(id uint64, check func(Replica) error) (*Writer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		d, err := s.current(id)
		switch {
		case s.closed:
			return nil, ErrClosed
		case err != nil:
			return nil, err
		case !d.held():
			return nil, &notFoundError{id}
		}
		if err := check(d.Replica); err != nil {
			return nil, err
		}
		old := s.writers[id]
		if old == nil {
			w := s.claim(d)
			w.borrowed = true
			return w, nil
		}
		s.mu.Unlock()
		err = old.close("was taken from this writer by a recovery")
		s.mu.Lock()
		if err != nil {
			return nil, err
		}
	}
}

func (s *volume) revise(r Revision, state State) (*Writer, error) {
	w, err := s.takeOver(r.ID, r.check)
	if err != nil {
		return nil, err
	}
	if err := w.do(func() error { return w.revise(r, state) }); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Writer) revise(r Revision, state State) error {
	if w.d.file != 0 { // after a power cut, the files may lack what the extents hold
		if err := w.openPlain(); err != nil {
			return err
		}
	}
	next, err := w.synced()
	if err != nil {
		return err
	}
	next.Stamp, next.State = r.Stamp, state
	var sums, data []byte
	if r.Excess == Cut && r.Length < next.Length {
		next.Cuts = next.Cuts.With(r.Stamp, r.Length)
		if sums, data, err = w.cut(next, r.Length); err != nil {
			return err
		}
	}
	if err := w.commit(next, sums, data); err != nil {
		return err
	}
	w.borrowed = false
	if err := w.syncJournal(); err != nil {
		return err
	}
	if w.plain != nil {
		if err := w.plain.trim(w.d); err != nil {
			return diskError(err)
		}
	}
	if state == Finalized {
		return w.finish()
	} else if w.plain != nil {
		return diskError(w.volume.syncPlain(w.d, w.plain))
	}
	return nil
}

// cut shortens next. If the cut falls within an extent, it returns the part that stays, to be journaled anew.
func (w *Writer) cut(next *descriptor, length int64) (sums, data []byte, err error) {
	r, err := w.volume.newReader(w.d)
	if err != nil {
		return nil, nil, w.volume.readFailed(w.d, err)
	}
	defer r.Close()
	if next.tail, err = r.tailAt(length); err != nil {
		return nil, nil, err
	}
	next.Length, next.safeTail, next.synced = length, next.tail, min(next.synced, length)
	for next.safe() > length {
		next.extents = next.extents[:len(next.extents)-1]
	}
	return w.volume.readRun(w.d, next.safe(), length)
}
