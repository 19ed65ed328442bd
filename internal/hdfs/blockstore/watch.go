package blockstore

import (
	"errors"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/wait"
)

// watch examines a disk after each error, and drops it if it has failed. One bad sector costs only its replica.
func (s *Store) watch(v *volume) {
	glance := time.NewTicker(glanceEvery)
	defer glance.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-v.troubled:
		case <-glance.C: // open files give no error when their directory is unmounted or removed
			if _, err := v.cfg.FS.Stat(v.cfg.FS.PathJoin(v.cfg.Dir, ownerFile)); err == nil {
				continue
			}
		}
		if err := v.probe(); err != nil {
			s.drop(v, err)
			return
		}
		select {
		case <-s.stop:
		case <-time.After(probeEvery):
		}
	}
}

// probe returns why the disk can no longer be trusted. A lack of space or of file descriptors is no reason.
func (s *volume) probe() error {
	if failure := s.journal.failure.Load(); failure != nil {
		return *failure
	}
	disk := s.cfg.FS
	err := readNote(disk, disk.PathJoin(s.cfg.Dir, ownerFile), new(Owner))
	if err == nil {
		err = writeNote(disk, disk.PathJoin(s.cfg.Dir, probeFile), time.Now())
	}
	if err == nil {
		err = s.index.scan(0, func(*descriptor) bool { return false })
	}
	if err = diskError(err); errors.Is(err, errDisk) || errors.Is(err, ErrCorrupt) {
		return err
	}
	return nil
}

func (s *Store) drop(v *volume, cause error) {
	s.mu.Lock()
	s.volumes.Store(new(slices.DeleteFunc(slices.Clone(s.working()), func(other *volume) bool { return other == v })))
	s.failed++
	s.mu.Unlock()
	s.reportFailure(v.cfg.Dir, cause)
	wait.Wake(s.lost)
	closed := make(chan struct{})
	go func() {
		_ = v.Close() // its errors are no news
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closePatience):
	}
}

func (s *Store) reportFailure(dir string, cause error) {
	s.cfg.Logger.Error("a disk has failed, and the node goes on without it", "dir", dir, "cause", cause, "remedy",
		"mount it again, or mount a new one and create the file "+s.cfg.FS.PathJoin(dir, ReplacedFile)+"; then restart the node")
}
