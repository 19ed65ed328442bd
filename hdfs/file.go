package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const maxLength = 1 << 62

// A File reads a file as long as it was when opened, or lists a directory.
// ReadAt may be called concurrently; the other methods may not.
type File struct {
	client *Client
	name   string
	path   string
	size   int64
	isDir  bool
	info   *FileInfo // nil until it is needed

	mu      sync.Mutex
	blocks  []*hdfspb.LocatedBlockProto // an element is replaced, never changed
	suspect map[string]bool             // nodes that have failed, and are tried last
	closed  bool

	cursor  cursor
	listing listing
}

// Open opens a file or a directory for reading.
func (c *Client) Open(name string) (*File, error) {
	abs, err := c.resolve(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	f := &File{client: c, name: name, path: abs, suspect: map[string]bool{}}
	located, err := c.blockLocations(abs, 0, maxLength)
	if errors.Is(kindOf(rpc.ClassOf(err)), fs.ErrNotExist) { // as it also says of a directory
		if f.info, _ = c.Stat(abs); f.info != nil && f.info.IsDir() {
			f.isDir = true
			return f, nil
		}
	}
	if err == nil {
		f.blocks, f.size, err = c.readableBlocks(located)
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	f.cursor = cursor{file: f, limit: f.size}
	return f, nil
}

func (c *Client) blockLocations(abs string, offset, length uint64) (*hdfspb.LocatedBlocksProto, error) {
	response, err := hdfspb.GetBlockLocations.Call(c.ctx, c.namenode, &hdfspb.GetBlockLocationsRequestProto{Src: &abs, Offset: &offset, Length: &length})
	if err == nil && response.Locations == nil {
		err = fs.ErrNotExist
	}
	return response.GetLocations(), err
}

// A described value is a file's status, or its blocks.
type described interface {
	GetFileEncryptionInfo() *hdfspb.FileEncryptionInfoProto
	GetEcPolicy() *hdfspb.ErasureCodingPolicyProto
}

// checkPlain refuses a file whose blocks are not simply its bytes.
func checkPlain(file described) error {
	if file.GetFileEncryptionInfo() != nil {
		return fmt.Errorf("it is in an encryption zone: %w", errors.ErrUnsupported)
	} else if file.GetEcPolicy() != nil {
		return fmt.Errorf("it is erasure-coded: %w", errors.ErrUnsupported)
	}
	return nil
}

// readableBlocks returns the blocks that cover a file, and their length.
func (c *Client) readableBlocks(located *hdfspb.LocatedBlocksProto) ([]*hdfspb.LocatedBlockProto, int64, error) {
	if err := cmp.Or(checkPlain(located), c.checkTransport()); err != nil {
		return nil, 0, err
	}
	blocks := located.GetBlocks()
	if last := located.GetLastBlock(); last != nil && !located.GetIsLastBlockComplete() {
		if n := len(blocks); n > 0 && blocks[n-1].GetB().GetBlockId() == last.GetB().GetBlockId() {
			blocks = blocks[:n-1]
		}
		last.B.NumBytes = new(c.visibleLength(last))
		blocks = append(blocks, last)
	}
	var length uint64
	for _, block := range blocks {
		if block.GetOffset() != length || block.GetB().GetNumBytes() > maxLength-length {
			return nil, 0, fmt.Errorf("the NameNode lists no block at byte %d", length)
		}
		length += block.GetB().GetNumBytes()
	}
	if length < located.GetFileLength() {
		return nil, 0, fmt.Errorf("the NameNode lists no block at byte %d", length)
	}
	return blocks, int64(length), nil
}

// visibleLength returns how much of a growing block may be read. If no
// DataNode says, it is what the writer last told the NameNode.
func (c *Client) visibleLength(block *hdfspb.LocatedBlockProto) uint64 {
	for _, node := range block.GetLocs() {
		if node.GetId().GetIpcPort() == 0 {
			continue
		}
		datanode := rpc.NewClient(rpc.ClientConfig{
			Addresses: []string{c.address(node, node.GetId().GetIpcPort())}, Protocol: hdfspb.ClientDatanodeProtocol, User: c.User(),
		})
		response, err := hdfspb.GetReplicaVisibleLength.Call(c.ctx, datanode, &hdfspb.GetReplicaVisibleLengthRequestProto{Block: block.GetB()})
		_ = datanode.Close()
		if err == nil {
			return response.GetLength()
		}
	}
	return block.GetB().GetNumBytes()
}

// ReadFile returns all of a file.
func (c *Client) ReadFile(name string) ([]byte, error) {
	f, err := c.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, f.size)
	if _, err := f.ReadAt(data, 0); err != nil {
		return nil, err
	}
	return data, nil
}

// Stat returns a [*FileInfo] for the file's path, with the length that [File.Size] gives.
func (f *File) Stat() (fs.FileInfo, error) {
	if f.info == nil {
		info, err := f.client.Stat(f.path)
		if err != nil {
			return nil, err
		}
		info.status.Length, f.info = new(uint64(f.size)), info
	}
	return f.info, nil
}

// Size returns how many bytes the file has to read.
func (f *File) Size() int64 { return f.size }

// A Block is a part of a file, and where it is kept.
type Block struct {
	Offset, Length int64
	Replicas       []Replica // nearest first
}

// A Replica says which node holds a copy of a block.
type Replica struct {
	Host string
	Node string // the DataNode's UUID
	Rack string
}

// Blocks returns the file's blocks, in order.
func (f *File) Blocks() []Block {
	f.mu.Lock()
	defer f.mu.Unlock()
	return describeBlocks(f.blocks)
}

// Blocks returns those of a closed file that [Client.LocateDir] has listed. For any other it reports false.
func (i *FileInfo) Blocks() ([]Block, bool) {
	located := i.status.GetLocations()
	if located == nil || located.GetUnderConstruction() || checkPlain(located) != nil {
		return nil, false
	}
	return describeBlocks(located.GetBlocks()), true
}

func describeBlocks(located []*hdfspb.LocatedBlockProto) []Block {
	blocks := make([]Block, len(located))
	for i, block := range located {
		blocks[i] = Block{Offset: int64(block.GetOffset()), Length: int64(block.GetB().GetNumBytes())}
		for _, node := range block.GetLocs() {
			blocks[i].Replicas = append(blocks[i].Replicas, Replica{Host: node.GetId().GetHostName(), Node: node.GetId().GetDatanodeUuid(), Rack: node.GetLocation()})
		}
	}
	return blocks
}

func (f *File) checkReadable(op string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return pathError(op, f.name, fs.ErrClosed)
	} else if f.isDir {
		return pathError(op, f.name, syscall.EISDIR)
	}
	return nil
}

