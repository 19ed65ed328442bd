package hdfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

// FS returns the tree under a directory as a file system that also implements
// [fs.StatFS], [fs.ReadDirFS] and [fs.ReadFileFS]. Its files are [*File] values.
func (c *Client) FS(dir string) fs.FS { return dirFS{client: c, dir: dir} }

type dirFS struct {
	client *Client
	dir    string
}

// within runs an operation on a name in the tree, and reports errors by that name.
func within[T any](d dirFS, op, name string, do func(string) (T, error)) (result T, err error) {
	dir, err := d.client.resolve(d.dir)
	if err == nil && (!fs.ValidPath(name) || strings.Contains(name, ":")) { // HDFS allows no colon
		err = fs.ErrInvalid
	}
	if err != nil {
		return result, pathError(op, name, err)
	}
	result, err = do(path.Join(dir, name))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Path = name
	}
	return result, err
}

func (d dirFS) Open(name string) (fs.File, error) {
	f, err := within(d, "open", name, d.client.Open)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (d dirFS) Stat(name string) (fs.FileInfo, error) {
	info, err := within(d, "stat", name, d.client.Stat)
	if err != nil {
		return nil, err
	}
	return info, nil
}

func (d dirFS) ReadDir(name string) ([]fs.DirEntry, error) {
	infos, err := within(d, "readdir", name, d.client.ReadDir)
	return dirEntries(infos), err
}

func (d dirFS) ReadFile(name string) ([]byte, error) {
	return within(d, "open", name, d.client.ReadFile)
}

func dirEntries(infos []*FileInfo) []fs.DirEntry {
	entries := make([]fs.DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = info
	}
	return entries
}

// listing is how far ReadDir has come.
type listing struct {
	fetched []*FileInfo
	after   string
	done    bool
}

// ReadDir implements [fs.ReadDirFile]. It fetches a large directory page by page.
func (f *File) ReadDir(n int) ([]fs.DirEntry, error) {
	l := &f.listing
	for !l.done && (n <= 0 || len(l.fetched) < n) {
		page, more, err := f.client.readDirPage(f.name, l.after, false)
		if err != nil {
			return nil, err
		}
		if l.fetched, l.done = append(l.fetched, page...), !more; more {
			l.after = page[len(page)-1].Name()
		}
	}
	if n <= 0 {
		n = len(l.fetched)
	} else if n = min(n, len(l.fetched)); n == 0 {
		return nil, io.EOF
	}
	entries := dirEntries(l.fetched[:n])
	l.fetched = l.fetched[n:]
	return entries, nil
}
