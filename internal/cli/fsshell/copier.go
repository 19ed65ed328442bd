package fsshell

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/hyrax-data/hyrax/hdfs"
)

const (
	temporarySuffix = "._COPYING_"
	defaultThreads  = 16
	maxThreads      = 256
	// moving is the flag that -moveFromLocal gives itself.
	moving = "move"
)

// A copier walks the sources and copies several files at once. Its outcomes
// are reported in the order of the walk, as if it copied one at a time.
type copier struct {
	*shell
	flags
	threads int
	pending []func() error // each waits for a step, and returns its outcome
}

// A direction says which side of a copy is given as local paths.
type direction int

const (
	between direction = iota
	fromLocal
	toLocal
)

func (s *shell) copy(given flags, args []string, way direction) error {
	c := &copier{shell: s, flags: given, threads: defaultThreads}
	expandSource, expandDestination := s.expand, s.expand
	switch way {
	case fromLocal:
		expandSource = s.expandLocal
	case toLocal:
		expandDestination = s.expandLocal
	}
	for _, name := range []string{"t", "q"} {
		if n, err := parseNumber(given[name], 32); given.has(name) && err != nil {
			return err
		} else if given.has(name) && name == "t" {
			c.threads = min(max(int(n), 1), maxThreads)
		}
	}
	r, err := s.route(args, expandSource, expandDestination)
	if err != nil {
		return err
	}
	stdin := way == fromLocal && len(r.sources) == 1 && r.sources[0].shown == "-"
	s.progress = startProgress(s.env.Stderr, s.name, !stdin)
	defer s.progress.stop()
	if stdin {
		return c.copyStdin(r)
	}
	if err := r.check(given.has("f")); err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, source := range r.sources {
		target, err := r.target(source)
		switch {
		case !source.exists():
			c.fail(problem(source.shown, notFound))
		case err != nil:
			c.fail(err)
		default:
			if taken[target.path] { // two sources with one name
				c.settle(0)
			}
			taken[target.path] = true
			c.copyItem(source, target, false)
		}
	}
	c.settle(0)
	return nil
}

func (c *copier) fail(err error) { c.pending = append(c.pending, func() error { return err }) }

// settle reports the oldest steps until only so many are left.
func (c *copier) settle(left int) {
	for ; len(c.pending) > left; c.pending = c.pending[1:] {
		c.report(c.pending[0]())
	}
}

// copyItem starts to copy a file or a tree. Fresh says that the target's parent was just made.
func (c *copier) copyItem(source, target item, fresh bool) {
	if c.ctx.Err() != nil {
		return
	}
	if source.isDir() {
		if err := c.copyDir(source, target, fresh); err != nil {
			c.fail(err)
		}
		return
	}
	c.settle(c.threads - 1)
	c.progress.expect(source.info.Size())
	done := make(chan error, 1)
	go func() { done <- c.copyFile(source, target, fresh) }()
	c.pending = append(c.pending, func() error { return <-done })
}

func lookUnless(fresh bool, it item) (item, error) {
	if fresh {
		return it, nil
	}
	return it.look()
}

func (c *copier) copyDir(source, target item, fresh bool) error {
	target, err := lookUnless(fresh, target)
	switch {
	case err != nil:
		return err
	case !target.exists():
		if err := target.volume.MkdirAll(target.path, 0o777); err != nil {
			return err
		}
	case !target.isDir():
		return problem(target.shown, notDirectory)
	case c.has(moving):
		return problem(target.shown, exists)
	}
	entries, err := source.children()
	if err != nil {
		return err
	}
	linked := source.linked || c.has(moving) && isLink(source)
	for _, entry := range entries {
		entry.linked = linked
		c.copyItem(entry, target.child(path.Base(entry.path)), !target.exists())
	}
	c.pending = append(c.pending, func() error { // once its entries are in
		if linked && c.failed { // removing the link would hide what was not copied
			return c.preserve(source, target)
		}
		return c.finish(source, target)
	})
	return nil
}

