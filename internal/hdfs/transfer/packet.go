package transfer

import (
	"encoding/binary"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

const (
	// MaxPacket is the most checksums and data that one packet may carry, as in Hadoop.
	MaxPacket = 16 << 20
	// Heartbeat is the sequence number of the empty packet that keeps an idle pipeline open.
	Heartbeat = -1

	// copyLimit is the most data that is copied to the queue, to share a write with its neighbours.
	copyLimit = 32 << 10
)

// A Packet is all of a packet but its data.
type Packet struct {
	Offset int64
	Seqno  int64
	Length int  // of the data
	Last   bool // ends the block, or the read
	Sync   bool // must be durable before it is acked
	Sums   []byte
}

// ReadPacket reads up to a packet's data, which ReadData must then consume.
// Its Sums last until the next message or packet is read.
func (c *Conn) ReadPacket(scheme checksum.Scheme) (Packet, error) {
	c.startRead()
	lengths, err := c.readFrame(6)
	if err != nil {
		return Packet{}, err
	}
	payload := int64(binary.BigEndian.Uint32(lengths)) - 4
	if payload < 0 || payload > MaxPacket {
		return Packet{}, fmt.Errorf("a packet of %d bytes is outside the limit of %d", payload, MaxPacket)
	}
	encoded, err := c.readFrame(int(binary.BigEndian.Uint16(lengths[4:])))
	if err != nil {
		return Packet{}, err
	}
	var header hdfspb.PacketHeaderProto
	if err := header.UnmarshalVT(encoded); err != nil {
		return Packet{}, fmt.Errorf("malformed packet header: %w", err)
	}
	p := Packet{
		Offset: header.GetOffsetInBlock(), Seqno: header.GetSeqno(), Length: int(header.GetDataLen()),
		Last: header.GetLastPacketInBlock(), Sync: header.GetSyncBlock(),
	}
	if p.Offset < 0 || p.Length < 0 || p.Length > MaxPacket || payload != int64(p.Length+scheme.SumsLen(p.Length)) {
		return Packet{}, fmt.Errorf("a packet of %d bytes cannot hold %d bytes of data at offset %d", payload, p.Length, p.Offset)
	}
	p.Sums, err = c.readFrame(scheme.SumsLen(p.Length))
	return p, err
}

// Arrives reports whether there is more to read within a time.
func (c *Conn) Arrives(within time.Duration) bool {
	if c.in.Buffered() == 0 {
		_ = c.socket.SetReadDeadline(time.Now().Add(within))
		_, _ = c.in.Peek(1) // the next read meets any error but the deadline's
	}
	return c.in.Buffered() > 0
}

// ReadData fills data with the next bytes of the current packet.
func (c *Conn) ReadData(data []byte) error {
	if len(data) > c.in.Buffered() {
		c.startRead()
	}
	_, err := io.ReadFull(c.in, data)
	return unexpected(err)
}

func (c *Conn) queueHeader(p Packet) {
	header := hdfspb.PacketHeaderProto{
		OffsetInBlock: &p.Offset, Seqno: &p.Seqno, LastPacketInBlock: &p.Last, DataLen: new(int32(p.Length)),
	}
	if p.Sync { // Hadoop leaves the field out otherwise, and so has headers of one size
		header.SyncBlock = &p.Sync
	}
	size := header.SizeVT()
	c.out = binary.BigEndian.AppendUint32(c.out, uint32(4+len(p.Sums)+p.Length))
	c.out = binary.BigEndian.AppendUint16(c.out, uint16(size))
	c.marshal(&header, size)
	c.out = append(c.out, p.Sums...)
}

// QueuePacket queues a small packet, and writes a large one without copying
// its data. It ignores p.Length.
func (c *Conn) QueuePacket(p Packet, data []byte) error {
	p.Length = len(data)
	c.queueHeader(p)
	if len(c.out)+len(data) > copyLimit {
		return c.flush(data)
	}
	c.out = append(c.out, data...)
	return c.outErr
}

// StreamPacket writes a packet whose data send writes straight to the socket.
func (c *Conn) StreamPacket(p Packet, send func(socket io.Writer) error) error {
	c.queueHeader(p)
	if err := c.Flush(); err != nil {
		return err
	}
	c.outErr = send(c.socket)
	return c.outErr
}

// Scheme converts a checksum's description, and refuses one that Hyrax cannot verify.
func Scheme(p *hdfspb.ChecksumProto) (checksum.Scheme, error) {
	scheme := checksum.Scheme{Chunk: int(p.GetBytesPerChecksum())}
	if t := p.GetType(); t == hdfspb.ChecksumTypeProto_CHECKSUM_CRC32 || t == hdfspb.ChecksumTypeProto_CHECKSUM_CRC32C {
		scheme.Type = checksum.Type(t)
	}
	return scheme, scheme.Validate()
}

// SchemeProto reverses Scheme.
func SchemeProto(scheme checksum.Scheme) *hdfspb.ChecksumProto {
	return &hdfspb.ChecksumProto{Type: new(hdfspb.ChecksumTypeProto(scheme.Type)), BytesPerChecksum: new(uint32(scheme.Chunk))}
}

// BufferSize is the capacity of a pooled buffer: large enough to make system
// calls rare, and small enough to stay in a processor's cache.
const BufferSize = 512 << 10

var buffers = sync.Pool{New: func() any { return new([BufferSize]byte) }}

// GetBuffer returns n bytes of scratch space, from a pool if they fit.
func GetBuffer(n int) []byte {
	if n > BufferSize {
		return make([]byte, n)
	}
	return buffers.Get().(*[BufferSize]byte)[:n]
}

// PutBuffer gives back what GetBuffer returned. It takes nil too.
func PutBuffer(buf []byte) {
	if cap(buf) == BufferSize {
		buffers.Put((*[BufferSize]byte)(buf[:BufferSize]))
	}
}
