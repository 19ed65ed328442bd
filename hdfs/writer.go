package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const discardTimeout = 10 * time.Second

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

// A Writer writes a file. The file is whole only if Close returns nil.
// It outlives the failure of all but one of a block's nodes. After any error, every later call returns that error.
type Writer struct {
	client  *Client
	name    string
	path    string
	fileID  uint64
	info    *FileInfo
	layout  layout.Layout
	created bool

	buffer []byte // the bytes that are not yet sent, from a chunk boundary or from where an append began
	offset int64  // of the buffer, in the current block

	block    *blockWriter               // nil between blocks
	previous *hdfspb.ExtendedBlockProto // the last finished block, or the one that an append found
	excluded []*hdfspb.DatanodeInfoProto

	err    error
	closed bool
	whole  bool // Close has succeeded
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
	w := &Writer{client: c, name: name, layout: l, created: true}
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
	w.open(response.GetFs())
	return w, nil
}

func (w *Writer) open(status *hdfspb.HdfsFileStatusProto) {
	w.fileID, w.buffer, w.info = status.GetFileId(), transfer.GetBuffer(0), &FileInfo{path: w.path, status: status}
	w.client.holdLease()
}

// Opened describes the file as it was when it was created, or opened for appending.
func (w *Writer) Opened() *FileInfo { return w.info }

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
	if rest := w.layout.Scheme.Ceil(w.offset) - w.offset; rest > 0 { // an append first fills the last chunk
		return int(rest)
	}
	return int(min(w.layout.Scheme.Floor(transfer.BufferSize), w.layout.BlockSize-w.offset))
}

// Write implements [io.Writer]. It buffers; see [Writer.Flush].
func (w *Writer) Write(p []byte) (int, error) {
	total := len(p)
	for len(p) > 0 && w.err == nil {
		n := copy(w.buffer[len(w.buffer):w.packetSize()], p)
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
	if w.buffer = w.buffer[:len(w.buffer)+n]; len(w.buffer) < w.packetSize() {
		return
	}
	if end := w.offset + int64(len(w.buffer)); end == w.layout.BlockSize {
		w.fail("write", w.send(endBlock))
		w.offset, w.buffer = 0, w.buffer[:0]
	} else {
		w.fail("write", w.send(goOn))
		w.offset, w.buffer = end, transfer.GetBuffer(0) // the packet has the old one
	}
}

// Flush makes what has been written visible to new readers, as Hadoop's hflush
// does. It is then on every node of the block, but perhaps not on their disks.
func (w *Writer) Flush() error {
	if w.flush("flush", flushBlock); w.err == nil && w.block != nil && !w.block.announced {
		w.block.announced = true
		w.announce("flush", -1)
	}
	return w.err
}

// Sync makes what has been written durable and visible to new readers, as
// Hadoop's hsync does, and brings the file's listed size up to date.
func (w *Writer) Sync() error {
	if w.flush("sync", syncBlock); w.err != nil {
		return w.err
	}
	length := int64(-1)
	if w.block != nil {
		length = w.block.sentBytes
	} else if w.previous != nil {
		length = int64(w.previous.GetNumBytes())
	}
	w.announce("sync", length)
	return w.err
}

// started reports whether the current block has been given any bytes.
func (w *Writer) started() bool {
	return len(w.buffer) > 0 || w.block != nil && w.block.pipeline != nil
}

func (w *Writer) flush(op string, then action) {
	if w.err != nil || !w.started() {
		return
	}
	w.fail(op, w.send(then))
	// A partial chunk is sent again with what follows it, under one checksum.
	whole := max(0, w.layout.Scheme.Floor(w.offset+int64(len(w.buffer)))-w.offset)
	w.offset, w.buffer = w.offset+whole, append(w.buffer[:0], w.buffer[whole:]...)
}

// announce has the NameNode persist the file's blocks, and the last one's length unless that is -1.
func (w *Writer) announce(op string, length int64) {
	request := &hdfspb.FsyncRequestProto{Src: &w.path, Client: &w.client.name, LastBlockLength: &length, FileId: &w.fileID}
	_, err := hdfspb.Fsync.Call(w.client.ctx, w.client.namenode, request)
	w.fail(op, err)
}

// Close finishes the file. On Hyrax the file is then durable.
func (w *Writer) Close() error {
	if w.err == nil && w.started() {
		w.fail("close", w.send(endBlock))
	}
	if w.err == nil {
		w.fail("close", w.complete())
	}
	err := w.err
	w.whole = w.whole || err == nil
	w.Abort()
	return err
}

// Discard is Abort, and also takes back what was written: a new file is removed, and an append is cut off. It does
// nothing to a file that has been closed, or taken from this writer. It runs even if the client's context has ended. Only Hyrax serves it.
func (w *Writer) Discard() error {
	if w.Abort(); w.whole {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.client.ctx), discardTimeout)
	defer cancel()
	request := &commit.UndoRequest{File: w.fileID, Path: w.path, Client: w.client.name, Created: w.created, Length: w.info.Size()}
	_, err := commit.UndoMethod.Call(ctx, w.client.namenode, request)
	if err = pathError("discard", w.name, err); rpc.ClassOf(err) == commit.NotHolderClass || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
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
		w.err = pathError(op, w.name, w.client.cause(err))
		if w.block != nil {
			w.block.disconnect()
			w.block = nil
		}
	}
}
