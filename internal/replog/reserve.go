package replog

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/replog/wal"
)

const (
	// MinFreeSpace is the free space, in bytes, below which a group takes only
	// commands that free space. Other users of its disk should stop above it.
	MinFreeSpace = 64 << 20
	ballastSize  = 8 << 20
)

// reserve keeps room on the disk for deleting. It refuses new work while space
// is low; and against other programs that fill the disk to the last byte, it
// holds a ballast file, which it then gives up.
type reserve struct {
	fs      vfs.FS
	dir     string
	free    uint64
	low     bool
	ballast bool
	fresh   bool // checked since the last tick
}

// check looks at the disk, at most once a tick while it has room.
func (r *reserve) check() {
	if r.fresh && !r.low {
		return
	}
	r.fresh = true
	usage, err := r.fs.GetDiskUsage(r.dir)
	if err != nil {
		return // not every file system can tell; writes will
	}
	r.free, r.low = usage.AvailBytes, usage.AvailBytes < MinFreeSpace
	path := r.fs.PathJoin(r.dir, reserveFile)
	switch {
	case r.free < 2*ballastSize:
		_ = r.fs.Remove(path) // it may be gone already
		r.ballast = false
	case r.free > 4*ballastSize && !r.ballast:
		if f, err := r.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified); err == nil {
			_ = errors.Join(f.Preallocate(0, ballastSize), f.Close()) // a disk that cannot goes without
			r.ballast = true
		}
	}
}

func (r *reserve) tick() { r.fresh = false }

// admit says whether there is room for a command that takes space.
func (r *reserve) admit() error {
	if r.check(); !r.low {
		return nil
	}
	return fmt.Errorf("%w: %s has %d MiB free and needs %d; delete files or free space on that disk",
		ErrDiskFull, r.dir, r.free>>20, MinFreeSpace>>20)
}

// withRemedy adds what the operator can do about a corrupt log.
func withRemedy(err error) error {
	if !errors.Is(err, wal.ErrCorrupt) {
		return err
	}
	return fmt.Errorf("%w; if other nodes are healthy, empty the data directory and join them again, or else use `hyrax admin restore`", err)
}
