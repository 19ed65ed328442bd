package blockstore

import (
	"errors"
	"slices"

	"github.com/hyrax-data/hyrax/internal/durable"
)

// Delete removes one replica, if the volume holds it.
func (s *volume) Delete(id uint64) error {
	d, err := s.unlist(id)
	if err != nil || d == nil {
		return err
	}
	return s.purge([]*descriptor{d})
}

// purge makes the deletes of unlisted replicas durable, and removes their files.
func (s *volume) purge(unlisted []*descriptor) error {
	// If this fails, a restart may list a replica whose files are gone, until
	// it is read or deleted again. That is better than never making room.
	if err := s.journal.sync(s.journal.position()); err != nil {
		s.cfg.Logger.Warn("deletes are not durable", "error", err)
	}
	defer s.wakeMaintenance()
	return s.noted(s.removeFiles(slices.DeleteFunc(unlisted, func(d *descriptor) bool { return d.State != deleting })))
}

// unlist takes a replica out of the volume, stops its writer, and leaves its files. It returns nil if there is none.
func (s *volume) unlist(id uint64) (*descriptor, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := s.writers[id]; w != nil; w = s.writers[id] {
		s.mu.Unlock()
		w.abandon()
		s.mu.Lock()
	}
	d, err := s.current(id)
	if err != nil || d.State == gone {
		return nil, err
	} else if d.State == deleting {
		return d, nil
	}
	next := absent(id)
	if d.file != 0 {
		next.State, next.file = deleting, d.file
	}
	s.force(d, next)
	return next, nil
}

// removeFiles finishes deleting plain replicas.
func (s *volume) removeFiles(replicas []*descriptor) error {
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
