// Package blockstore keeps one disk's block replicas.
//
// A replica starts in an append-only journal and moves to a plain file once it
// outgrows it. Every change appends the replica's whole new descriptor to the
// journal, so replay only has to keep the last one. An index in Pebble holds
// the descriptors up to a checkpoint. docs/block-store.md gives the format.
//
// Invariants:
//   - What Sync or Finalize has returned for survives a power cut. What Write
//     has returned for survives the death of the process.
//   - A replica's synced bytes are never overwritten.
//   - The index never refers to journal bytes that are not durable.
//   - A plain file exists only while a durable descriptor names it.
//   - A segment is removed only once the durable index has no use for it.
//
// Locks are taken in the order maintainMu, Writer.mu, Store.mu, journal.syncMu.
package blockstore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The errors that callers tell apart.
var (
	ErrNotFound = errors.New("this node holds no such replica")
	ErrExists   = errors.New("this node already holds a replica of the block")
	ErrFull     = errors.New("the disk is full: delete files, or add a node")
	ErrCorrupt  = errors.New("stored data is damaged")
	ErrClosed   = errors.New("the block store is closed")
)

// State is where a replica is in its life.
type State uint8

// The states. Their values are stored.
const (
	Writing     State = 1 // a Writer has it
	Interrupted State = 2 // its writer or its node went away first
	Finalized   State = 3 // complete and durable

	deleting State = 4 // its files are yet to be removed
	gone     State = 5
)

// A Replica describes this disk's copy of a block.
type Replica struct {
	ID      uint64
	Stamp   uint64 // generation stamp
	Length  int64
	State   State
	Corrupt bool
}

// DefaultReserve is the free space that a Store leaves unless told otherwise.
const DefaultReserve = 256 << 20

// Config configures a Store.
type Config struct {
	FS     vfs.FS
	Dir    string       // created if missing; the caller keeps other processes out
	Logger *slog.Logger // nil discards
	// Reserve is the free space that block data may not take, so that a full
	// node can still write metadata and delete. Zero means DefaultReserve.
	Reserve int64
	// Notify, if set, is told of each replica that has become durably
	// finalized or has been found corrupt. It must not block.
	Notify func(Replica)

	limits limits
}

// limits holds the sizes that tests shrink.
type limits struct {
	packed       int64 // bytes of a replica that the journal may hold
	extents      int   // pieces that those bytes may be in
	segment      int64 // size at which a segment ends
	replayBytes  int64 // journal written between checkpoints
	replayCount  int   // replicas changed between checkpoints
	writeBehind  int64 // bytes between hints to start writing a plain file out
	noBackground bool
}

var defaultLimits = limits{
	packed: 1 << 20, extents: maxExtents, segment: 64 << 20,
	replayBytes: 32 << 20, replayCount: 8192, writeBehind: 4 << 20,
}

// A Store is safe for concurrent use.
type Store struct {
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
}

// Open opens or creates a store. Replicas that were being written become Interrupted.
func Open(cfg Config) (*Store, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.Reserve = cmp.Or(cfg.Reserve, DefaultReserve)
	cfg.limits = cmp.Or(cfg.limits, defaultLimits)
	s := &Store{
		cfg:       cfg,
		index:     &index{fs: cfg.FS, dir: cfg.FS.PathJoin(cfg.Dir, "index"), logger: cfg.Logger},
		space:     space{fs: cfg.FS, dir: cfg.Dir, reserve: cfg.Reserve},
		journal:   &journal{fs: cfg.FS, dir: cfg.FS.PathJoin(cfg.Dir, "journal"), limit: cfg.limits.segment},
		recent:    map[uint64]*descriptor{},
		touched:   map[uint32]bool{},
		writers:   map[uint64]*Writer{},
		compacted: map[uint32]int64{},
		wake:      make(chan struct{}, 1),
		stop:      make(chan struct{}),
	}
	if err := s.recover(); err != nil {
		return nil, errors.Join(fmt.Errorf("open the block store in %s: %w", cfg.Dir, err), s.journal.close(), s.index.close())
	}
	if !cfg.limits.noBackground {
		s.background.Go(s.maintainLoop)
		s.wakeMaintenance()
	}
	return s, nil
}

// Close interrupts the open writers and saves the index.
func (s *Store) Close() error {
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
		errs = append(errs, w.Close())
	}
	s.maintainMu.Lock()
	defer s.maintainMu.Unlock()
	if err := s.checkpoint(); !errors.Is(err, ErrFull) { // the journal has it all
		errs = append(errs, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(append(errs, s.journal.close(), s.index.close())...)
}

// Stat describes one replica, or returns ErrNotFound.
func (s *Store) Stat(id uint64) (Replica, error) {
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
func (s *Store) List(from uint64, limit int) ([]Replica, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := map[uint64]*descriptor{}
	maps.Copy(found, s.saving)
	maps.Copy(found, s.recent)
	indexed := 0
	err := s.index.scan(from, func(d *descriptor) bool {
		if found[d.ID] == nil && d.held() {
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
		if id >= from && d.held() {
			replicas = append(replicas, s.describe(d))
		}
	}
	slices.SortFunc(replicas, func(a, b Replica) int { return cmp.Compare(a.ID, b.ID) })
	return replicas[:min(limit, len(replicas))], nil
}

// describe hides a finalization that is not yet durable. The caller holds mu.
func (s *Store) describe(d *descriptor) Replica {
	replica := d.Replica
	if s.writers[d.ID] != nil {
		replica.State = Writing
	}
	return replica
}

// find returns the descriptor of a replica that the store holds.
func (s *Store) find(id uint64) (*descriptor, error) {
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
		return nil, fmt.Errorf("block %d: %w", id, ErrNotFound)
	}
	return d, nil
}

// current returns a block's descriptor, whose state is gone if it has none. The caller holds mu.
func (s *Store) current(id uint64) (*descriptor, error) {
	if d := cmp.Or(s.recent[id], s.saving[id]); d != nil {
		return d, nil
	}
	return s.index.get(id)
}

// commit journals next, with the bytes of its newest extent if it has a new
// one, and makes it current in place of old. The caller holds mu.
func (s *Store) commit(old, next *descriptor, sums, data []byte) error {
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
func (s *Store) force(old, next *descriptor) {
	if err := s.commit(old, next, nil, nil); err != nil {
		s.cfg.Logger.Warn("a change to a replica is kept in memory only", "block", next.ID, "error", err)
		s.install(old, next)
	}
}

func (s *Store) install(old, next *descriptor) {
	s.account(old, -1)
	s.account(next, +1)
	s.recent[next.ID] = next
	if s.checkpointDue() {
		s.wakeMaintenance()
	}
}

func (s *Store) notify(replica Replica) {
	if s.cfg.Notify != nil {
		s.cfg.Notify(replica)
	}
}

// markCorrupt records that a replica cannot be read back as it was written.
func (s *Store) markCorrupt(id uint64, cause error) {
	s.mu.Lock()
	d, err := s.current(id)
	if err != nil || !d.held() || d.Corrupt {
		s.mu.Unlock()
		return
	}
	next := d.clone()
	next.Corrupt = true
	s.force(d, next)
	replica := s.describe(next)
	s.mu.Unlock()
	s.cfg.Logger.Error("corrupt replica", "block", id, "error", cause)
	s.notify(replica)
}
