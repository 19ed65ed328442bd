// Package wal keeps a Raft log on disk.
//
// Invariants:
//   - Each write is one frame, synced before the next begins. A crash can
//     therefore tear only the last frame, and an intact frame after a broken
//     one means corruption, which Open refuses.
//   - A file gets a segment's name only once its header is durable.
//   - Segments are written in full before use and then recycled, because a sync
//     that changes no file size or extent costs half as much.
//
// A Log is not safe for concurrent use, and must be closed after any error.
package wal

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/durable"
)

// Segments start small, so that a first start is quick and an idle node takes
// little disk, and double up to the full size.
const (
	firstSegmentSize = 64 << 10
	fullSegmentSize  = 4 << 20
	maxSpares        = 3
	maxKeptBuffer    = 256 << 10

	segmentSuffix = ".log"
	spareSuffix   = ".spare"
	newName       = "new.tmp"
)

// State is what must survive beside the entries.
type State struct {
	Term, Vote, Commit uint64
	// Boot counts the times that the log's owner has started.
	Boot uint64
}

type segment struct {
	header
	size    int64
	highest uint64 // no entry in the segment has a higher index
}

// Log appends to the newest segment of a directory.
type Log struct {
	fs       vfs.FS
	path     string
	dir      vfs.File
	segments []segment
	spares   []string
	file     vfs.File // the last segment
	end      int64    // where its frames end
	last     uint64   // the index of the last entry
	buf      []byte
}

// Append durably stores state and entries, which replace any stored entries at
// or after their first index. It returns the number of bytes written.
func (l *Log) Append(state State, entries []*raftpb.Entry) (int, error) {
	f := frame{state: state, first: l.last + 1, entries: entries}
	if len(entries) > 0 {
		f.first = entries[0].GetIndex()
	}
	return l.write(f)
}

// Reset durably drops every entry. The log goes on after index.
func (l *Log) Reset(state State, index uint64) error {
	_, err := l.write(frame{state: state, reset: true, first: index + 1})
	return err
}

func (l *Log) write(f frame) (int, error) {
	b := f.encode(l.buf)
	if cap(b) <= maxKeptBuffer {
		l.buf = b
	}
	// A frame larger than a whole segment makes its file grow.
	if l.file == nil || l.end > headerSize && l.end+int64(len(b)) > l.current().size {
		if err := l.startSegment(); err != nil {
			return 0, fmt.Errorf("start a log segment in %s: %w", l.path, err)
		}
	}
	current := l.current()
	copy(b, current.salt[:])
	if err := writeDurably(l.file, b, l.end); err != nil {
		return 0, fmt.Errorf("write %s: %w", l.name(current.number, segmentSuffix), err)
	}
	l.end += int64(len(b))
	l.last = f.first + uint64(len(f.entries)) - 1
	current.highest = max(current.highest, l.last)
	return len(b), nil
}

func writeDurably(f vfs.File, b []byte, offset int64) error {
	if _, err := f.WriteAt(b, offset); err != nil {
		return err
	}
	return f.SyncData()
}

func (l *Log) current() *segment { return &l.segments[len(l.segments)-1] }

func (l *Log) name(number uint64, suffix string) string {
	return l.fs.PathJoin(l.path, fmt.Sprintf("%016x%s", number, suffix))
}

func (l *Log) startSegment() error {
	next := segment{number: 1, size: firstSegmentSize}
	if len(l.segments) > 0 {
		next.number, next.previousEnd = l.current().number+1, l.end
		next.size = min(2*l.current().size, fullSegmentSize)
	}
	_, _ = rand.Read(next.salt[:]) // never fails
	blank, err := l.blankFile(&next)
	if err != nil {
		return err
	}
	name := l.name(next.number, segmentSuffix)
	if err := l.rename(blank, name); err != nil {
		return err
	}
	if err := l.openLast(name); err != nil {
		return err
	}
	l.segments, l.end = append(l.segments, next), headerSize
	return nil
}

// blankFile returns the name of a durable file that holds only s's header.
func (l *Log) blankFile(s *segment) (string, error) {
	name, blank := l.fs.PathJoin(l.path, newName), s.size
	if n := len(l.spares); n > 0 {
		name, l.spares, s.size, blank = l.spares[n-1], l.spares[:n-1], fullSegmentSize, 0
	}
	f, err := l.fs.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return "", err
	}
	if err = durable.WriteZeros(f, 0, blank); err == nil {
		err = writeDurably(f, s.encode(), 0)
	}
	return name, errors.Join(err, f.Close())
}

func (l *Log) openLast(name string) error {
	f, err := l.fs.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	previous := l.file
	if l.file = f; previous != nil {
		return previous.Close()
	}
	return nil
}

func (l *Log) rename(from, to string) error {
	if err := l.fs.Rename(from, to); err != nil {
		return err
	}
	return l.dir.Sync()
}

// Truncate lets go of the oldest segments that hold no entry after index.
func (l *Log) Truncate(index uint64) error {
	// The newest frame must stay, and a crash can leave the last segment empty.
	keep := 1
	if l.end == headerSize {
		keep = 2
	}
	for len(l.segments) > keep && l.segments[0].highest <= index {
		if err := l.retire(l.segments[0]); err != nil {
			return fmt.Errorf("truncate the log in %s: %w", l.path, err)
		}
		l.segments = l.segments[1:]
	}
	return nil
}

// retire syncs the directory each time, so that no crash leaves a gap.
func (l *Log) retire(s segment) error {
	name := l.name(s.number, segmentSuffix)
	if s.size == fullSegmentSize && len(l.spares) < maxSpares {
		spare := l.name(s.number, spareSuffix)
		l.spares = append(l.spares, spare)
		return l.rename(name, spare)
	}
	if err := l.fs.Remove(name); err != nil {
		return err
	}
	return l.dir.Sync()
}

// Close releases the log's files.
func (l *Log) Close() error {
	err := l.dir.Close()
	if l.file != nil {
		err = errors.Join(err, l.file.Close())
	}
	return err
}
