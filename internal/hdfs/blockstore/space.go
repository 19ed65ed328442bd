package blockstore

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/wait"
)

// Usage is what a node reports of its disks.
type Usage struct {
	Replicas    int64
	Used        int64 // the sum of the replicas' lengths
	Capacity    int64
	Free        int64 // what block data may still take
	FailedDisks int
}

// unlimited is the size given to a simulated disk, which has none.
const unlimited = 1 << 50

// Usage measures the store. It does not depend on the number of replicas.
func (s *volume) Usage() (Usage, error) {
	capacity, free, err := s.space.measure()
	if s.journal.failure.Load() != nil {
		free = 0
	}
	s.space.free.Store(max(0, free-s.cfg.Reserve))
	s.mu.Lock()
	defer s.mu.Unlock()
	return Usage{Replicas: s.totals.replicas, Used: s.totals.bytes, Capacity: capacity, Free: max(0, free-s.cfg.Reserve)}, s.noted(err)
}

type totals struct{ replicas, bytes int64 }

// recordCost is about what a record takes beside its data and checksums.
const recordCost = 64

// account adds a descriptor to the counts, or takes it from them. The caller holds mu.
func (s *volume) account(d *descriptor, sign int64) {
	if d.State == gone {
		return
	}
	if d.held() && !d.draft() {
		s.totals.replicas += sign
		s.totals.bytes += sign * d.Length
	}
	count := func(p position, n int64) {
		s.touched[p.segment()] = true
		if s.live[p.segment()] += sign * n; s.live[p.segment()] == 0 {
			delete(s.live, p.segment())
		}
	}
	count(d.home, recordCost)
	for _, e := range d.extents {
		count(e.at, e.length+d.sumsBefore(e.length))
	}
}

// space keeps block data out of the reserve, without asking the disk on every write.
type space struct {
	fs      vfs.FS
	dir     string
	reserve int64
	free    atomic.Int64 // as Usage last gave it

	mu        sync.Mutex
	allowance int64
}

const (
	maxAllowance = 8 << 20
	// indexRoom is the least free space with which the index is written, since
	// Pebble cannot back out of a write to its manifest.
	indexRoom = 8 << 20
	openRoom  = 1 << 20 // the same for opening it, which starts a new manifest
)

func (s *space) measure() (capacity, free int64, err error) {
	usage, err := s.fs.GetDiskUsage(s.dir)
	if errors.Is(err, vfs.ErrUnsupported) {
		return unlimited, unlimited, nil
	} else if err != nil {
		return 0, 0, diskError(err)
	}
	return int64(min(usage.TotalBytes, math.MaxInt64)), int64(min(usage.AvailBytes, math.MaxInt64)), nil
}

// take claims room for n bytes of block data.
func (s *space) take(n int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.allowance < n {
		_, free, err := s.measure()
		if err != nil {
			return err
		}
		if free-s.reserve < n {
			return fmt.Errorf("%s has %d MiB free and keeps %d MiB for metadata, so %w", s.dir, free>>20, s.reserve>>20, ErrFull)
		}
		s.allowance = min(free-s.reserve, max(n, maxAllowance))
	}
	s.allowance -= n
	return nil
}

// diskError adds the remedy to an error from the disk.
func diskError(err error) error {
	switch {
	case err == nil, errors.Is(err, ErrClosed), errors.Is(err, ErrFull), errors.Is(err, ErrCorrupt):
		return err
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: %w", err, ErrFull)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return fmt.Errorf("%w: raise the node's limit on open files", err)
	}
	return fmt.Errorf("%w: %w", err, errDisk)
}

var errDisk = errors.New("check the node's disk, and replace it if it is failing")

// noted passes an error on, and has the disk examined if it may be to blame.
func (s *volume) noted(err error) error {
	if errors.Is(err, errDisk) || errors.Is(err, ErrCorrupt) {
		wait.Wake(s.troubled)
	}
	return err
}