// Read implements [io.Reader]. A buffer of 64 KiB or more is filled straight from the network.
func (f *File) Read(p []byte) (int, error) {
	if err := f.checkReadable("read"); err != nil {
		return 0, err
	}
	return f.cursor.Read(p)
}

// ReadAt implements [io.ReaderAt]. It fetches only the range that it is asked for.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.checkReadable("read"); err != nil {
		return 0, err
	}
	if offset < 0 {
		return 0, pathError("read", f.name, fs.ErrInvalid)
	}
	length := min(int64(len(p)), max(0, f.size-offset))
	c := cursor{file: f, offset: offset, limit: offset + length}
	defer c.release()
	n, err := io.ReadFull(&c, p[:length])
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Seek implements [io.Seeker].
func (f *File) Seek(offset int64, whence int) (int64, error) {
	if err := f.checkReadable("seek"); err != nil {
		return 0, err
	}
	switch whence {
	case io.SeekStart:
	case io.SeekCurrent:
		offset += f.cursor.offset
	case io.SeekEnd:
		offset += f.size
	default:
		offset = -1
	}
	if offset < 0 {
		return 0, pathError("seek", f.name, fs.ErrInvalid)
	}
	f.cursor.seek(offset)
	return offset, nil
}

// WriteTo implements [io.WriterTo].
func (f *File) WriteTo(w io.Writer) (int64, error) {
	buf := transfer.GetBuffer(transfer.BufferSize)
	defer transfer.PutBuffer(buf)
	return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{f}, buf)
}

// Close releases the file's connection.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return pathError("close", f.name, fs.ErrClosed)
	}
	f.closed = true
	f.cursor.release()
	return nil
}
