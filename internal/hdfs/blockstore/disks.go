package blockstore

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/durable"
)

const (
	// disksFile, in Config.Dir, lists the disks that have been in use.
	disksFile = "disks"

	// The files beside a disk's volume.
	ownerFile = "owner"
	lockFile  = "lock"
	probeFile = "probe"
	// ReplacedFile is what an operator puts in an empty directory to say that it is a new disk, and not a missing mount.
	ReplacedFile = "replaced"

	probeEvery, glanceEvery = time.Second, 2 * time.Second
	// closePatience bounds the wait for a failed disk, which may hang.
	closePatience = 5 * time.Second
)

// Owner says whose replicas a disk holds.
type Owner struct{ Cluster, Node string }

// Lost is woken when a disk fails, and its replicas are no longer listed.
func (s *Store) Lost() <-chan struct{} { return s.lost }

func (s *Store) openVolumes() error {
	cfg, disk := &s.cfg, s.cfg.FS
	var used []string
	list := disk.PathJoin(cfg.Dir, disksFile)
	if err := readNote(disk, list, &used); ignoreMissing(err) != nil {
		return fmt.Errorf("cannot tell which disks the node uses: %w. Remove that file, and name them with --disk", err)
	}
	if len(cfg.Disks) == 0 {
		cfg.Disks = used
	}
	if len(cfg.Disks) == 0 {
		return s.add(openVolume(*cfg))
	}
	if err := s.checkDisks(used); err != nil {
		return err
	}
	if _, err := disk.Stat(disk.PathJoin(cfg.Dir, "journal")); err == nil { // from before there were disks
		if err := s.add(openVolume(*cfg)); err != nil {
			return err
		}
	}
	var inUse []string
	var failures []error
	for _, dir := range cfg.Disks {
		err := s.add(s.openDisk(dir, slices.Contains(used, dir)))
		if _, foreign := errors.AsType[foreignError](err); foreign {
			return err
		} else if err != nil {
			s.reportFailure(dir, err)
			failures = append(failures, err)
		}
		if err == nil || slices.Contains(used, dir) {
			inUse = append(inUse, dir)
		}
	}
	if len(failures) == len(cfg.Disks) {
		return fmt.Errorf("none of the node's disks works: %w", errors.Join(failures...))
	}
	for _, dir := range used {
		if !slices.Contains(cfg.Disks, dir) {
			s.cfg.Logger.Error("a disk that held replicas is left out; it counts as failed until the next start, and is then forgotten", "dir", dir)
			failures = append(failures, nil)
		}
	}
	s.mu.Lock()
	s.failed += len(failures)
	s.mu.Unlock()
	if slices.Equal(inUse, used) {
		return nil
	}
	if err := durable.MkdirAll(disk, cfg.Dir, 0o700); err != nil {
		return err
	}
	return writeNote(disk, list, inUse)
}

// checkDisks refuses a bad list before anything is written to any of it.
func (s *Store) checkDisks(used []string) error {
	s.cfg.Disks = slices.Clone(s.cfg.Disks)
	within := func(a, b string) bool {
		return strings.HasPrefix(a+string(filepath.Separator), b+string(filepath.Separator))
	}
	for i, dir := range s.cfg.Disks {
		dir = filepath.Clean(dir)
		s.cfg.Disks[i] = dir
		for _, other := range append(s.cfg.Disks[:i:i], s.cfg.Dir) {
			if within(dir, other) || within(other, dir) {
				return fmt.Errorf("the block directories %s and %s overlap: give --disk or dfs.datanode.data.dir one directory on each disk", other, dir)
			}
		}
		_, err := s.inspectDisk(dir, slices.Contains(used, dir))
		if _, foreign := errors.AsType[foreignError](err); foreign {
			return err
		}
	}
	return nil
}

// inspectDisk reports whether a directory is the node's already. It writes nothing.
func (s *Store) inspectDisk(dir string, used bool) (owned bool, err error) {
	const remedy = "so it was left untouched. Give --disk or dfs.datanode.data.dir an empty directory"
	var owner Owner
	switch err := readNote(s.cfg.FS, s.cfg.FS.PathJoin(dir, ownerFile), &owner); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return false, err
	case owner.Cluster != s.cfg.Owner.Cluster:
		return false, foreignError{fmt.Errorf("%s holds the blocks of another cluster, %s, %s", dir, owner.Cluster, remedy)}
	case owner.Node != s.cfg.Owner.Node:
		return false, foreignError{fmt.Errorf("%s holds the blocks of another node, %s, %s", dir, owner.Node, remedy)}
	default:
		return true, nil
	}
	names, err := s.cfg.FS.List(dir)
	if ignoreMissing(err) != nil {
		return false, err
	}
	slices.Sort(names)
	for _, name := range names {
		if !slices.Contains([]string{"lost+found", lockFile, ReplacedFile, ownerFile + durable.DraftSuffix}, name) {
			return false, foreignError{fmt.Errorf("%s holds %q but no blocks of Hyrax's, %s", dir, name, remedy)}
		}
	}
	if used && !slices.Contains(names, ReplacedFile) {
		return false, fmt.Errorf("%s held blocks and is now empty: mount its disk", dir)
	}
	return false, nil
}

func (s *Store) openDisk(dir string, used bool) (v *volume, err error) {
	disk := s.cfg.FS
	if _, err := s.inspectDisk(dir, used); err != nil {
		return nil, err
	}
	if err := durable.MkdirAll(disk, dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := disk.Lock(disk.PathJoin(dir, lockFile))
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	owned, err := s.inspectDisk(dir, used) // another node may have taken it before the lock
	if err == nil && !owned {
		err = writeNote(disk, disk.PathJoin(dir, ownerFile), s.cfg.Owner)
	}
	if err == nil {
		err = ignoreMissing(disk.Remove(disk.PathJoin(dir, ReplacedFile)))
	}
	if err == nil {
		cfg := s.cfg
		cfg.Dir, cfg.expendable = dir, true
		v, err = openVolume(cfg)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	v.lock = lock
	return v, nil
}

func (s *Store) add(v *volume, err error) error {
	if err != nil {
		return err
	}
	_, _ = v.Usage() // for its free space; an error has the disk examined
	s.mu.Lock()
	defer s.mu.Unlock()
	s.volumes.Store(new(append(slices.Clone(s.working()), v)))
	if v.cfg.expendable {
		s.watchers.Go(func() { s.watch(v) })
	}
	return nil
}
