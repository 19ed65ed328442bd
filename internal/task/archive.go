package task

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/hyrax-data/hyrax/internal/format/archive"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const lockPause = 20 * time.Millisecond

// Unpacked returns the directory that holds a side file's entries, or the file itself if format,
// its own name, is not that of an archive. The first of a job's tasks on a node unpacks it for all.
func (c *Context) Unpacked(name, format string) (string, error) {
	home := filepath.Join(filepath.Dir(c.Spec.WorkDir), "archives", name)
	if err := os.MkdirAll(home, 0o700); err != nil {
		return "", err
	}
	whole, partial := filepath.Join(home, "whole"), filepath.Join(home, "partial")
	lock := flock.New(filepath.Join(home, "lock"))
	defer lock.Close()
	for {
		if _, err := os.Stat(whole); err == nil {
			return whole, nil
		}
		if lock.Locked() {
			break
		}
		if locked, err := lock.TryLock(); err != nil || c.Err() != nil {
			return "", errors.Join(err, c.Err())
		} else if c.Alive(); !locked {
			wait.Sleep(c, lockPause)
		}
	}
	isArchive, err := c.unpack(c.Spec.SideFiles[name], format, partial)
	if err != nil || !isArchive {
		return c.Spec.SideFiles[name], err
	}
	return whole, os.Rename(partial, whole)
}

func (c *Context) unpack(path, format, dir string) (isArchive bool, err error) {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil { // a killed task may have left some
		return false, err
	}
	into, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer into.Close()
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	return archive.Unpack(format, file, info.Size(), into, func(string) bool {
		c.Alive()
		return true
	})
}
