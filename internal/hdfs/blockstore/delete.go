package blockstore

import (
	"errors"

	"github.com/hyrax-data/hyrax/internal/durable"
)

// Delete removes replicas, and stops their writers. It passes over those that
// the store does not hold, and works on a full disk.
func (s *Store) Delete(ids ...uint64) error {
	var withFiles []*descriptor
	var errs []error
	for _, id := range ids {
		d, err := s.unlist(id)
		if err != nil {
			errs = append(errs, err)
		} else if d.State == deleting {
			withFiles = append(withFiles, d)
		}
	}
	// If this fails, a restart may list a replica whose files are gone, until
	// it is read or deleted again. That is better than never making room.
	if err := s.journal.sync(s.journal.position()); err != nil {
		s.cfg.Logger.Warn("deletes are not durable", "error", err)
	}
	errs = append(errs, s.removeFiles(withFiles))
	s.wakeMaintenance()
	return errors.Join(errs...)
}

// unlist takes a replica out of the store, and leaves its files.
func (s *Store) unlist(id uint64) (*descriptor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := s.writers[id]; w != nil; w = s.writers[id] {
		s.mu.Unlock()
		w.abandon()
		s.mu.Lock()
	}
	d, err := s.current(id)
	if err != nil || !d.held() {
		return d, err
	}
	next := absent(id)
	if d.file != 0 {
		next.State, next.file = deleting, d.file
	}
	s.force(d, next)
	return next, nil
}

// removeFiles finishes deleting plain replicas.
func (s *Store) removeFiles(replicas []*descriptor) error {
	var errs []error
	dirs := map[string][]*descriptor{}
	for _, d := range replicas {
		err := errors.Join(
			ignoreMissing(s.cfg.FS.Remove(s.plainPath(d, dataSuffix))),
			ignoreMissing(s.cfg.FS.Remove(s.plainPath(d, sumsSuffix))))
		if errs = append(errs, err); err == nil {
			dirs[s.plainDir(d)] = append(dirs[s.plainDir(d)], d)
		}
	}
	for dir, removed := range dirs {
		err := ignoreMissing(durable.SyncDir(s.cfg.FS, dir))
		if errs = append(errs, err); err != nil {
			continue
		}
		s.mu.Lock()
		for _, d := range removed {
			now, err := s.current(d.ID)
			if errs = append(errs, err); err == nil && now.State == deleting && now.file == d.file {
				s.force(now, absent(d.ID))
			}
		}
		s.mu.Unlock()
	}
	return diskError(errors.Join(errs...))
}
