package localize

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/hyrax-data/hyrax/internal/format/archive"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// A visitor takes a resource and then, if that is a directory, all under it. The first name is ".".
type visitor func(name string, info fs.FileInfo, content io.Reader) error

// download fills a new directory, which is the node's alone until the copy is whole.
func (c *Cache) download(ctx context.Context, owner Owner, e *entry) (err error) {
	if e.dir, err = c.config.Launcher.MakeDir(owner.Account, "cache"); err != nil {
		return err
	}
	root, err := os.OpenRoot(e.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	r := e.Resource
	to := &copier{Resource: r, root: root, top: path.Base(r.path)}
	e.path = filepath.Join(e.dir, to.top)
	if r.local {
		err = readAs(ctx, owner.Account, r.path, to.visit)
	} else {
		err = c.readHDFS(ctx, owner, r, to.visit)
	}
	if err == nil && r.kind != yarnpb.LocalResourceTypeProto_FILE && !to.isDir {
		err = to.unpack(ctx)
	}
	if err == nil {
		e.size, err = seal(e.dir)
	}
	switch {
	case err != nil:
		return fmt.Errorf("cannot localize %s: %w", r, err)
	case r.visibility == yarnpb.LocalResourceVisibilityProto_PUBLIC:
		return os.Chmod(e.dir, 0o755)
	}
	return owner.Account.HandOver(e.dir)
}

func (c *Cache) readHDFS(ctx context.Context, owner Owner, r Resource, visit visitor) error {
	client := c.config.HDFS(owner.Submitter).WithContext(ctx)
	defer client.Close()
	public := r.visibility == yarnpb.LocalResourceVisibilityProto_PUBLIC
	notPublic := func(name string) error {
		return fmt.Errorf("it is not publicly accessible, because of the mode of %s. Open that to others, or make the resource PRIVATE", name)
	}
	for dir := r.path; public && dir != "/"; {
		dir = path.Dir(dir)
		if info, err := client.Stat(dir); err != nil {
			return err
		} else if info.Mode()&0o001 == 0 {
			return notPublic(dir)
		}
	}
	open := func(name string) (fs.File, error) { return client.Open(name) }
	return walk(open, r.path, ".", func(name string, info fs.FileInfo, content io.Reader) error {
		if public && (info.Mode()&0o004 == 0 || info.IsDir() && info.Mode()&0o001 == 0) {
			return notPublic(path.Join(r.path, name))
		}
		return visit(name, info, content)
	})
}

// walk describes each file once it is open, so the description is of the bytes that follow.
func walk(open func(string) (fs.File, error), top, name string, visit visitor) error {
	file, err := open(path.Join(top, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file or a directory", path.Join(top, name))
	}
	if err := visit(name, info, file); err != nil || !info.IsDir() {
		return err
	}
	entries, err := file.(fs.ReadDirFile).ReadDir(-1)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = walk(open, top, path.Join(name, entries[i].Name()), visit)
	}
	return err
}

type copier struct {
	Resource
	root    *os.Root
	top     string
	isDir   bool
	entries int
	bytes   int64
}

func (c *copier) visit(name string, info fs.FileInfo, content io.Reader) error {
	if c.entries == 0 {
		// Java 8 gives a local file's time in whole seconds.
		if was := info.ModTime(); was.UnixMilli() != c.timestamp && (!c.local || was.Unix()*1000 != c.timestamp) {
			const layout = "2006-01-02T15:04:05.000Z07:00"
			return fmt.Errorf("it changed on src filesystem: its time is %s, not %s. Submit the application again, and leave its files as they are while it runs",
				was.UTC().Format(layout), time.UnixMilli(c.timestamp).UTC().Format(layout))
		}
		c.isDir = info.IsDir()
	}
	if c.entries, c.bytes = c.entries+1, c.bytes+info.Size(); c.entries > archive.MaxEntries || c.bytes > archive.MaxBytes {
		return fmt.Errorf("it holds more than %d files or %d GiB: read such data from HDFS instead", archive.MaxEntries, archive.MaxBytes>>30)
	}
	name = filepath.Join(c.top, name)
	if info.IsDir() {
		return c.root.Mkdir(name, 0o700)
	}
	file, err := c.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// unpack puts a directory in the place of an archive, and leaves any other file as it is.
func (c *copier) unpack(ctx context.Context) error {
	draft := "unpacked"
	if c.top == draft {
		return nil
	}
	file, err := c.root.Open(c.top)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if err := c.root.Mkdir(draft, 0o700); err != nil {
		return err
	}
	into, err := c.root.OpenRoot(draft)
	if err != nil {
		return err
	}
	defer into.Close()
	keep, _ := c.keep() // Parse has checked the pattern
	switch isArchive, err := archive.Unpack(c.top, file, c.bytes, into, keep); {
	case err != nil:
		return err
	case !isArchive:
		return c.root.Remove(draft)
	case c.keepsJar():
		err = c.root.Rename(c.top, filepath.Join(draft, c.top))
		return errors.Join(err, c.root.Rename(draft, c.top))
	}
	return errors.Join(c.root.Remove(c.top), c.root.Rename(draft, c.top))
}

// seal makes the files under dir read-only and executable, whatever the umask, and returns their size. It follows no link.
func seal(dir string) (size int64, err error) {
	err = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == dir || entry.Type() == fs.ModeSymlink {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(name, 0o755)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		return os.Chmod(name, 0o555)
	})
	return size, err
}
