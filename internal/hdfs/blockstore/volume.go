package blockstore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/hyrax-data/hyrax/internal/wait"
)

// limits holds the sizes that tests shrink.
type limits struct {
	packed       int64 // bytes of a replica that the journal may hold
	extents      int   // pieces that those bytes may be in
	segment      int64 // size at which a segment ends
	ahead        int64 // zeros written past the journal's end
	replayBytes  int64 // journal written between checkpoints
	replayCount  int   // replicas changed between checkpoints
	writeBehind  int64 // bytes between hints to start writing a plain file out
	noBackground bool
}

var defaultLimits = limits{
	packed: 1 << 20, extents: maxExtents, segment: 64 << 20, ahead: 256 << 10,
	replayBytes: 32 << 20, replayCount: 8192, writeBehind: 4 << 20,
}

// A volume is one disk's replicas. It is safe for concurrent use, but the Store
// makes those who create, revise or delete the same replica take turns.
type volume struct {
	cfg   Config
	index *index
	space space

	mu      sync.Mutex
	journal *journal
	recent  map[uint64]*descriptor // changed since the last checkpoint began
	saving  map[uint64]*descriptor // on their way into the index
	totals  totals
	live    map[uint32]int64 // bytes still needed, by segment
	touched map[uint32]bool  // segments whose count the index lacks
	backlog int64            // journal bytes since the last checkpoint began
	writers map[uint64]*Writer
	closed  bool

	maintainMu sync.Mutex
	compacted  map[uint32]int64 // what was still live after a segment's last compaction
	wake, stop chan struct{}
	background sync.WaitGroup

	lock     io.Closer     // of a disk's directory, or nil
	troubled chan struct{} // woken by an error that may be the disk's
	suspects chan uint64   // replicas for the scanner to read first
}

// openVolume opens or creates the volume in cfg.Dir. Replicas that were being written become Interrupted.
func openVolume(cfg Config) (*volume, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Reserve = cmp.Or(cfg.Reserve, DefaultReserve)
	cfg.limits = cmp.Or(cfg.limits, defaultLimits)
	s := &volume{
		cfg:       cfg,
		index:     &index{fs: cfg.FS, dir: cfg.FS.PathJoin(cfg.Dir, "index"), logger: cfg.Logger},
		space:     space{fs: cfg.FS, dir: cfg.Dir, reserve: cfg.Reserve},
		journal:   &journal{fs: cfg.FS, dir: cfg.FS.PathJoin(cfg.Dir, "journal"), limit: cfg.limits.segment, ahead: cfg.limits.ahead},
		recent:    map[uint64]*descriptor{},
		touched:   map[uint32]bool{},
		writers:   map[uint64]*Writer{},
		compacted: map[uint32]int64{},
		wake:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
		troubled:  make(chan struct{}, 1),
		suspects:  make(chan uint64, maxSuspects),
	}
	if cfg.expendable {
		s.index.wedged = func(err error) { s.journal.failure.Store(&err); wait.Wake(s.troubled) }
	}
	if err := s.recover(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the block store in %s: %w", cfg.Dir, err), s.journal.close(), s.index.close())
	}
	if !cfg.limits.noBackground {
		s.background.Go(s.maintainLoop)
		s.background.Go(s.scanLoop)
		s.wakeMaintenance()
	}
	return s, nil
}

