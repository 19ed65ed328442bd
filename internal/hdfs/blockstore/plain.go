package blockstore

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/durable"
)

// A plain replica is two files with no header: its bytes, and the checksums of its whole chunks.
const (
	dataSuffix = ".data"
	sumsSuffix = ".sums"
)

func (s *Store) blocksDir() string { return s.cfg.FS.PathJoin(s.cfg.Dir, "blocks") }

// plainDir spreads replicas over 256 folders, and keeps neighbours together.
func (s *Store) plainDir(d *descriptor) string {
	return s.cfg.FS.PathJoin(s.blocksDir(), fmt.Sprintf("%02x", byte(d.ID>>8)))
}

func (s *Store) plainPath(d *descriptor, suffix string) string {
	return s.cfg.FS.PathJoin(s.plainDir(d), fmt.Sprintf("%d-%x%s", d.ID, d.file, suffix))
}

// plainFiles is a plain replica that is open for writing.
type plainFiles struct {
	data, sums vfs.File
	named      bool // whether the directory entries are durable
	failed     bool // whether a sync has failed
}

func (s *Store) openPlain(d *descriptor) (*plainFiles, error) {
	if err := s.cfg.FS.MkdirAll(s.plainDir(d), 0o700); err != nil {
		return nil, err
	}
	data, err := s.cfg.FS.OpenReadWrite(s.plainPath(d, dataSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	sums, err := s.cfg.FS.OpenReadWrite(s.plainPath(d, sumsSuffix), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, errors.Join(err, data.Close())
	}
	return &plainFiles{data: data, sums: sums}, nil
}

// write stores data at offset, with the checksums of the chunks that it completes.
func (p *plainFiles) write(d *descriptor, offset int64, sums, data []byte) error {
	if _, err := p.data.WriteAt(data, offset); err != nil || len(sums) == 0 {
		return err
	}
	_, err := p.sums.WriteAt(sums, d.sumsBefore(offset))
	return err
}

func (s *Store) syncPlain(d *descriptor, p *plainFiles) error {
	err := errors.Join(p.data.SyncData(), p.sums.SyncData())
	if err == nil && !p.named {
		err = errors.Join(durable.SyncDir(s.cfg.FS, s.plainDir(d)), durable.SyncDir(s.cfg.FS, s.blocksDir()))
		p.named = err == nil
	}
	p.failed = p.failed || err != nil
	return err
}

func (p *plainFiles) close() error {
	if p == nil {
		return nil
	}
	return errors.Join(p.data.Close(), p.sums.Close())
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
