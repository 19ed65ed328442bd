// Package archive unpacks the archives that jobs and containers bring along.
//
// Nothing is written outside the directory given. A tar's symbolic links are kept and may lead
// anywhere, as those of a Python environment do, so whoever walks the result must not follow them.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// The most that one archive may unpack to.
const (
	MaxBytes   = 32 << 30
	MaxEntries = 1_000_000
)

// Every file may be run, as in Hadoop, where a jar holds no modes.
const mode = 0o755

// Unpack writes the entries of file into a directory. The suffix of name, in any letter case, gives
// the format: .jar, .zip, .tar, .tar.gz or .tgz. With another it does nothing and reports false.
// Unless keep is nil, only the entries whose names it accepts are written. An error leaves some behind.
func Unpack(name string, file io.ReaderAt, size int64, into *os.Root, keep func(entry string) bool) (isArchive bool, err error) {
	u := unpacker{into: into, keep: keep, bytesLeft: MaxBytes, entriesLeft: MaxEntries}
	return u.unpack(name, io.NewSectionReader(file, 0, size))
}

type unpacker struct {
	into        *os.Root
	keep        func(entry string) bool
	bytesLeft   int64
	entriesLeft int
	made        string // the directory of the previous entry
}

// An entry is a file, a directory or a link, by tar's kinds.
type entry struct {
	name, target string
	kind         byte
	size         int64
	modified     time.Time
	open         func() (io.ReadCloser, error)
}

func (u *unpacker) unpack(name string, file *io.SectionReader) (isArchive bool, err error) {
	switch lower := strings.ToLower(name); {
	case strings.HasSuffix(lower, ".jar"), strings.HasSuffix(lower, ".zip"):
		err = u.zip(file)
	case strings.HasSuffix(lower, ".tar"):
		err = u.tar(bufio.NewReaderSize(file, 256<<10))
	case strings.HasSuffix(lower, ".tar.gz"), strings.HasSuffix(lower, ".tgz"):
		err = u.gzip(bufio.NewReaderSize(file, 256<<10))
	default:
		return false, nil
	}
	if err != nil {
		return true, fmt.Errorf("cannot unpack %s: %w", name, err)
	}
	return true, nil
}

func (u *unpacker) zip(file *io.SectionReader) error {
	reader, err := zip.NewReader(file, file.Size())
	if err != nil {
		return err
	}
	for _, f := range reader.File {
		e := entry{name: f.Name, kind: tar.TypeReg, size: int64(min(f.UncompressedSize64, MaxBytes+1)), modified: f.Modified, open: f.Open}
		if f.FileInfo().IsDir() {
			e.kind = tar.TypeDir
		}
		if err := u.add(e); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) gzip(file io.Reader) error {
	stream, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	if err := u.tar(stream); err != nil {
		return err
	}
	// The checksum follows tar's padding. Other bytes after it are ignored, as tar ignores them.
	if _, err = io.Copy(io.Discard, io.LimitReader(stream, 64<<20)); errors.Is(err, gzip.ErrHeader) {
		return nil
	}
	return err
}

func (u *unpacker) tar(file io.Reader) error {
	reader := tar.NewReader(file)
	open := func() (io.ReadCloser, error) { return io.NopCloser(reader), nil }
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := u.add(entry{header.Name, header.Linkname, header.Typeflag, header.Size, header.ModTime, open}); err != nil {
			return err
		}
	}
}

// add counts skipped entries too, since passing one in a .tgz costs as much as reading it.
func (u *unpacker) add(e entry) error {
	if u.entriesLeft--; u.entriesLeft < 0 {
		return fmt.Errorf("it has more than %d entries: pack fewer files", MaxEntries)
	}
	if u.bytesLeft -= max(e.size, 0); u.bytesLeft < 0 {
		return fmt.Errorf("it holds more than %d GiB: read such data from HDFS instead", MaxBytes>>30)
	}
	if e.kind == tar.TypeXGlobalHeader || u.keep != nil && !u.keep(e.name) {
		return nil
	}
	if err := u.write(e); err != nil {
		return fmt.Errorf("entry %q: %w", e.name, err)
	}
	return nil
}

// inside drops leading slashes, as tar does, and refuses a name that climbs out.
func inside(name string) (string, error) {
	name = filepath.FromSlash(path.Clean(strings.TrimLeft(name, "/")))
	if !filepath.IsLocal(name) {
		return "", errors.New("it leads outside the archive: pack it again with paths below one directory")
	}
	return name, nil
}

func (u *unpacker) write(e entry) error {
	name, err := inside(e.name)
	if err != nil {
		return err
	}
	if e.kind == tar.TypeDir {
		return u.into.MkdirAll(name, mode)
	}
	if parent := filepath.Dir(name); parent != u.made {
		if err := u.into.MkdirAll(parent, mode); err != nil {
			return err
		}
		u.made = parent
	}
	// A later entry replaces an earlier one, and is never written through it.
	if err = u.create(name, e); errors.Is(err, fs.ErrExist) {
		if err = u.into.Remove(name); err == nil {
			err = u.create(name, e)
		}
	}
	return err
}

func (u *unpacker) create(name string, e entry) error {
	switch e.kind {
	case tar.TypeSymlink:
		return u.into.Symlink(e.target, name)
	case tar.TypeLink:
		target, err := inside(e.target)
		if err != nil {
			return err
		}
		return u.into.Link(target, name)
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		return u.copy(name, e)
	}
	return errors.New("it is no file, directory or link: pack the archive without it")
}

// copy relies on both readers failing past an entry's stated size.
func (u *unpacker) copy(name string, e entry) error {
	content, err := e.open()
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := u.into.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return u.into.Chtimes(name, e.modified, e.modified) // Python's caches go by it
}
