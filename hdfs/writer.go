package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// CreateOptions say how a file is made. For a zero field the client's
// settings decide, and then the cluster's.
type CreateOptions struct {
	Overwrite   bool        // replace a file that exists, rather than fail
	NoParents   bool        // fail if the directory is missing, rather than make it
	Perm        fs.FileMode // before the umask; zero means 0666
	BlockSize   int64
	Replication int
	// DropBehind hints that the file is not worth its place in the nodes' page caches.
	// The setting dfs.client.cache.drop.behind.writes overrules it.
	DropBehind bool
}

// A Writer writes a new file. The file is whole only if Close returns nil.
// After any error, every later call returns that error.
type Writer struct {
	client *Client
	name   string
	path   string
	fileID uint64
	layout layout.Layout

	buffer []byte // the bytes that are not yet sent, from a chunk boundary
	offset int64  // of the buffer, in the current block

	pipeline *pipeline                  // of the current block, once it has one
	previous *hdfspb.ExtendedBlockProto // the last finished block
	excluded []*hdfspb.DatanodeInfoProto

	err    error
	closed bool
}

// Create makes a file, and any missing parents. It fails if the file exists.
func (c *Client) Create(name string) (*Writer, error) { return c.CreateWith(name, CreateOptions{}) }

// CreateWith is Create with options.
func (c *Client) CreateWith(name string, options CreateOptions) (*Writer, error) {
	perm := cmp.Or(options.Perm, 0o666)
	masked, maskErr := layout.Mask(perm, c.cluster.Settings)
	l, err := c.layout(options)
	if err = cmp.Or(maskErr, err); err != nil {
		return nil, pathError("create", name, err)
	}
	flags := hdfspb.CreateFlagProto_CREATE
	if options.Overwrite {
		flags |= hdfspb.CreateFlagProto_OVERWRITE
	}
	w := &Writer{client: c, name: name, layout: l}
	response, err := call(c, "create", name, hdfspb.Create, func(abs *string) *hdfspb.CreateRequestProto {
		w.path = *abs
		return &hdfspb.CreateRequestProto{
			Src: abs, Masked: permissionProto(masked), Unmasked: permissionProto(perm), ClientName: &c.name,
			CreateFlag: new(uint32(flags)), CreateParent: new(!options.NoParents),
			Replication: new(uint32(l.Replication)), BlockSize: new(uint64(l.BlockSize)),
		}
	})
	if err != nil {
		return nil, err
	}
	if err := checkPlain(response.GetFs()); err != nil {
		return nil, errors.Join(pathError("create", name, err), c.Remove(name))
	}
	w.fileID, w.buffer = response.GetFs().GetFileId(), transfer.GetBuffer(0)
	c.holdLease()
	return w, nil
}

// WriteFile makes a file that holds data, in place of any that exists.
func (c *Client) WriteFile(name string, data []byte) error {
	w, err := c.CreateWith(name, CreateOptions{Overwrite: true})
	if err != nil {
		return err
	}
	_, err = w.Write(data)
	return cmp.Or(err, w.Close())
}

// packetSize returns how much the next packet may hold.
func (w *Writer) packetSize() int {
	return int(min(w.layout.Scheme.Floor(transfer.BufferSize), w.layout.BlockSize-w.offset))
}

// Write implements [io.Writer]. It buffers, and sends large writes without copying them.
func (w *Writer) Write(p []byte) (int, error) {
	total := len(p)
	for len(p) > 0 && w.err == nil {
		size := w.packetSize()
		if len(w.buffer) == 0 && len(p) >= size {
			if w.sendFull(p[:size]); w.err == nil {
				p = p[size:]
			}
			continue
		}
		n := copy(w.buffer[len(w.buffer):size], p)
		p = p[n:]
		w.filled(n)
	}
	return total - len(p), w.err
}

// ReadFrom implements [io.ReaderFrom]. An error from r leaves the Writer usable.
func (w *Writer) ReadFrom(r io.Reader) (total int64, err error) {
	for w.err == nil && err == nil {
		var n int
		n, err = r.Read(w.buffer[len(w.buffer):w.packetSize()])
		total += int64(n)
		w.filled(n)
	}
	if err == io.EOF { //nolint:errorlint // only the bare one is a clean end
		err = nil
	}
	return total, cmp.Or(w.err, err)
}

// filled takes n more bytes into the buffer, and sends it if it is full.
func (w *Writer) filled(n int) {
	if w.buffer = w.buffer[:len(w.buffer)+n]; len(w.buffer) == w.packetSize() {
		w.sendFull(w.buffer)
		w.buffer = w.buffer[:0]
	}
}

func (w *Writer) sendFull(data []byte) {
	end := w.offset + int64(len(data))
	if end == w.layout.BlockSize {
		w.fail("write", w.send(data, endBlock))
		end = 0
	} else {
		w.fail("write", w.send(data, goOn))
	}
	w.offset = end
}

// Sync makes what has been written durable and visible to new readers, as Hadoop's hsync does.
func (w *Writer) Sync() error {
	if w.err != nil {
		return w.err
	}
	length := int64(-1) // no block is open
	if w.pipeline != nil || len(w.buffer) > 0 {
		if err := w.send(w.buffer, syncBlock); err != nil {
			w.fail("sync", err)
			return w.err
		}
		// A partial chunk is sent again with what follows it, under one checksum.
		length = w.offset + int64(len(w.buffer))
		whole := w.layout.Scheme.Floor(int64(len(w.buffer)))
		w.offset, w.buffer = w.offset+whole, append(w.buffer[:0], w.buffer[whole:]...)
	} else if w.previous != nil {
		length = int64(w.previous.GetNumBytes())
	}
	request := &hdfspb.FsyncRequestProto{Src: &w.path, Client: &w.client.name, LastBlockLength: &length, FileId: &w.fileID}
	_, err := hdfspb.Fsync.Call(w.client.ctx, w.client.namenode, request)
	w.fail("sync", err)
	return w.err
}

// Close finishes the file. On Hyrax the file is then durable.
func (w *Writer) Close() error {
	if w.err == nil && (w.pipeline != nil || len(w.buffer) > 0) {
		w.fail("close", w.send(w.buffer, endBlock))
	}
	if w.err == nil {
		w.fail("close", w.complete())
	}
	err := w.err
	w.Abort()
	return err
}

// Abort stops writing and leaves the file unfinished, for the caller to remove.
// After Close it does nothing, so it can be deferred.
func (w *Writer) Abort() {
	if w.closed {
		return
	}
	w.closed = true
	w.fail("write", fs.ErrClosed)
	transfer.PutBuffer(w.buffer)
	w.buffer = nil
	w.client.leases.release()
}

// fail records the first error.
func (w *Writer) fail(op string, err error) {
	if w.err == nil && err != nil {
		if _, midBlock := errors.AsType[*nodeError](err); midBlock && w.pipeline != nil {
			err = fmt.Errorf("%w. A node failed in the middle of a block: write the file again", err)
		}
		w.err = pathError(op, w.name, w.client.cause(err))
		if w.pipeline != nil {
			w.pipeline.close()
			w.pipeline = nil
		}
	}
}
