package blockstore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// The index's keys. Numbers in keys are 64 bits, big-endian; in values, varints.
const (
	summaryKey      = 'c' // version, journal position, replicas, bytes
	replicaPrefix   = 'r' // + block id: its descriptor
	segmentPrefix   = 's' // + segment: its live bytes
	unsettledPrefix = 'u' // + block id: nothing
)

func key(prefix byte, n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{prefix}, n) }

// A snapshot is the state of the store at a journal position: what has changed
// when it is saved, and all but the settled descriptors when it is loaded.
type snapshot struct {
	position    position
	totals      totals
	live        map[uint32]int64
	descriptors map[uint64]*descriptor
}

// An index holds the descriptors as of the last checkpoint. It has no log of
// its own, and is not created until there is something to save.
type index struct {
	fs     vfs.FS
	dir    string
	logger *slog.Logger

	// wedged, if set, is told that Pebble cannot go on, in place of a panic.
	wedged func(error)
	stuck  atomic.Bool

	position position // of the last checkpoint; guarded by volume.maintainMu

	mu       sync.RWMutex
	db       *pebble.DB
	highest  uint64 // no saved block has a higher id, so a new block needs no search
	closed   bool
	failures chan error // of Pebble's background work
}

func (x *index) open() (err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.db != nil {
		return nil
	}
	x.failures = make(chan error, 1)
	logger := &pebbleLogger{Logger: x.logger, index: x}
	defer func() {
		switch cause := recover().(type) {
		case nil:
			logger.opened.Store(true)
		case fatal:
			err = errors.New(string(cause))
		default:
			panic(cause)
		}
	}()
	db, err := pebble.Open(x.dir, &pebble.Options{
		FS: x.fs, DisableWAL: true, CacheSize: 8 << 20, MemTableSize: 1 << 20,
		FormatMajorVersion: pebble.FormatMinSupported,
		Logger:             logger,
		EventListener: &pebble.EventListener{
			BackgroundError: x.failed,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { x.logger.Error(x.damaged(info.Details).Error()) },
		},
	})
	x.db = db
	return err
}

func (x *index) failed(err error) {
	select {
	case x.failures <- err:
	default:
		time.Sleep(100 * time.Millisecond) // Pebble retries at once, for ever
	}
}

func (x *index) damaged(err error) error {
	return fmt.Errorf("read the block index (if the disk is sound, stop the node and remove %s to have it rebuilt): %w", x.dir, err)
}

// load opens the index, if there is one.
func (x *index) load() (snapshot, error) {
	loaded := snapshot{live: map[uint32]int64{}, descriptors: map[uint64]*descriptor{}}
	if _, err := x.fs.Stat(x.dir); errors.Is(err, fs.ErrNotExist) {
		return loaded, nil
	}
	if err := x.open(); err != nil {
		return loaded, x.damaged(err)
	}
	var unsettled []uint64
	version := uint64(formatVersion)
	err := errors.Join(
		x.each(summaryKey, 0, func(_ uint64, value []byte) (bool, error) {
			in := fields{rest: value}
			version, loaded.position = in.next(math.MaxUint64), position(in.next(math.MaxUint64))
			loaded.totals = totals{int64(in.next(math.MaxInt64)), int64(in.next(math.MaxInt64))}
			return false, nil
		}),
		x.each(segmentPrefix, 0, func(segment uint64, value []byte) (bool, error) {
			loaded.live[uint32(segment)], _ = binary.Varint(value)
			return true, nil
		}),
		x.each(unsettledPrefix, 0, func(id uint64, _ []byte) (bool, error) {
			unsettled = append(unsettled, id)
			return true, nil
		}))
	if version > formatVersion {
		return loaded, fmt.Errorf("the block index has format %d, and this Hyrax reads up to %d: run a newer Hyrax", version, formatVersion)
	}
	x.position = loaded.position
	if err == nil {
		err = x.findHighest()
	}
	for _, id := range unsettled {
		if err == nil {
			loaded.descriptors[id], err = x.get(id)
		}
	}
	return loaded, err
}

func (x *index) findHighest() error {
	iter, err := x.db.NewIter(&pebble.IterOptions{LowerBound: key(replicaPrefix, 0), UpperBound: key(replicaPrefix, draftBit)})
	if err == nil {
		if iter.Last() {
			x.highest = binary.BigEndian.Uint64(iter.Key()[1:])
		}
		err = iter.Close()
	}
	if err != nil {
		return x.damaged(err)
	}
	return nil
}

