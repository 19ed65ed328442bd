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

func (s *volume) blocksDir() string { return s.cfg.FS.PathJoin(s.cfg.Dir, "blocks") }

// plainDir spreads replicas over 256 folders, and keeps neighbours together.
func (s *volume) plainDir(d *descriptor) string {
	return s.cfg.FS.PathJoin(s.blocksDir(), fmt.Sprintf("%02x", byte(d.ID>>8)))
}

func (s *volume) plainPath(d *descriptor, suffix string) string {
	return s.cfg.FS.PathJoin(s.plainDir(d), fmt.Sprintf("%d-%x%s", d.ID&^draftBit, d.file, suffix))
}

// plainFiles is a plain replica that is open for writing.
type plainFiles struct {
	data, sums vfs.File
	named      bool // whether the directory entries are durable
	failed     bool // whether a sync has failed
}

func (s *volume) openPlain(d *descriptor) (*plainFiles, error) {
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
	return &plainFiles{data: data, sums: sums, named: d.synced > 0}, nil
}

// writePiece bounds a write, since Linux caches it in one run of free memory. A virtual machine gives its long runs back to
// the host, and then pays a fault for each of their pages: with pieces of 512 KiB, writing took twice the CPU.
const writePiece = 64 << 10

// write stores data at offset, with the checksums of the chunks that it completes.
func (p *plainFiles) write(d *descriptor, offset int64, sums, data []byte) error {
	for at := offset; len(data) > 0; {
		n, err := p.data.WriteAt(data[:min(writePiece-at%writePiece, int64(len(data)))], at)
		if err != nil {
			return err
		}
		at, data = at+int64(n), data[n:]
	}
	if len(sums) == 0 {
		return nil
	}
	_, err := p.sums.WriteAt(sums, d.sumsBefore(offset))
	return err
}

// read returns the bytes from start to end as an extent holds them.
func (p *plainFiles) read(d *descriptor, start, end int64) (sums, data []byte, err error) {
	sums, data = make([]byte, d.sumsBefore(end)-d.sumsBefore(start)), make([]byte, end-start)
	if _, err = p.data.ReadAt(data, start); err == nil && len(sums) > 0 {
		_, err = p.sums.ReadAt(sums, d.sumsBefore(start))
	}
	return sums, data, err
}

// trim drops what the files hold past the replica's end. If the checksums
// stayed, old bytes could pass for new ones that a power cut has lost.
func (p *plainFiles) trim(d *descriptor) error {
	type truncater interface{ Truncate(int64) error }
	end := d.sumsBefore(d.Length)
	if data, ok := p.data.(truncater); ok {
		return errors.Join(data.Truncate(d.Length), p.sums.(truncater).Truncate(end))
	}
	info, err := p.sums.Stat()
	if err == nil && info.Size() > end {
		_, err = p.sums.WriteAt(make([]byte, info.Size()-end), end)
	}
	return err
}

func (s *volume) syncPlain(d *descriptor, p *plainFiles) error {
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
