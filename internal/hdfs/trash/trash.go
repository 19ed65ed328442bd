// Package trash keeps deleted files for a while, in the layout that Hadoop's clients share:
//
//	ROOT/Current/a/b        was /a/b
//	ROOT/YYMMDDhhmmss/a/b   the same, once Current became a checkpoint at that local time
//
// Only checkpoints are ever deleted. Whatever else is in ROOT is left alone.
package trash

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	current          = "Current"
	checkpointLayout = "060102150405"
	maxName          = 255
	// attempts bounds the races lost to other deletes and to checkpoints.
	attempts = 10
)

// checkpointName also takes Hadoop 1's names, which have no seconds.
var checkpointName = regexp.MustCompile(`^(\d{10}(?:\d\d)?)(?:-\d+)?$`)

// ErrHoldsTrash refuses to move a directory into itself.
var ErrHoldsTrash = errors.New("it contains the trash")

// A Tree is a file system whose methods mean what hdfs.Client's do.
type Tree[Info fs.FileInfo] interface {
	Stat(path string) (Info, error)
	ReadDir(path string) ([]Info, error)
	MkdirAll(path string, perm fs.FileMode) error
	Rename(from, to string) error
	RenameToTrash(from, to string) error
	RemoveAll(path string) error
}

// A Bin is one user's trash. Paths are absolute and clean.
type Bin[Info fs.FileInfo] struct {
	Tree Tree[Info]
	Root string
}

// Within reports whether a path is dir, or under it.
func Within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}

// Move puts a path, which must not be in the trash, there. It returns where it went, or was to go.
func (b Bin[Info]) Move(name string, now time.Time) (target string, err error) {
	if Within(b.Root, name) {
		return "", ErrHoldsTrash
	}
	target = path.Join(b.Root, current, name)
	for attempt := range int64(attempts) {
		if err = b.Tree.MkdirAll(path.Dir(target), 0o700); err == nil {
			err = b.Tree.RenameToTrash(name, target)
		}
		if !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if _, err := b.Tree.Stat(name); err != nil {
			return target, err
		}
		free, err := b.freeName(name, now.UnixMilli()+attempt)
		if err != nil {
			return target, err
		}
		target = free
	}
	return target, err
}

// freeName adds a time to whichever name an earlier delete has taken.
func (b Bin[Info]) freeName(name string, millis int64) (string, error) {
	target, names, stamp := path.Join(b.Root, current), strings.Split(name[1:], "/"), strconv.FormatInt(millis, 10)
	for i, name := range names {
		found, err := b.Tree.Stat(path.Join(target, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err == nil && (i == len(names)-1 || !found.IsDir()) {
			name = strings.ToValidUTF8(name[:min(len(name), maxName-len(stamp))], "") + stamp
		}
		target = path.Join(target, name)
	}
	return target, nil
}

// Checkpoint starts the clock for what has been deleted since the last one.
func (b Bin[Info]) Checkpoint(now time.Time) error {
	base := path.Join(b.Root, now.Local().Format(checkpointLayout))
	for target, n := base, 1; ; target, n = fmt.Sprint(base, "-", n), n+1 {
		switch err := b.Tree.Rename(path.Join(b.Root, current), target); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case !errors.Is(err, fs.ErrExist) || n == 1000:
			return err
		}
	}
}

// Expunge deletes the checkpoints that were made by a time. The zero time deletes all.
func (b Bin[Info]) Expunge(by time.Time) error {
	entries, err := b.Tree.ReadDir(b.Root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if made, ok := checkpointTime(entry.Name()); ok && (by.IsZero() || !made.After(by)) {
			err = errors.Join(err, b.Tree.RemoveAll(path.Join(b.Root, entry.Name())))
		}
	}
	return err
}

func checkpointTime(name string) (time.Time, bool) {
	match := checkpointName.FindStringSubmatch(name)
	if match == nil {
		return time.Time{}, false
	}
	made, err := time.ParseInLocation(checkpointLayout[:len(match[1])], match[1], time.Local)
	return made, err == nil
}
