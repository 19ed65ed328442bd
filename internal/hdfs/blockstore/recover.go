package blockstore

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// recover loads the index, replays the journal since its checkpoint, and
// finishes what the last run left half done. Nothing else runs yet.
func (s *volume) recover() error {
	if err := s.makeDirs(); err != nil {
		return diskError(err)
	}
	if _, free, err := s.space.measure(); err != nil {
		return err
	} else if free < openRoom {
		return fmt.Errorf("the disk has %d KiB free: free %d MiB on it, so that the node can start and delete files", free>>10, 2*indexRoom>>20)
	}
	loaded, err := s.index.load()
	if err != nil {
		return err
	}
	s.totals, s.live = loaded.totals, loaded.live
	segments, err := s.journal.list()
	if err != nil {
		return diskError(err)
	}
	s.journal.use(nil, loaded.position)
	s.journal.next = loaded.position.segment() + 1
	unsettled, damaged := loaded.descriptors, map[uint64]bool{}
	for i, segment := range segments {
		if segment >= loaded.position.segment() {
			from := max(loaded.position, at(segment, segmentHeaderSize))
			if err := s.replay(from, i == len(segments)-1, unsettled, damaged); err != nil {
				return err
			}
		}
	}
	for id, d := range unsettled {
		switch {
		case d.State == deleting:
			err = s.removeFiles([]*descriptor{d})
		case d.draft():
			err = s.dropDraft(d)
		default:
			err = s.interrupt(id, true)
		}
		if err != nil {
			s.cfg.Logger.Warn("cannot recover a replica", "block", id, "error", err)
		}
	}
	return nil
}

func (s *volume) makeDirs() error {
	fs := s.cfg.FS
	if err := errors.Join(fs.MkdirAll(s.blocksDir(), 0o700), fs.MkdirAll(s.journal.dir, 0o700)); err != nil {
		return err
	}
	// The last run may have died before it synced an entry that this one relies on.
	return errors.Join(durable.SyncDir(fs, s.journal.dir), durable.SyncDir(fs, s.cfg.Dir), durable.SyncDir(fs, fs.PathDir(s.cfg.Dir)))
}

// replay applies one segment. The last stays open for writing, unless it is torn.
func (s *volume) replay(from position, last bool, unsettled map[uint64]*descriptor, damaged map[uint64]bool) error {
	j, segment := s.journal, from.segment()
	file, err := j.fs.OpenReadWrite(j.path(segment), vfs.WriteCategoryUnspecified)
	if err != nil {
		return diskError(err)
	}
	defer func() {
		if j.file != file {
			_ = file.Close() // nothing was written
		}
	}()
	r, err := newSegmentReader(file, segment, j.sizes[segment])
	if err != nil {
		return err
	}
	// After kill -9 the records may be in the page cache only.
	if err := file.SyncData(); err != nil {
		return diskError(err)
	}
	end, err := r.replay(from.offset(), func(rec record) error {
		s.backlog += rec.end - rec.start
		return s.redo(rec, unsettled, damaged)
	}, func(offset int64) {
		s.cfg.Logger.Error("the journal is damaged, so a replica may be lost: check the disk", "file", j.path(segment), "offset", offset)
	})
	if err != nil {
		return err
	}
	j.next = segment + 1
	unused, err := r.skipZeros(end)
	if err != nil {
		return diskError(err)
	}
	if last && unused == r.size && r.version == formatVersion {
		j.salt = r.salt
		j.use(file, at(segment, end))
		return nil
	}
	j.use(nil, at(segment, end))
	if !last && s.checkpointDue() { // bounds memory while a lost index is rebuilt
		if err := s.checkpoint(); !errors.Is(err, ErrFull) {
			return err
		}
	}
	return nil
}

func (s *volume) redo(rec record, unsettled map[uint64]*descriptor, damaged map[uint64]bool) error {
	d := rec.descriptor
	if d == nil {
		return nil
	}
	old, err := s.current(d.ID)
	if err != nil {
		return err
	}
	// Later descriptors of the same replica rest on a damaged payload too.
	if !d.held() {
		delete(damaged, d.ID)
	} else if !rec.intact || damaged[d.ID] {
		d.Corrupt, damaged[d.ID] = true, true
	}
	s.install(old, d)
	if delete(unsettled, d.ID); d.unsettled() {
		unsettled[d.ID] = d
	}
	return nil
}

// interrupt ends the writing of a replica, and keeps as much as is provably whole.
// After a failed sync the page cache proves nothing, so the tail cannot be kept.
func (s *volume) interrupt(id uint64, keepTail bool) error {
	d, err := s.find(id)
	if err != nil {
		return err
	}
	next := d.clone()
	next.State = Interrupted
	next.Length, next.tail = d.safe(), d.safeTail
	if keepTail && d.Length > d.safe() {
		next.Length, next.tail, err = s.salvage(d)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, lookupErr := s.current(id)
	if lookupErr != nil {
		return lookupErr
	}
	next.Corrupt = old.Corrupt
	s.force(old, next)
	return diskError(err)
}

// salvage finds how much of a plain file's unsynced tail matches its
// checksums, and syncs that. On an error, none of the tail counts.
func (s *volume) salvage(d *descriptor) (length int64, tail uint32, err error) {
	files, err := s.openPlain(d)
	if err != nil {
		return d.safe(), d.safeTail, err
	}
	err = errors.Join(s.syncPlain(d, files), files.close())
	if err == nil {
		length, err = s.verifiedLength(d)
	}
	switch {
	case err != nil || length <= d.safe():
		return d.safe(), d.safeTail, err
	case length == d.Length:
		return length, d.tail, nil
	}
	return length, 0, nil
}

// verifiedLength returns where the first bad chunk after the safe bytes starts.
func (s *volume) verifiedLength(d *descriptor) (int64, error) {
	r, err := s.newReader(d)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	buf := make([]byte, d.scheme.Ceil(min(windowSize, d.Length)))
	var sums []byte
	for start := d.scheme.Floor(d.safe()); start < d.Length; start += int64(len(buf)) {
		data := buf[:min(int64(len(buf)), d.Length-start)]
		clear(data) // what a short file lacks must not be left from the last round
		var sumsErr error
		sums, sumsErr = r.readSums(sums[:0], start, start+int64(len(data)))
		dataErr := r.data.readAt(data, start)
		if mismatch, ok := errors.AsType[*checksum.MismatchError](d.scheme.Verify(start, data, sums)); ok {
			return mismatch.Offset, nil
		}
		if sumsErr != nil || dataErr != nil {
			return start, nil
		}
	}
	return d.Length, nil
}
