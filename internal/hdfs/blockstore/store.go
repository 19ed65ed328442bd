// Package blockstore keeps a node's block replicas, on one disk or several.
//
// A replica starts in an append-only journal and moves to a plain file once it
// outgrows it. Every change appends the replica's whole new descriptor to the
// journal, so replay only has to keep the last one. An index in Pebble holds
// the descriptors up to a checkpoint. docs/block-store.md gives the format.
//
// Invariants:
//   - What Sync or Finalize has returned for survives a power cut. What Write
//     has returned for survives the death of the process.
//   - A replica's synced bytes are never overwritten, unless a durable cut has dropped them.
//   - A replica's stamp never goes back.
//   - A copy is seen whole or not at all.
//   - The index never refers to journal bytes that are not durable.
//   - A plain file exists only while a durable descriptor names it.
//   - A segment is removed only once the durable index has no use for it.
//
// Locks are taken in the order of a block's turn, maintainMu, Writer.mu, volume.mu, journal.syncMu.
package blockstore

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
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

// A Replica describes this node's copy of a block.
type Replica struct {
	ID      uint64
	Stamp   uint64 // generation stamp
	Length  int64
	State   State
	Corrupt bool
	Cuts    Cuts
}

// DefaultReserve is the free space that a Store leaves unless told otherwise.
const DefaultReserve = 256 << 20

// Config configures a Store.
type Config struct {
	FS vfs.FS
	// Dir is the node's own folder for blocks, which is created if missing. The caller keeps other processes out.
	Dir string
	// Disks, if any, take new replicas in place of Dir. With none, those of the last run are used.
	Disks []string
	// Owner is written in each of the Disks, and one with another owner is refused.
	Owner  Owner
	Logger *slog.Logger // nil discards
	// Reserve is the free space that block data may not take, so that a full
	// node can still write metadata and delete. Zero means DefaultReserve.
	Reserve int64
	// ScanPeriod is how often each replica is read against its checksums; zero is never.
	// ScanBandwidth, unless zero, limits that to so many bytes a second on each disk.
	ScanPeriod    time.Duration
	ScanBandwidth int64
	// Notify, if set, is told of each replica that has become durably
	// finalized, or has been found corrupt or sound again. It must not block.
	Notify func(Replica)

	limits     limits
	expendable bool // whether the node can go on without the volume
}

// A Store is safe for concurrent use.
type Store struct {
	cfg     Config
	volumes atomic.Pointer[[]*volume] // those that work
	turns   Turns

	mu       sync.Mutex // orders changes to volumes
	failed   int
	lost     chan struct{}
	stop     chan struct{}
	stopOnce sync.Once
	watchers sync.WaitGroup
}

