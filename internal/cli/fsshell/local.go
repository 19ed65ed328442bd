package fsshell

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/hdfs"
)

// local is this machine's file system. As in Hadoop, it follows symbolic links
// and leaves checksum files out of listings.
type local struct{ workDir string }

func localVolume() (volume, error) {
	dir, err := os.Getwd()
	return local{workDir: path.Join("/", filepath.ToSlash(dir))}, err
}

// native turns /C:/a into C:\a on Windows, and changes nothing elsewhere.
func native(name string) string {
	if filepath.VolumeName(name[1:]) != "" {
		name = name[1:]
	}
	return filepath.FromSlash(name)
}

// localError words a failure as Java's file streams do.
func localError(name string, err error) error {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err
	}
	text := errno.Error()
	return wordedError{fmt.Sprintf("%s (%s%s)", name, strings.ToUpper(text[:1]), text[1:]), err}
}

type wordedError struct {
	text string
	error
}

func (e wordedError) Error() string { return e.text }
func (e wordedError) Unwrap() error { return e.error }

func (local) URI() string         { return "file:" }
func (l local) WorkDir() string   { return l.workDir }
func (local) Discard(name string) { _ = os.Remove(native(name)) }

func (local) TrashRoot() string {
	home, _ := os.UserHomeDir()
	return path.Join("/", filepath.ToSlash(home), ".Trash")
}

func (local) Stat(name string) (info, error) {
	found, err := os.Stat(native(name))
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, localError(name, err)
	}
	return localInfo{FileInfo: found, path: native(name)}, nil
}

func (l local) ReadDir(dir string) ([]info, error) {
	entries, err := os.ReadDir(native(dir))
	if err != nil {
		return nil, localError(dir, err)
	}
	var infos []info
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc") {
			continue
		}
		found, err := l.Stat(path.Join(dir, entry.Name()))
		if err == nil {
			infos = append(infos, found)
		} else if !errors.Is(err, fs.ErrNotExist) { // a dangling link, or just deleted
			return nil, err
		}
	}
	return infos, nil
}

func (l local) Entries(dir string) iter.Seq2[info, error] {
	return func(yield func(info, error) bool) {
		entries, err := l.ReadDir(dir)
		if err != nil {
			yield(nil, err)
		}
		for _, entry := range entries {
			if !yield(entry, nil) {
				return
			}
		}
	}
}

func (local) Usage(name string) (hdfs.Usage, error) {
	u, err := vfs.Default.GetDiskUsage(native(name))
	return hdfs.Usage{Capacity: int64(u.TotalBytes), Used: int64(u.UsedBytes), Free: int64(u.AvailBytes)}, localError(name, err)
}

func (l local) Summarize(name string) (hdfs.Summary, error) {
	sum := hdfs.Summary{Quota: hdfs.Quota{Names: hdfs.NoQuota, Space: hdfs.NoQuota}}
	var add func(string, info) error
	add = func(name string, found info) error {
		if !found.IsDir() {
			sum.Files, sum.Length, sum.Space = sum.Files+1, sum.Length+found.Size(), sum.Space+found.Size()
			return nil
		}
		sum.Directories++
		entries, err := l.ReadDir(name)
		for _, entry := range entries {
			if err == nil {
				err = add(path.Join(name, entry.Name()), entry)
			}
		}
		return err
	}
	found, err := l.Stat(name)
	if err == nil {
		err = add(name, found)
	}
	return sum, err
}

func (local) Open(name string) (io.ReadSeekCloser, error) {
	file, err := os.Open(native(name))
	return file, localError(name, err)
}

func (l local) Create(name string, options hdfs.CreateOptions) (output, error) {
	if err := l.MkdirAll(path.Dir(name), 0o777); err != nil {
		return nil, err
	}
	l.Discard(checksumPath(name))
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if options.Overwrite {
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	file, err := os.OpenFile(native(name), flags, 0o666)
	return localOutput{file}, localError(name, err)
}

type localOutput struct{ *os.File }

func (o localOutput) Abort() { _ = o.Close() }

func (local) MkdirAll(name string, perm fs.FileMode) error {
	return localError(name, os.MkdirAll(native(name), perm))
}

func (l local) Rename(from, to string) error {
	if _, err := os.Lstat(native(to)); err == nil {
		return wordedError{problem(to, exists).Error(), fs.ErrExist}
	}
	return l.Replace(from, to)
}

func (l local) RenameToTrash(from, to string) error { return l.Rename(from, to) }

// Replace takes a file's checksum file along, and leaves no stale one.
func (l local) Replace(from, to string) error {
	if err := os.Rename(native(from), native(to)); err != nil {
		return localError(from, err)
	}
	if os.Rename(native(checksumPath(from)), native(checksumPath(to))) != nil {
		l.Discard(checksumPath(to))
	}
	return nil
}

func (l local) Remove(name string) error    { return l.remove(name, os.Remove) }
func (l local) RemoveAll(name string) error { return l.remove(name, os.RemoveAll) }

func (l local) remove(name string, remove func(string) error) error {
	if err := remove(native(name)); err != nil {
		return localError(name, err)
	}
	l.Discard(checksumPath(name))
	return nil
}

func (local) Chmod(name string, mode fs.FileMode) error {
	return localError(name, os.Chmod(native(name), mode))
}

func (local) Chown(name, owner, group string) error {
	return localError(name, chown(native(name), owner, group))
}

func (local) Chtimes(name string, accessed, modified time.Time) error {
	return localError(name, os.Chtimes(native(name), accessed, modified))
}

// checksumPath returns where Hadoop keeps a local file's checksums.
func checksumPath(name string) string { return path.Join(path.Dir(name), "."+path.Base(name)+".crc") }

type localInfo struct {
	fs.FileInfo
	path string
}

func (localInfo) Replication() int { return 1 }
func (localInfo) BlockSize() int64 { return 32 << 20 } // as Hadoop says
func (localInfo) HasACL() bool     { return false }