// Close interrupts the open writers and saves the index.
func (s *volume) Close() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed = true
	writers := slices.Collect(maps.Values(s.writers))
	s.mu.Unlock()

	close(s.stop)
	s.background.Wait()
	var errs []error
	for _, w := range writers {
		errs = append(errs, w.close("is on a disk that is no longer in use"))
	}
	s.maintainMu.Lock()
	defer s.maintainMu.Unlock()
	if err := s.checkpoint(); !errors.Is(err, ErrFull) { // the journal has it all
		errs = append(errs, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	errs = append(errs, s.journal.close(), s.index.close())
	if s.lock != nil {
		errs = append(errs, s.lock.Close())
	}
	return errors.Join(errs...)
}

// Stat describes one replica, or returns ErrNotFound.
func (s *volume) Stat(id uint64) (Replica, error) {
	d, err := s.find(id)
	if err != nil {
		return Replica{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.describe(d), nil
}

// List returns the first limit replicas whose id is at least from, in order of
// id. Fewer than limit means that there are no more.
func (s *volume) List(from uint64, limit int) ([]Replica, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[uint64]*descriptor{}
	maps.Copy(found, s.saving)
	maps.Copy(found, s.recent)
	indexed := 0
	err := s.index.scan(from, func(d *descriptor) bool {
		if found[d.ID] == nil && d.held() && !d.draft() {
			found[d.ID] = d
			indexed++
		}
		return indexed < limit
	})
	if err != nil {
		return nil, err
	}
	var replicas []Replica
	for id, d := range found {
		if id >= from && d.held() && !d.draft() {
			replicas = append(replicas, s.describe(d))
		}
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return cmp.Compare(a.ID, b.ID) })
	return replicas[:min(limit, len(replicas))], nil
}

func (s *volume) writerOf(id uint64) *Writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writers[id]
}

// describe hides a finalization that is not yet durable. The caller holds mu.
func (s *volume) describe(d *descriptor) Replica {
	replica := d.Replica
	if s.writers[d.ID] != nil {
		replica.State = Writing
	}
	return replica
}

// find returns the descriptor of a replica that the store holds.
func (s *volume) find(id uint64) (*descriptor, error) {
	s.mu.Lock()
	d := cmp.Or(s.recent[id], s.saving[id])
	s.mu.Unlock()
	if d == nil {
		var err error
		if d, err = s.index.get(id); err != nil {
			return nil, err
		}
	}
	if !d.held() {
		return nil, &notFoundError{id}
	}
	return d, nil
}

// current returns a block's descriptor, whose state is gone if it has none. The caller holds mu.
func (s *volume) current(id uint64) (*descriptor, error) {
	if d := cmp.Or(s.recent[id], s.saving[id]); d != nil {
		return d, nil
	}
	return s.index.get(id)
}

// commit journals next, with the bytes of its newest extent if it has a new
// one, and makes it current in place of old. The caller holds mu.
func (s *volume) commit(old, next *descriptor, sums, data []byte) error {
	size, err := s.journal.append(next, sums, data)
	if err != nil {
		return diskError(err)
	}
	s.backlog += size
	s.install(old, next)
	return nil
}

// force is commit for a change that must take effect even on a full or failing
// disk, and that is safe to forget in a crash. The caller holds mu.
func (s *volume) force(old, next *descriptor) {
	if err := s.commit(old, next, nil, nil); err != nil {
		s.cfg.Logger.Warn("a change to a replica is kept in memory only", "block", next.ID, "error", err)
		s.install(old, next)
	}
}

func (s *volume) install(old, next *descriptor) {
	s.account(old, -1)
	s.account(next, +1)
	s.recent[next.ID] = next
	if s.checkpointDue() {
		s.wakeMaintenance()
	}
}

func (s *volume) notify(replica Replica) {
	if s.cfg.Notify != nil && replica.ID&draftBit == 0 {
		s.cfg.Notify(replica)
	}
}

// setCorrupt records whether a replica can be read back as it was written. It
// does nothing, and returns false, if the replica is no longer as seen.
func (s *volume) setCorrupt(seen *descriptor, corrupt bool) bool {
	s.mu.Lock()
	d, err := s.current(seen.ID)
	if err != nil || d.home != seen.home || !d.held() {
		s.mu.Unlock()
		return false
	}
	next := d.clone()
	if next.Corrupt = corrupt; corrupt == d.Corrupt {
		s.mu.Unlock()
		return true
	}
	s.force(d, next)
	replica := s.describe(next)
	s.mu.Unlock()
	s.notify(replica)
	return true
}
