package task

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

const (
	fileBuffer = 1 << 20
	// A task that merges more than dropBehindFrom needs the page cache for those runs, which its output would push out.
	dropBehindFrom = 512 << 20
)

// Files for the client travel as batches, whose first byte says what the rest is.
const (
	// FileName starts a file.
	FileName = 'N'
	// FileData continues it.
	FileData = 'D'
)

// CheckFileName returns an error unless name can only mean an entry of one directory.
func CheckFileName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 200 || strings.ContainsAny(name, "/\\:\x00") {
		return fmt.Errorf(`%.200q cannot name a file: give 1 to 200 bytes without "/", "\" or ":"`, name)
	}
	return nil
}

// A File is part of the job's output, published only if the whole job succeeds. It writes one
// buffer behind, so that producing and storing overlap.
type File struct {
	name         string
	to           destination
	filling, out []byte
	size         int64
	writing      sync.WaitGroup
	err          error // guarded by writing
	closed       bool
}

type destination interface {
	io.WriteCloser
	Abort()
}

// Create starts an output file. The one before it must have been closed.
func (c *Context) Create(name string) (*File, error) {
	if err := CheckFileName(name); err != nil {
		return nil, err
	}
	if len(c.files) > 0 && !c.files[len(c.files)-1].closed {
		return nil, fmt.Errorf("create %s: the file before it is still open", name)
	}
	to, err := c.destination(name)
	if err != nil {
		return nil, err
	}
	c.files = append(c.files, &File{name: name, to: to})
	return c.files[len(c.files)-1], nil
}

func (c *Context) destination(name string) (destination, error) {
	if c.Spec.FilePrefix != "" {
		client, err := c.host.connect(c, c.Spec)
		if err != nil {
			return nil, err
		}
		// A task that has outlived its job must not bring the directory back.
		return client.CreateWith(c.Spec.FilePrefix+name, hdfs.CreateOptions{NoParents: true, DropBehind: c.merging > dropBehindFrom})
	}
	if c.Output == nil {
		return nil, errors.New("the job has no output directory, and the stage no output")
	}
	return &toClient{out: c.Output}, c.Output.Write(0, append([]byte{FileName}, name...))
}

// Size returns the bytes written.
func (f *File) Size() int64 { return f.size + int64(len(f.filling)) }

// Write implements io.Writer. A failure may show only in a later call.
func (f *File) Write(p []byte) (int, error) {
	if f.filling = append(f.filling, p...); len(f.filling) < fileBuffer {
		return len(p), nil
	}
	if err := f.wait(); err != nil {
		return 0, err
	}
	// Only whole buffers go out, which keeps the writes aligned with HDFS's chunks.
	whole := len(f.filling) / fileBuffer * fileBuffer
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

type toClient struct {
	out   *shuffle.Writer
	batch []byte
}

func (t *toClient) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), fileBuffer)
		t.batch, rest = append(append(t.batch[:0], FileData), rest[:n]...), rest[n:]
		if err := t.out.Write(0, t.batch); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (t *toClient) Close() error { return nil }
func (t *toClient) Abort()       {}
