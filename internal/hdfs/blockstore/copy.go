package blockstore

import (
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// A Copy is a replica on its way from another node. Nobody sees it before
// Publish, and a restart drops it.
type Copy struct {
	store *Store
	draft *Writer
}

// Copy starts a copy, and ends any other of the same block. The caller must close it.
func (s *Store) Copy(id, stamp uint64, scheme checksum.Scheme) (*Copy, error) {
	defer s.turns.Take(id)()
	v, err := s.choose()
	if err == nil {
		err = s.Delete(id | draftBit)
	}
	if err != nil {
		return nil, err
	}
	draft, err := v.Create(id|draftBit, stamp, scheme)
	if err != nil {
		return nil, err
	}
	draft.DropBehind = true
	return &Copy{s, draft}, nil
}

// Write is as a Writer's.
func (c *Copy) Write(offset int64, data, sums []byte) error { return c.draft.Write(offset, data, sums) }

// Publish makes the copy the node's replica, durably, as Finalized or
// Interrupted. One that is there stays if its stamp is later, or if keep says
// so. Cuts are those of the source. Publish returns what the node then holds.
func (c *Copy) Publish(state State, cuts Cuts, keep func(Replica) bool) (Replica, error) {
	s, w, id := c.store, c.draft, c.draft.id&^draftBit
	var next *descriptor
	if err := w.do(func() (err error) { next, err = w.synced(); return err }); err != nil {
		return Replica{}, err
	}
	defer s.turns.Take(id)()
	old, err := s.Stat(id)
	if err == nil && (old.Stamp > next.Stamp || keep(old)) || err != nil && !errors.Is(err, ErrNotFound) {
		return old, err
	}
	next.ID, next.State = id, state
	next.Cuts = cuts.upTo(next.Stamp) // the source may be ahead
	err = w.do(func() error {
		for _, v := range s.working() {
			if err := v.Delete(id); err != nil {
				return err
			}
		}
		return w.publish(next)
	})
	if err != nil {
		return Replica{}, err
	}
	if state == Finalized {
		w.volume.notify(next.Replica)
	}
	return next.Replica, nil
}

// publish hands a draft's bytes to the replica that next describes.
func (w *Writer) publish(next *descriptor) error {
	s := w.volume
	s.mu.Lock()
	draft, draftErr := s.current(w.id)
	old, err := s.current(next.ID)
	if err = errors.Join(err, draftErr); err == nil && old.State != gone {
		err = fmt.Errorf("block %d: %w", next.ID, ErrExists)
	}
	if err == nil {
		err = s.commit(old, next, nil, nil)
	}
	if err != nil {
		s.mu.Unlock()
		return err
	}
	s.force(draft, absent(w.id))
	s.mu.Unlock()
	w.dropBehind()
	return errors.Join(diskError(s.journal.sync(next.home+1)), w.finish())
}

// Close drops the copy, unless it was published.
func (c *Copy) Close() error { return c.store.Discard(c.draft) }

// Discard deletes a writer's replica, unless the writer has finished or has been stopped.
func (s *Store) Discard(w *Writer) error {
	defer s.turns.Take(w.id &^ draftBit)()
	if w.volume.writerOf(w.id) != w {
		return nil
	}
	return w.volume.Delete(w.id)
}

// dropDraft ends a copy that a crash cut short. If that came during publish, the files are the replica's now.
func (s *volume) dropDraft(draft *descriptor) error {
	s.mu.Lock()
	replica, err := s.current(draft.ID &^ draftBit)
	if err == nil && replica.held() && replica.file == draft.file {
		s.force(draft, absent(draft.ID))
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.Delete(draft.ID)
}