func (x *index) get(id uint64) (*descriptor, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.closed {
		return nil, ErrClosed
	}
	if x.db == nil || id > x.highest && id < draftBit {
		return absent(id), nil
	}
	value, closer, err := x.db.Get(key(replicaPrefix, id))
	if errors.Is(err, pebble.ErrNotFound) {
		return absent(id), nil
	} else if err != nil {
		return nil, x.damaged(err)
	}
	defer closer.Close()
	return decodeDescriptor(value)
}

// scan visits descriptors in order of id until visit returns false.
func (x *index) scan(from uint64, visit func(*descriptor) bool) error {
	return x.each(replicaPrefix, from, func(_ uint64, value []byte) (bool, error) {
		d, err := decodeDescriptor(value)
		return err == nil && visit(d), err
	})
}

func (x *index) each(prefix byte, from uint64, visit func(n uint64, value []byte) (bool, error)) error {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.closed {
		return ErrClosed
	}
	if x.db == nil {
		return nil
	}
	iter, err := x.db.NewIter(&pebble.IterOptions{LowerBound: key(prefix, from), UpperBound: []byte{prefix + 1}})
	if err != nil {
		return x.damaged(err)
	}
	for more := iter.First(); more; more = more && iter.Next() {
		more, err = visit(binary.BigEndian.Uint64(iter.Key()[1:]), iter.Value())
	}
	if err = errors.Join(err, iter.Close()); err != nil {
		return x.damaged(err)
	}
	return nil
}

// save applies the changes atomically and waits until they are durable.
func (x *index) save(changes snapshot) error {
	if err := x.open(); err != nil {
		return err
	}
	batch := x.db.NewBatch()
	defer batch.Close()
	put := func(key, value []byte, present bool) { // an unindexed batch cannot fail
		if present {
			_ = batch.Set(key, value, nil)
		} else {
			_ = batch.Delete(key, nil)
		}
	}
	var buf []byte
	var highest uint64
	for id, d := range changes.descriptors {
		highest = max(highest, id&^draftBit)
		buf = d.encode(buf[:0])
		put(key(replicaPrefix, id), buf, d.State != gone)
		if d.unsettled() {
			put(key(unsettledPrefix, id), nil, true)
		}
	}
	err := x.each(unsettledPrefix, 0, func(id uint64, _ []byte) (bool, error) {
		if d := changes.descriptors[id]; d != nil && !d.unsettled() {
			put(key(unsettledPrefix, id), nil, false)
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	for segment, live := range changes.live {
		put(key(segmentPrefix, uint64(segment)), binary.AppendVarint(nil, live), live != 0)
	}
	buf = buf[:0]
	for _, field := range []uint64{formatVersion, uint64(changes.position), uint64(changes.totals.replicas), uint64(changes.totals.bytes)} {
		buf = binary.AppendUvarint(buf, field)
	}
	put(key(summaryKey, 0), buf, true)
	x.mu.Lock()
	x.highest = max(x.highest, highest)
	x.mu.Unlock()
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	if err := x.flush(); err != nil {
		return err
	}
	x.position = changes.position
	return nil
}

func (x *index) flush() error {
	flushed, err := x.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case err := <-x.failures:
		return err
	}
}

func (x *index) close() error {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.closed = true
	if x.db == nil || x.stuck.Load() {
		return nil
	}
	return x.db.Close()
}

type pebbleLogger struct {
	*slog.Logger
	index  *index
	opened atomic.Bool
}

type fatal string

func (*pebbleLogger) Infof(string, ...any) {}

func (l *pebbleLogger) Errorf(format string, args ...any) {
	l.Error("block index: " + fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble no longer knows what its manifest holds.
func (l *pebbleLogger) Fatalf(format string, args ...any) {
	message := "block index: " + fmt.Sprintf(format, args...) + ": check the disk and its free space, and start the node again"
	if x := l.index; x.wedged != nil && l.opened.Load() {
		x.stuck.Store(true)
		x.wedged(errors.New(message))
		x.failed(errors.New(message))
		select {} // the node goes on without this disk
	}
	panic(fatal(message))
}
