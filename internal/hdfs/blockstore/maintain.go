package blockstore

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/wait"
)

// retryDelay spaces out maintenance on a disk that is full or failing.
const retryDelay = 5 * time.Second

func (s *volume) wakeMaintenance() {
	wait.Wake(s.wake)
}

func (s *volume) maintainLoop() {
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		}
		if err := s.maintain(); err != nil && !errors.Is(err, ErrClosed) {
			s.cfg.Logger.Warn("cannot tidy the block store", "error", s.noted(err))
			select {
			case <-s.stop:
			case <-time.After(retryDelay):
				s.wakeMaintenance()
			}
		}
	}
}

// checkpointDue bounds what a restart replays. The caller holds mu.
func (s *volume) checkpointDue() bool {
	return s.backlog >= s.cfg.limits.replayBytes || len(s.recent) >= s.cfg.limits.replayCount
}

// maintain takes a checkpoint if one is due, and reclaims dead journal space.
func (s *volume) maintain() error {
	s.maintainMu.Lock()
	defer s.maintainMu.Unlock()
	for {
		s.mu.Lock()
		dead, sparse := s.reclaimable()
		due := s.checkpointDue()
		s.mu.Unlock()
		if due || len(dead) > 0 {
			if err := s.checkpoint(); err != nil {
				return err
			}
		}
		if err := s.removeSegments(dead); err != nil || sparse == 0 {
			return err
		}
		if err := s.compact(sparse); err != nil {
			return err
		}
	}
}

// reclaimable returns the finished segments that hold nothing live, and the
// emptiest of those that are over half dead, or 0. The caller holds mu.
func (s *volume) reclaimable() (dead []uint32, sparse uint32) {
	for _, segment := range slices.Sorted(maps.Keys(s.journal.sizes)) {
		switch live := s.live[segment]; {
		case segment >= s.journal.position().segment():
		case live == 0:
			dead = append(dead, segment)
		case live*2 < s.journal.sizes[segment] && live != s.compacted[segment] && (sparse == 0 || live < s.live[sparse]):
			sparse = segment
		}
	}
	return dead, sparse
}

func (s *volume) removeSegments(segments []uint32) error {
	for _, segment := range segments {
		if err := s.journal.remove(segment); err != nil {
			return diskError(err)
		}
		delete(s.compacted, segment)
		s.mu.Lock()
		delete(s.journal.sizes, segment)
		s.mu.Unlock()
	}
	return nil
}

// compact copies what is live in a segment to the end of the journal. It may
// use the reserve, since it makes more room than it takes.
func (s *volume) compact(segment uint32) error {
	s.mu.Lock()
	size := s.journal.sizes[segment]
	s.mu.Unlock()
	file, err := s.cfg.FS.Open(s.journal.path(segment))
	if err == nil {
		defer file.Close()
		var r *segmentReader
		if r, err = newSegmentReader(file, segment, size); err == nil {
			err = r.each(segmentHeaderSize, func(rec record) error { return s.relocate(rec, segment) })
		}
	}
	if errors.Is(err, ErrCorrupt) || isDamage(err) {
		s.cfg.Logger.Error("cannot compact a journal segment: check the disk", "file", s.journal.path(segment), "error", err)
	} else if err != nil {
		return diskError(err)
	}
	// What is left is being written, or damaged. Try again when that changes.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.compacted[segment] = s.live[segment]
	return nil
}

// relocate moves a record's replica out of a segment, joining its extents.
func (s *volume) relocate(rec record, segment uint32) error {
	if rec.descriptor == nil {
		return nil
	}
	d, err := s.movable(rec.descriptor.ID)
	if d == nil {
		return err
	}
	within := func(e extent) bool { return e.at.segment() == segment }
	next := d.clone()
	var sums, data []byte
	inside := slices.ContainsFunc(d.extents, within)
	if !inside && d.home.segment() != segment {
		return nil
	}
	if inside || len(d.extents) > 1 {
		next.extents = nil
		if sums, data, err = s.readRun(d, d.synced, d.safe()); errors.Is(err, ErrCorrupt) || errors.Is(err, errChanged) {
			return nil // marked and left for the NameNode to delete, or moved already
		} else if err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now, err := s.current(d.ID)
	if err != nil || now.home != d.home || now.Replica != d.Replica || s.writers[d.ID] != nil {
		return err
	}
	return s.commit(now, next, sums, data)
}

// movable returns a replica's descriptor, or nil if it is gone or has a writer.
func (s *volume) movable(id uint64) (*descriptor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	d, err := s.current(id)
	if err != nil || d.State == gone || s.writers[id] != nil {
		return nil, err
	}
	return d, nil
}

// checkpoint brings the index up to date. The caller holds maintainMu.
func (s *volume) checkpoint() error {
	if _, free, err := s.space.measure(); err != nil {
		return err
	} else if free < indexRoom {
		return ErrFull
	}
	s.mu.Lock()
	changes := s.changes()
	s.mu.Unlock()
	if len(changes.descriptors) == 0 && changes.position == s.index.position {
		return nil
	}
	err := s.journal.sync(changes.position)
	if err == nil {
		err = s.index.save(changes)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saving = nil; err != nil {
		s.unsaved(changes)
	}
	return diskError(err)
}

// changes returns what the index lacks, and starts afresh. The caller holds mu.
func (s *volume) changes() snapshot {
	changes := snapshot{position: s.journal.position(), totals: s.totals, live: map[uint32]int64{}, descriptors: s.recent}
	for segment := range s.touched {
		changes.live[segment] = s.live[segment]
	}
	s.saving, s.recent, s.touched, s.backlog = s.recent, map[uint64]*descriptor{}, map[uint32]bool{}, 0
	return changes
}

// unsaved takes back changes that could not be saved. The caller holds mu.
func (s *volume) unsaved(changes snapshot) {
	maps.Copy(changes.descriptors, s.recent)
	s.recent = changes.descriptors
	for segment := range changes.live {
		s.touched[segment] = true
	}
}
