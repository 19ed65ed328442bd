package node

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/gofrs/flock"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/daemon"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	// storeFolder holds all durable state, and only the owner can enter it.
	storeFolder   = "store"
	scratchFolder = "scratch"
	// containersFolder holds their logs until those are in HDFS.
	containersFolder = "containers"
)

// Lock is a process's exclusive hold on a data directory. The kernel releases it when the process dies.
type Lock struct {
	flock *flock.Flock
	file  fs.FileInfo
}

// LockDir makes dir if it is missing, and takes its lock or returns an error that is daemon.ErrLocked.
func LockDir(dir string) (*Lock, error) {
	if err := durable.MkdirAll(vfs.Default, dir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w.\nGive --data a directory that you can write to", err)
	}
	lock := flock.New(filepath.Join(dir, datadir.LockFile))
	switch taken, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock the data directory: %w.\nGive --data a directory that you can write to", err)
	case !taken:
		return nil, fmt.Errorf("%w: %s runs a node in %s.\nStop it with `hyrax down --data %[3]s`, or give --data another directory",
			daemon.ErrLocked, describeHolder(lock.Path()), dir)
	}
	_ = os.WriteFile(lock.Path(), []byte(strconv.Itoa(os.Getpid())), 0o600) // only for messages, and the disk may be full
	file, err := os.Stat(lock.Path())
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Lock{flock: lock, file: file}, nil
}

// LockHolder names the process that holds a directory's lock, or returns "" if none does.
func LockHolder(dir string) string {
	lock := flock.New(filepath.Join(dir, datadir.LockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if taken, err := lock.TryRLock(); taken || errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return describeHolder(lock.Path())
}

func describeHolder(path string) string {
	if pid, _ := os.ReadFile(path); len(pid) > 0 {
		return "process " + string(pid)
	}
	return "another process"
}

// Intact is false once the directory has been removed or replaced. Its path may then be another node's.
func (l *Lock) Intact() bool {
	current, err := os.Stat(l.flock.Path())
	return !errors.Is(err, fs.ErrNotExist) && (err != nil || os.SameFile(current, l.file))
}

// Close releases the lock.
func (l *Lock) Close() error { return l.flock.Close() }

// inspect returns the identity in a data directory, or nil if it is new. It writes nothing, so a refused directory stays untouched.
func inspect(disk vfs.FS, dir string) (*identity, error) {
	store := filepath.Join(dir, storeFolder)
	if info, err := os.Stat(store); err == nil {
		if uid, known := platform.FileOwner(info); known && int(uid) != os.Geteuid() {
			return nil, fmt.Errorf("the data directory %s belongs to %s.\nRun the node as that user, or give --data another directory", dir, auth.AccountName(uid))
		}
	}
	id, err := loadIdentity(disk, store)
	if id != nil || err != nil {
		return id, err
	}
	if names, _ := disk.List(store); slices.ContainsFunc(names, func(name string) bool {
		return name == nextFolder || name == blocksFolder || slices.Contains(groupNames(""), name)
	}) {
		return nil, fmt.Errorf("%s holds data but no Hyrax node's identity, so it was left untouched.\nGive --data an empty directory, or %w", store, errNoIdentity)
	}
	// A first start that was cut short leaves only these.
	if err := requireOnly(disk, store, identityDraft); err != nil {
		return nil, err
	}
	return nil, requireOnly(vfs.Default, dir, storeFolder, datadir.LockFile, datadir.LogFile, datadir.SocketFile)
}

// requireOnly refuses a directory that holds anything but the given names.
func requireOnly(disk vfs.FS, dir string, allowed ...string) error {
	names, err := disk.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the data directory: %w.\nGive --data a directory that you can read and write", err)
	}
	slices.Sort(names)
	for _, name := range names {
		if name != "lost+found" && !slices.Contains(allowed, name) {
			return fmt.Errorf("%s holds %q but no Hyrax node, so it was left untouched.\nGive --data an empty directory, or one that Hyrax made", dir, name)
		}
	}
	return nil
}

// LockGroup takes the directory of `hyrax up --nodes`, and marks it as one if it is new.
func LockGroup(dir string) (*Lock, error) {
	if !datadir.IsGroup(dir) {
		if id, _ := loadIdentity(vfs.Default, filepath.Join(dir, storeFolder)); id != nil {
			return nil, fmt.Errorf("%s holds a single node.\nLeave out --nodes, or give --data another directory", dir)
		}
		if err := requireOnly(vfs.Default, dir, datadir.LockFile); err != nil {
			return nil, err
		}
	}
	lock, err := LockDir(dir)
	if err != nil || datadir.IsGroup(dir) {
		return lock, err
	}
	if err := errors.Join(os.WriteFile(filepath.Join(dir, datadir.GroupFile), nil, 0o644), durable.SyncDir(vfs.Default, dir)); err != nil {
		return nil, errors.Join(explainDisk(err, dir), lock.Close())
	}
	return lock, nil
}

// HasJoined reports whether dir already holds a member of some cluster, which needs no token to start.
func HasJoined(dir string) bool {
	id, _ := loadIdentity(vfs.Default, filepath.Join(dir, storeFolder))
	return id != nil && (id.Excluded == nil || id.Excluded.Removed)
}