func (c *copier) copyFile(source, target item, fresh bool) error {
	target, err := lookUnless(fresh, target)
	if err != nil {
		return err
	}
	if (c.has("d") || c.has(moving)) && c.has("f") && sameFile(source, target) {
		return fmt.Errorf("`%s' to `%s': are identical", source.shown, target.qualified())
	}
	in, err := source.volume.Open(source.path)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := c.write(target, func(out io.Writer) error { return c.pour(out, in) }); err != nil {
		return err
	}
	return c.finish(source, target)
}

func (c *copier) finish(source, target item) error {
	if err := c.preserve(source, target); err != nil || !c.has(moving) || source.linked {
		return err
	}
	return source.volume.Remove(source.path)
}

func isLink(local item) bool {
	found, err := os.Lstat(native(local.path))
	return err != nil || found.Mode()&fs.ModeSymlink != 0
}

func (c *copier) copyStdin(r route) error {
	target, err := r.target(item{path: "-"})
	if err == nil {
		target, err = target.look()
	}
	if err != nil {
		return err
	}
	return c.write(target, func(out io.Writer) error { return c.pour(out, c.env.Stdin) })
}

// write fills a temporary file and renames it, so that the target is whole or untouched.
func (c *copier) write(target item, content func(io.Writer) error) error {
	if target.isDir() || target.exists() && !c.has("f") {
		return problem(target.shown, exists)
	}
	device := target.exists() && !target.info.Mode().IsRegular() // such as /dev/null, which must not be replaced
	if c.has("d") || device {
		return c.fill(content, target.volume, target.path, target.exists())
	}
	temporary, rename := temporaryFor(target.path), target.volume.Rename
	if c.has("f") {
		rename = target.volume.Replace
	}
	err := c.fill(content, target.volume, temporary, false)
	if err == nil {
		err = rename(temporary, target.path)
	}
	if err != nil {
		target.volume.Discard(temporary)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temporary {
		failed.Path = target.path
	}
	return err
}

// temporaryFor returns a name that no other copy uses. It is hidden, so that jobs do not read a part or a leftover.
func temporaryFor(target string) string {
	return path.Join(path.Dir(target), "."+rand.Text()+temporarySuffix)
}

// sameFile also knows a local file by another name.
func sameFile(a, b item) bool {
	x, xLocal := a.info.(localInfo)
	y, yLocal := b.info.(localInfo)
	return a.volume == b.volume && a.path == b.path || xLocal && yLocal && os.SameFile(x.FileInfo, y.FileInfo)
}

func (c *copier) fill(content func(io.Writer) error, v volume, name string, overwrite bool) error {
	options := hdfs.CreateOptions{Overwrite: overwrite}
	if c.has("l") {
		options.Replication = 1
	}
	out, err := v.Create(name, options)
	if err != nil {
		return err
	}
	if c.has("crc") {
		out = withChecksumFile(out, v, name)
	}
	if err = content(out); err == nil {
		err = out.Close()
	}
	if err != nil {
		out.Abort()
	}
	return err
}

func (c *copier) preserve(source, target item) error {
	var err error
	wanted := func(what string) bool { return err == nil && (c.has("p") || c.has("p"+what)) }
	if wanted("t") {
		err = target.volume.Chtimes(target.path, source.info.AccessTime(), source.info.ModTime())
	}
	if wanted("o") {
		err = target.volume.Chown(target.path, source.info.Owner(), source.info.Group())
	}
	if wanted("p") || err == nil && c.has("pa") {
		err = target.volume.Chmod(target.path, source.info.Mode()&(fs.ModePerm|fs.ModeSticky))
	}
	from, inCluster := source.volume.(*remote)
	if err != nil || !inCluster || len(c.among("pa px")) == 0 {
		return err
	}
	return inHDFS(func(to *remote, _ item) (err error) {
		if c.has("pa") && source.info.HasACL() {
			entries, err := fullACL(source)
			if err == nil {
				err = to.SetACL(target.path, entries)
			}
			if err != nil {
				return err
			}
		}
		var attributes []hdfs.XAttr
		if c.has("px") {
			attributes, err = from.XAttrs(source.path)
		}
		for _, attribute := range attributes {
			err = errors.Join(err, to.SetXAttr(target.path, attribute, 0))
		}
		return err
	})(target)
}