// Open opens or creates a store. Replicas that were being written become Interrupted.
func Open(cfg Config) (*Store, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	s := &Store{cfg: cfg, lost: make(chan struct{}, 1), stop: make(chan struct{})}
	s.volumes.Store(new([]*volume))
	if err := s.openVolumes(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) working() []*volume { return *s.volumes.Load() }

// Close interrupts the open writers and saves the indexes.
func (s *Store) Close() error {
	s.stopOnce.Do(func() { close(s.stop) })
	s.watchers.Wait()
	var errs []error
	for _, v := range s.working() {
		errs = append(errs, v.Close())
	}
	return errors.Join(errs...)
}

// locate returns the volume that holds a block. A disk that has been away may
// bring a second replica, and then the better one counts.
func (s *Store) locate(id uint64) (holder *volume, best Replica, err error) {
	for _, v := range s.working() {
		switch replica, statErr := v.Stat(id); {
		case errors.Is(statErr, ErrNotFound):
		case statErr != nil:
			err = v.noted(diskError(statErr))
		case holder == nil || rank(replica, best) < 0:
			holder, best = v, replica
		}
	}
	if holder != nil {
		return holder, best, nil
	}
	return nil, best, cmp.Or(err, error(&notFoundError{id}))
}

// notFoundError costs no formatting, since every new block meets one.
type notFoundError struct{ id uint64 }

func (e *notFoundError) Error() string { return fmt.Sprintf("block %d: %v", e.id, ErrNotFound) }
func (e *notFoundError) Unwrap() error { return ErrNotFound }

// rank orders replicas by id, and those of one block from the best.
func rank(a, b Replica) int {
	damage := func(r Replica) int {
		if r.Corrupt {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Stamp, a.Stamp), damage(a)-damage(b), cmp.Compare(b.Length, a.Length))
}

// Stat describes one replica, or returns ErrNotFound.
func (s *Store) Stat(id uint64) (Replica, error) {
	_, replica, err := s.locate(id)
	return replica, err
}

// Open opens a replica in any state, or returns ErrNotFound. The caller must close the Reader.
func (s *Store) Open(id uint64) (*Reader, error) {
	if volumes := s.working(); len(volumes) == 1 {
		return volumes[0].Open(id)
	}
	v, _, err := s.locate(id)
	if err != nil {
		return nil, err
	}
	return v.Open(id)
}

// List returns the first limit replicas whose id is at least from, in order of
// id. Fewer than limit means that there are no more.
func (s *Store) List(from uint64, limit int) ([]Replica, error) {
	var all []Replica
	for _, v := range s.working() {
		replicas, err := v.List(from, limit)
		if err != nil {
			return nil, v.noted(diskError(err))
		}
		all = append(all, replicas...)
	}
	slices.SortFunc(all, rank)
	all = slices.CompactFunc(all, func(a, b Replica) bool { return a.ID == b.ID })
	return all[:min(limit, len(all))], nil
}

// Usage measures the disks that work. It does not depend on the number of replicas.
func (s *Store) Usage() (Usage, error) {
	s.mu.Lock()
	total, volumes := Usage{FailedDisks: s.failed}, s.working()
	s.mu.Unlock()
	var errs []error
	for _, v := range volumes {
		usage, err := v.Usage()
		errs = append(errs, err)
		total.Replicas += usage.Replicas
		total.Used += usage.Used
		if s.takesReplicas(v) {
			total.Capacity += usage.Capacity
			total.Free += usage.Free
		} else {
			total.Capacity += usage.Used
		}
	}
	return total, errors.Join(errs...)
}

// takesReplicas is false for the node's own folder once there are disks.
func (s *Store) takesReplicas(v *volume) bool { return v.cfg.expendable || len(s.cfg.Disks) == 0 }

// choose picks a volume for a new replica, with chances in proportion to free space.
func (s *Store) choose() (chosen *volume, err error) {
	var total int64
	for _, v := range s.working() {
		if !s.takesReplicas(v) {
			continue
		}
		free := v.space.free.Load()
		if total += free; chosen == nil || free > 0 && rand.Int64N(total) < free {
			chosen = v
		}
	}
	if chosen == nil {
		return nil, errors.New("every disk of this node has failed: replace them and restart it")
	}
	return chosen, nil
}

// Create starts a replica, or returns ErrExists. An empty one under an older
// stamp, which a failed set-up has left, gives way. The caller must close the Writer.
func (s *Store) Create(id, stamp uint64, scheme checksum.Scheme) (*Writer, error) {
	defer s.turns.Take(id)()
	v, old, err := s.locate(id)
	switch {
	case id&draftBit != 0:
		return nil, fmt.Errorf("%d is not the id of a block", id)
	case errors.Is(err, ErrNotFound):
		v, err = s.choose()
	case err != nil:
	case old.Length > 0 || old.Stamp >= stamp:
		err = fmt.Errorf("block %d: %w", id, ErrExists)
	default:
		err = v.Delete(id)
	}
	if err != nil {
		return nil, err
	}
	return v.Create(id, stamp, scheme)
}

// Delete removes replicas, and stops their writers. It passes over those that
// the store does not hold, and works on a full disk.
func (s *Store) Delete(ids ...uint64) error {
	return s.deleteIf(ids, func(int) bool { return true })
}

// DeleteIdle is Delete for the replicas that have no writer. It returns the others.
func (s *Store) DeleteIdle(ids ...uint64) (busy []uint64, err error) {
	err = s.deleteIf(ids, func(i int) bool {
		if slices.ContainsFunc(s.working(), func(v *volume) bool { return v.writerOf(ids[i]) != nil }) {
			busy = append(busy, ids[i])
			return false
		}
		return true
	})
	return busy, err
}

// Evict is Delete for those of the replicas that are still as described.
func (s *Store) Evict(replicas ...Replica) error {
	ids := make([]uint64, len(replicas))
	for i, replica := range replicas {
		ids[i] = replica.ID
	}
	return s.deleteIf(ids, func(i int) bool {
		now, err := s.Stat(ids[i])
		return err == nil && now == replicas[i]
	})
}

func (s *Store) deleteIf(ids []uint64, doomed func(i int) bool) error {
	var errs []error
	unlisted := map[*volume][]*descriptor{}
	for i, id := range ids {
		release := s.turns.Take(id)
		if doomed(i) {
			for _, v := range s.working() {
				d, err := v.unlist(id)
				if errs = append(errs, err); d != nil {
					unlisted[v] = append(unlisted[v], d)
				}
			}
		}
		release()
	}
	for v, replicas := range unlisted {
		errs = append(errs, v.purge(replicas))
	}
	return errors.Join(errs...)
}
