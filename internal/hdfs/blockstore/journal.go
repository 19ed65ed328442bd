package blockstore

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/durable"
)

const (
	segmentSuffix = ".journal"
	// While syncs cover less than smallSync bytes, the file's growth is half of their cost. It then grows ahead of the records.
	smallSync = 64 << 10
)

// A journal appends records to numbered segment files and syncs them in
// groups. volume.mu guards all of it but sync, read and remove, which anyone may call.
type journal struct {
	fs    vfs.FS
	dir   string
	limit int64
	ahead int64 // see smallSync

	sizes map[uint32]int64 // of the segments on disk
	next  uint32           // number of the next segment
	salt  uint32           // of the open segment

	end     atomic.Uint64 // position after the last record
	durable atomic.Uint64 // position up to which the journal is synced
	small   atomic.Bool   // whether the last sync was
	failure atomic.Pointer[error]

	reading openSegments

	syncMu sync.Mutex
	file   vfs.File // the open segment, or nil; set under both locks
}

func (j *journal) path(segment uint32) string {
	return j.fs.PathJoin(j.dir, fmt.Sprintf("%010d%s", segment, segmentSuffix))
}

// list finds the segments on disk and returns their numbers in order.
func (j *journal) list() ([]uint32, error) {
	names, err := j.fs.List(j.dir)
	if err != nil {
		return nil, err
	}
	j.sizes = map[uint32]int64{}
	var segments []uint32
	for _, name := range names {
		number, err := strconv.ParseUint(strings.TrimSuffix(name, segmentSuffix), 10, 32)
		if err != nil || !strings.HasSuffix(name, segmentSuffix) {
			continue
		}
		info, err := j.fs.Stat(j.path(uint32(number)))
		if err != nil {
			return nil, err
		}
		j.sizes[uint32(number)] = info.Size()
		segments = append(segments, uint32(number))
	}
	slices.Sort(segments)
	return segments, nil
}

func (j *journal) position() position { return position(j.end.Load()) }

// append writes a record and returns its size. It fills in the descriptor's
// home and, if there is data, adds the extent that holds it.
func (j *journal) append(d *descriptor, sums, data []byte) (int64, error) {
	if failure := j.failure.Load(); failure != nil {
		return 0, *failure
	}
	if j.file == nil || j.position().offset() >= j.limit {
		if err := j.roll(); err != nil {
			return 0, err
		}
	}
	placed := d.clone()
	placed.home = j.position()
	if len(data) > 0 {
		placed.extents = append(placed.extents, extent{placed.home + recordHeaderSize, int64(len(data))})
	}
	size, err := j.write(placed, sums, data)
	if err == nil {
		*d = *placed
	}
	return size, err
}

// write appends a record. One that fails is overwritten by the next.
func (j *journal) write(d *descriptor, sums, data []byte) (int64, error) {
	start := j.position()
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = encodeRecord((*buf)[:0], j.salt, start, position(j.durable.Load()), d, sums, data)
	if _, err := j.file.WriteAt(*buf, start.offset()); err != nil {
		return 0, err
	}
	size := int64(len(*buf))
	j.grow(start.segment(), start.offset()+size)
	j.end.Add(uint64(size))
	return size, nil
}

// grow notes where the open segment's records end.
func (j *journal) grow(segment uint32, end int64) {
	if end <= j.sizes[segment] {
		return
	}
	j.sizes[segment] = end
	// A short write leaves zeros that are not counted, and that later records overwrite.
	if ahead := min(end+j.ahead, j.limit); j.small.Load() && ahead > end && durable.WriteZeros(j.file, end, ahead) == nil {
		j.sizes[segment] = ahead
	}
}

// buffers holds scratch space, which the collector takes back from an idle store.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// sync makes the journal durable up to a position. Callers that arrive during
// one sync share the next.
func (j *journal) sync(upTo position) error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if position(j.durable.Load()) >= upTo {
		return nil
	}
	if failure := j.failure.Load(); failure != nil {
		return *failure
	}
	end := j.end.Load()
	if err := j.file.SyncData(); err != nil {
		// The kernel may have dropped the pages, and a second sync would not say so.
		err = fmt.Errorf("the journal takes no writes until the node restarts, because a sync failed: %w", err)
		j.failure.Store(&err)
		return err
	}
	j.small.Store(end-j.durable.Swap(end) < smallSync)
	return nil
}

// release syncs and closes the open segment. The empty record that it leaves
// shows replay that damage before it is not a torn tail.
func (j *journal) release() error {
	if j.file == nil {
		return nil
	}
	if err := j.sync(j.position()); err != nil {
		return err
	}
	_, _ = j.write(nil, nil, nil) // only evidence, which a full disk can do without
	if err := j.sync(j.position()); err != nil {
		return err
	}
	return j.use(nil, j.position()).Close()
}

// use switches to a segment that is durable up to end, and returns the last one.
func (j *journal) use(file vfs.File, end position) vfs.File {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.file, file = file, j.file
	j.end.Store(uint64(end))
	j.durable.Store(uint64(end))
	return file
}

func (j *journal) roll() error {
	if err := j.release(); err != nil {
		return err
	}
	var random [4]byte
	_, _ = rand.Read(random[:]) // never fails
	salt := binary.LittleEndian.Uint32(random[:]) | 1
	file, err := j.fs.Create(j.path(j.next), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(encodeSegmentHeader(formatVersion, j.next, salt), 0); err == nil {
		err = errors.Join(file.SyncData(), durable.SyncDir(j.fs, j.dir))
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	j.use(file, at(j.next, segmentHeaderSize))
	j.salt, j.sizes[j.next] = salt, segmentHeaderSize
	j.next++
	return nil
}

func (j *journal) close() error {
	j.reading.close()
	var err error
	if j.failure.Load() == nil && j.file != nil && j.position() > position(j.durable.Load()) {
		err = j.release()
	}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.failure.Store(&ErrClosed)
	if j.file != nil {
		err = errors.Join(err, j.file.Close())
		j.file = nil
	}
	return err
}
