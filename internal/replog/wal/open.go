package wal

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3/raftpb"
)

// Contents is what a log held when it was opened.
type Contents struct {
	State   State
	Entries []*raftpb.Entry // consecutive, ending at Last
	Last    uint64          // the highest index, even if that entry is truncated
}

// Open reads the log in the directory path, which must exist. It drops a torn
// last frame, and refuses any other damage with ErrCorrupt, changing nothing.
func Open(fs vfs.FS, path string) (*Log, Contents, error) {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return nil, Contents{}, err
	}
	l := &Log{fs: fs, path: path, dir: dir}
	var contents Contents
	if err := l.load(&contents); err != nil {
		return nil, Contents{}, errors.Join(err, l.Close())
	}
	return l, contents, nil
}

func (l *Log) load(contents *Contents) error {
	names, err := l.fs.List(l.path)
	if err != nil {
		return err
	}
	slices.Sort(names)
	var leftovers []string
	for _, base := range names {
		name := l.fs.PathJoin(l.path, base)
		switch {
		case strings.HasSuffix(base, segmentSuffix):
			if err := l.loadSegment(name, contents); err != nil {
				return fmt.Errorf("read %s: %w", name, err)
			}
		case base == newName || strings.HasSuffix(base, spareSuffix):
			leftovers = append(leftovers, name)
		}
	}
	for _, name := range leftovers {
		if err := l.fs.Remove(name); err != nil {
			return err
		}
	}
	if l.last = contents.Last; len(l.segments) == 0 {
		return nil
	}
	if err := l.openLast(l.name(l.current().number, segmentSuffix)); err != nil {
		return err
	}
	// A killed process can leave a frame or a name that is readable but not durable.
	return errors.Join(l.file.SyncData(), l.dir.Sync())
}

func (l *Log) loadSegment(name string, contents *Contents) error {
	data, err := readFile(l.fs, name)
	if err != nil {
		return err
	}
	h, err := decodeHeader(data)
	if err != nil {
		return err
	}
	if name != l.name(h.number, segmentSuffix) {
		return fmt.Errorf("%w: the file holds segment %x", ErrCorrupt, h.number)
	}
	if len(l.segments) > 0 && (h.number != l.current().number+1 || h.previousEnd != l.end) {
		return fmt.Errorf("%w: the segment before this one is missing or damaged", ErrCorrupt)
	}
	s := segment{header: h, size: int64(len(data))}
	rest := data[headerSize:]
	for body, ok := frameBody(rest, h.salt); ok; body, ok = frameBody(rest, h.salt) {
		if err := contents.replay(body); err != nil {
			return err
		}
		s.highest = max(s.highest, contents.Last)
		rest = rest[frameStart+len(body):]
	}
	l.segments, l.end = append(l.segments, s), int64(len(data)-len(rest))
	if holdsFrame(rest, h.salt) {
		return fmt.Errorf("%w: damage at byte %d, before later writes", ErrCorrupt, l.end)
	}
	return nil
}

func (c *Contents) replay(body []byte) error {
	f, err := decodeFrame(body)
	switch {
	case err != nil:
		return err
	case f.reset || c.Last == 0:
		c.Entries = nil
	case f.first > c.Last+1:
		return fmt.Errorf("%w: entry %d follows entry %d", ErrCorrupt, f.first, c.Last)
	default:
		replaced := min(c.Last+1-f.first, uint64(len(c.Entries)))
		c.Entries = c.Entries[:uint64(len(c.Entries))-replaced]
	}
	c.State, c.Entries = f.state, append(c.Entries, f.entries...)
	c.Last = f.first + uint64(len(f.entries)) - 1
	return nil
}

func readFile(fs vfs.FS, name string) ([]byte, error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}
