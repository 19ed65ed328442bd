package task

import (
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/hyrax-data/hyrax/hdfs"
)

const (
	fileBuffer = 1 << 20
	// A task's files after the first largeBuffers get a smallBuffer.
	largeBuffers, smallBuffer = 4, 64 << 10
	maxPath                   = 512
	// A task that merges more than dropBehindFrom needs the page cache for those runs, which its output would push out.
	dropBehindFrom = 512 << 20
)

// CheckFileName returns an error unless name can only mean an entry of one directory.
func CheckFileName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 200 || strings.ContainsAny(name, "/\\:\x00") {
		return fmt.Errorf(`%.200q cannot name a file: give 1 to 200 bytes without "/", "\" or ":"`, name)
	}
	return nil
}

// CheckFilePath is CheckFileName for each part of a relative path.
func CheckFilePath(path string) error {
	if len(path) > maxPath {
		return fmt.Errorf("%.200q cannot name a file: give up to %d bytes", path, maxPath)
	}
	for name := range strings.SplitSeq(path, "/") {
		if err := CheckFileName(name); err != nil {
			return fmt.Errorf("in the path %q: %w", path, err)
		}
	}
	return nil
}

// A File is part of the job's output, published only if the whole job succeeds. It writes one
// buffer behind, so that producing and storing overlap.
type File struct {
	name         string
	to           destination
	filling, out []byte
	buffer       int
	size         int64
	writing      sync.WaitGroup
	err          error // guarded by writing
	closed       bool
}

type destination interface {
	io.WriteCloser
	Abort()
}

// Create starts an output file, whose name may lead through subdirectories. Many may be open at once.
func (c *Context) Create(name string) (*File, error) {
	if err := CheckFilePath(name); err != nil {
		return nil, err
	}
	if len(c.files) == MaxFiles {
		return nil, fmt.Errorf("create %s: a task may write %d files: share them among more tasks", name, MaxFiles)
	}
	if slices.ContainsFunc(c.files, func(f *File) bool { return f.name == name }) {
		return nil, fmt.Errorf("the task creates %s twice: give each output its own name", name)
	}
	to, err := c.destination(name)
	if err != nil {
		return nil, err
	}
	f := &File{name: name, to: to, buffer: fileBuffer}
	if len(c.files) >= largeBuffers {
		f.buffer = smallBuffer
	}
	c.files = append(c.files, f)
	return f, nil
}

// StoredPath returns where an attempt's file with this index lies until its job commits.
func StoredPath(prefix string, index int) string { return prefix + strconv.Itoa(index) }

func (c *Context) destination(name string) (destination, error) {
	if c.Spec.FilePrefix == "" {
		return c.forClient(name)
	}
	client, err := c.HDFS()
	if err != nil {
		return nil, err
	}
	// A task that has outlived its job must not bring the directory back.
	return client.CreateWith(StoredPath(c.Spec.FilePrefix, len(c.files)), hdfs.CreateOptions{NoParents: true, DropBehind: c.merging > dropBehindFrom})
}

// Size returns the bytes written.
func (f *File) Size() int64 { return f.size + int64(len(f.filling)) }

// Write implements io.Writer. A failure may show only in a later call.
func (f *File) Write(p []byte) (int, error) {
	if f.filling = append(f.filling, p...); len(f.filling) < f.buffer {
		return len(p), nil
	}
	if err := f.wait(); err != nil {
		return 0, err
	}
	// Only whole buffers go out, which keeps the writes aligned with HDFS's chunks.
	whole := len(f.filling) / f.buffer * f.buffer
	f.out, f.filling = f.filling[:whole], append(f.out[:0], f.filling[whole:]...)
	f.size += int64(whole)
	f.writing.Go(func() { _, f.err = f.to.Write(f.out) })
	return len(p), nil
}

func (f *File) wait() error {
	if f.writing.Wait(); f.closed {
		return fs.ErrClosed
	}
	return f.err
}

// Close finishes the file.
func (f *File) Close() error {
	err := f.wait()
	if err == nil {
		_, err = f.to.Write(f.filling)
	}
	if err == nil {
		err = f.to.Close()
	}
	if err == nil {
		f.size, f.filling, f.out, f.closed = f.Size(), nil, nil, true
	}
	return err
}

func (f *File) abort() {
	f.writing.Wait()
	f.to.Abort()
}
