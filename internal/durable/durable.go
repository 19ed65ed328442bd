// Package durable changes directories and small files so that the change survives a power cut.
package durable

import (
	"errors"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// DraftSuffix ends the name of the file that WriteFile may leave behind in a crash.
const DraftSuffix = ".new"

// SyncDir makes a directory's entries durable.
func SyncDir(disk vfs.FS, path string) error {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// MkdirAll makes a directory with the given mode, and any missing parents with the usual one.
func MkdirAll(disk vfs.FS, dir string, mode fs.FileMode) error {
	parent := disk.PathDir(dir)
	if _, err := disk.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := MkdirAll(disk, parent, 0o755); err != nil {
			return err
		}
	}
	if err := disk.MkdirAll(dir, mode); err != nil {
		return err
	}
	// Sync even if dir was there: a killed process may have made it and not got this far.
	if err := SyncDir(disk, parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil // a parent that we cannot read is not one that we made
}

// WriteFile replaces a file atomically.
func WriteFile(disk vfs.FS, path string, content []byte) error {
	file, err := disk.Create(path+DraftSuffix, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := disk.Rename(path+DraftSuffix, path); err != nil {
		return err
	}
	return SyncDir(disk, disk.PathDir(path))
}

// zeros is short because Linux caches a file in pieces as large as its writes, and a sync walks the whole of each piece that changed.
var zeros [16 << 10]byte

// WriteZeros fills a range of a file. Once that is synced, a sync of bytes written there changes no size or extent, and costs half as much.
func WriteZeros(file vfs.File, from, to int64) error {
	for from < to {
		n, err := file.WriteAt(zeros[:min(int64(len(zeros))-from%int64(len(zeros)), to-from)], from)
		if err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}
