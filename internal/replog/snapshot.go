package replog

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// A snapshot has a stream of its own: Raft's message, then frames of
// {key-length value-length key value} in key order, then an empty frame. The
// receiver answers with one byte once it has installed or declined it.
const (
	chunkSize = 64 << 10
	tableSize = 64 << 20
)

// sendSnapshot streams the state as it is now, which may be newer than m says.
func (l *loop) sendSnapshot(m *raftpb.Message) {
	g, to := l.g, m.GetTo()
	m.Snapshot, _ = l.tail.Snapshot() // never fails
	it, err := l.applier.db.NewIter(nil)
	if err != nil {
		g.fail(err)
		return
	}
	started := g.spawn(func() {
		err := g.withConn(g.ctx, to, g.snapshotService(), func(conn net.Conn) error { return writeSnapshot(conn, m, it) })
		if err := it.Close(); err != nil {
			g.fail(err)
		}
		status := raft.SnapshotFinish
		if err != nil {
			status = raft.SnapshotFailure
			g.cfg.Logger.Debug("cannot send a snapshot", "node", mesh.ID(to), "error", err)
		}
		_ = g.inLoop(g.ctx, func(l *loop) { l.raft.ReportSnapshot(to, status) }) // fails only once stopped
	})
	if !started {
		_ = it.Close()
	}
}

func writeSnapshot(conn net.Conn, m *raftpb.Message, it *pebble.Iterator) error {
	buf, err := appendMessage(nil, m)
	if err != nil {
		return err
	}
	if err := writeAll(conn, buf); err != nil {
		return err
	}
	if err := writePairs(it, func(frame []byte) error { return writeAll(conn, frame) }); err != nil {
		return err
	}
	if err := conn.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, buf[:1])
	return err
}

// writePairs writes every key with its value, and then the empty frame.
func writePairs(it *pebble.Iterator, write func(frame []byte) error) error {
	var buf []byte
	for more := it.First(); more; {
		for buf = append(buf[:0], 0, 0, 0, 0); more && len(buf) < chunkSize; more = it.Next() {
			value, err := it.ValueAndErr()
			if err != nil {
				return err
			}
			buf = appendPair(buf, it.Key(), value)
		}
		binary.BigEndian.PutUint32(buf, uint32(len(buf)-4))
		if err := write(buf); err != nil {
			return err
		}
	}
	if err := it.Error(); err != nil {
		return err
	}
	return write(make([]byte, 4))
}

func appendPair(buf, key, value []byte) []byte {
	return append(append(encodeNumbers(buf, uint64(len(key)), uint64(len(value))), key...), value...)
}

func (g *Group) receiveSnapshot(conn net.Conn) error {
	m, err := g.readMessage(patientReader{conn}, nil)
	if err != nil {
		return err
	}
	files := g.newSnapshotFiles()
	defer files.remove()
	if err := files.receive(patientReader{conn}, m.GetSnapshot().GetMetadata().GetIndex()); err != nil {
		g.cfg.Logger.Warn("cannot receive a snapshot", "error", err)
		return err
	}
	if err := send(g.ctx, g, g.inbox, inbound{message: m, snapshot: files}); err != nil {
		return err
	}
	g.nudge()
	if err := g.await(g.ctx, files.handled); err != nil {
		files.dir = "" // the loop may be reading them; the next start clears up
		return err
	}
	return writeAll(conn, []byte{1})
}

// patientReader fails when its connection has been silent for too long.
type patientReader struct{ conn net.Conn }

func (r patientReader) Read(b []byte) (int, error) {
	if err := r.conn.SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
		return 0, err
	}
	return r.conn.Read(b)
}

// snapshotFiles is a snapshot as Pebble tables. Each table also deletes the
// older keys in its span, and the spans cover all keys, so one atomic ingestion
// replaces the state while readers keep their views.
type snapshotFiles struct {
	store   *store
	fs      vfs.FS
	dir     string
	paths   []string
	handled chan struct{}

	table *sstable.Writer
	from  []byte // where the open table's span starts
	size  int
}

func (g *Group) newSnapshotFiles() *snapshotFiles {
	dir := g.cfg.FS.PathJoin(g.cfg.Dir, incomingDir, rand.Text())
	return &snapshotFiles{store: g.store, fs: g.cfg.FS, dir: dir, handled: make(chan struct{}), from: []byte{0}}
}

func (s *snapshotFiles) receive(r io.Reader, index uint64) (err error) {
	if err := s.fs.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	for buf := []byte(nil); ; {
		if buf, err = readFrame(r, buf); err != nil {
			return err
		}
		if len(buf) == 0 {
			return s.endTable([]byte{0xff})
		}
		err := eachPair(buf, func(key, value []byte) error {
			if bytes.Equal(key, installedKey) {
				value = encodeNumbers(nil, index)
			}
			return s.add(key, value)
		})
		if err != nil {
			return err
		}
	}
}

func eachPair(chunk []byte, visit func(key, value []byte) error) error {
	for len(chunk) > 0 {
		var keyLength, valueLength uint64
		rest, err := decodeNumbers(chunk, &keyLength, &valueLength)
		if err != nil || keyLength > uint64(len(rest)) || valueLength > uint64(len(rest))-keyLength {
			return errMalformed
		}
		if err := visit(rest[:keyLength], rest[keyLength:][:valueLength]); err != nil {
			return err
		}
		chunk = rest[keyLength+valueLength:]
	}
	return nil
}

func (s *snapshotFiles) add(key, value []byte) error {
	if s.size >= tableSize {
		if err := s.endTable(key); err != nil {
			return err
		}
	}
	if s.table == nil {
		path := s.fs.PathJoin(s.dir, rand.Text())
		f, err := s.fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		options := s.store.options.MakeWriterOptions(0, s.store.db.TableFormat())
		s.table, s.paths = sstable.NewWriter(objstorageprovider.NewFileWritable(f), options), append(s.paths, path)
	}
	s.size += len(key) + len(value)
	return s.table.Set(key, value)
}

func (s *snapshotFiles) endTable(before []byte) error {
	if s.table == nil {
		return errors.New("the snapshot is empty")
	}
	before = bytes.Clone(before)
	err := errors.Join(s.table.DeleteRange(s.from, before), s.table.Close())
	s.table, s.from, s.size = nil, before, 0
	return err
}

func (s *snapshotFiles) remove() {
	if s.table != nil {
		_ = s.table.Close()
	}
	if s.dir != "" {
		_ = s.fs.RemoveAll(s.dir) // the next start tries again
	}
}

// installSnapshot replaces the state, and then the log. The term is stored first
// and the commit index last, so that a crash between the steps leaves either
// the old state with its log, or a state that recover knows to be newer.
func (l *loop) installSnapshot() error {
	a := &l.applier
	if _, err := l.log.Append(l.state, nil); err != nil {
		return err
	}
	ingest := func() error { return a.db.Ingest(context.Background(), l.arriving.paths) }
	if err := a.reveal(func() error { return a.cache.replace(ingest) }, true); err != nil {
		return err
	}
	if err := a.load(); err != nil {
		return err
	}
	l.state.Commit = a.index
	if err := l.log.Reset(l.state, a.index); err != nil {
		return err
	}
	l.tail.restore(nil, a.index, a.term)
	return l.settleFromSnapshot()
}
