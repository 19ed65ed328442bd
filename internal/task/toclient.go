package task

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hyrax-data/hyrax/internal/task/scratch"
)

// Files for the client travel one after another as batches, whose first byte says what the rest is.
const (
	// FileName starts a file.
	FileName = 'N'
	// FileData continues it.
	FileData = 'D'
)

// forClient sends a file as it is written, or keeps it for the end of the task if another is on its way.
func (c *Context) forClient(name string) (destination, error) {
	if c.sending == nil || c.sending.closed {
		return c.send(name)
	}
	path, err := c.Scratch()
	if err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	c.spools = append(c.spools, &spool{scratch.NewWriter(file, 0), file, name})
	return c.spools[len(c.spools)-1], nil
}

func (c *Context) send(name string) (*toClient, error) {
	send := c.host.ToClient
	if c.Spec.Output.ToClient {
		send = func(batch []byte) error { return c.Output.Write(0, batch) }
	}
	if send == nil {
		return nil, fmt.Errorf("this task cannot send %s to the client: give the job an output directory in HDFS", name)
	}
	c.sending = &toClient{send: send}
	return c.sending, send(append([]byte{FileName}, name...))
}

func (c *Context) sendSpools() error {
	for _, s := range c.spools {
		to, err := c.send(s.name)
		if err != nil {
			return err
		}
		file, err := os.Open(s.file.Name())
		if err != nil {
			return err
		}
		_, err = io.Copy(to, file)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

type toClient struct {
	send   func(batch []byte) error
	batch  []byte
	closed bool
}

func (t *toClient) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), fileBuffer)
		t.batch, rest = append(append(t.batch[:0], FileData), rest[:n]...), rest[n:]
		if err := t.send(t.batch); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (t *toClient) Close() error {
	t.closed = true
	return nil
}

func (t *toClient) Abort() {}

type spool struct {
	io.Writer
	file *os.File
	name string
}

func (s *spool) Close() error { return s.file.Close() }
func (s *spool) Abort()       { _ = s.file.Close() }
