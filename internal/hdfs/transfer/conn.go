// Package transfer is the codec of HDFS's data transfer protocol, version 28,
// for clients and DataNodes alike. Numbers are big-endian.
//
//	request   version (2) | op (1) | message
//	message   varint length | protobuf
//	packet    length (4) | header length (2) | PacketHeaderProto | checksums | data
//
// A packet's length counts itself, the checksums and the data. A read is a
// request, a response, packets up to an empty last one, and the reader's
// status. A write is a request, a response, and packets that are each acked.
package transfer

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// Version is the only version of the protocol that Hadoop 2 and 3 speak.
const Version = 28

// MaxMessage is the length of the longest message. A packet's data is not in one.
const MaxMessage = 256 << 10

// Op is the kind of a request.
type Op byte

// The requests that Hyrax serves.
const (
	OpWrite    Op = 80
	OpRead     Op = 81
	OpChecksum Op = 85
	OpTransfer Op = 86
)

// String returns Hadoop's name for the op.
func (op Op) String() string {
	names := [...]string{
		"WRITE_BLOCK", "READ_BLOCK", "READ_METADATA", "REPLACE_BLOCK", "COPY_BLOCK", "BLOCK_CHECKSUM", "TRANSFER_BLOCK",
		"REQUEST_SHORT_CIRCUIT_FDS", "RELEASE_SHORT_CIRCUIT_FDS", "REQUEST_SHORT_CIRCUIT_SHM", "BLOCK_GROUP_CHECKSUM",
	}
	if i := int(op) - int(OpWrite); i >= 0 && i < len(names) {
		return names[i]
	}
	return fmt.Sprintf("op %d", byte(op))
}

// Timeout is how long to wait on a pipeline of so many nodes. Each node waits
// less than the one before it, so the one next to a silent node names it first.
func Timeout(nodes int) time.Duration {
	return time.Minute + time.Duration(nodes)*5*time.Second
}

// Message is a protobuf message with vtprotobuf's methods.
type Message interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// A Conn frames one connection. What is queued goes out with the next Flush, or
// with the next large packet. One goroutine may read while another writes.
type Conn struct {
	// Timeout bounds each read of a message or a packet, and each write.
	Timeout time.Duration
	// Silence, unless zero, bounds reads instead. It is for a peer that pulses.
	Silence time.Duration

	socket net.Conn
	in     *bufio.Reader
	frame  []byte // the last message, or packet header and checksums
	out    []byte
	outErr error
}

// NewConn takes over a socket.
func NewConn(socket net.Conn) *Conn {
	return &Conn{Timeout: Timeout(0), socket: socket, in: bufio.NewReaderSize(socket, 8<<10)}
}

// Close closes the socket. It may be called at any time, to stop a read or a write.
func (c *Conn) Close() error { return c.socket.Close() }

// Drain reads what the peer still sends, for a short time, so that closing
// does not reset the connection before the peer has read the last reply.
func (c *Conn) Drain() {
	if tcp, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = tcp.CloseWrite()
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(2 * time.Second))
	_, _ = io.Copy(io.Discard, c.socket)
}

// A deadline can only fail to be set on a closed socket, which the read or write then reports.
func (c *Conn) startRead() {
	_ = c.socket.SetReadDeadline(time.Now().Add(cmp.Or(c.Silence, c.Timeout)))
}
func (c *Conn) startWrite() { _ = c.socket.SetWriteDeadline(time.Now().Add(c.Timeout)) }

func (c *Conn) readFrame(n int) ([]byte, error) {
	c.frame = slices.Grow(c.frame[:0], n)[:n]
	_, err := io.ReadFull(c.in, c.frame)
	return c.frame, unexpected(err)
}

var errHungUp = errors.New("the other end closed the connection")

// unexpected keeps the end of a connection from passing for the end of a file.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errHungUp
	}
	return err
}

// A VersionError means that the peer speaks another protocol.
type VersionError struct{ Got uint16 }

func (e *VersionError) Error() string {
	if e.Got == 0xDEAD { // the start of the SASL handshake's magic number
		return "SASL on block transfers is not supported: unset dfs.data.transfer.protection"
	}
	return fmt.Sprintf("this port speaks HDFS data transfer version %d, not %d", Version, e.Got)
}

// ReadOp reads the start of a request. Its message comes next.
func (c *Conn) ReadOp() (Op, error) {
	c.startRead()
	head, err := c.readFrame(3)
	if err != nil {
		return 0, err
	}
	if version := binary.BigEndian.Uint16(head); version != Version {
		return 0, &VersionError{Got: version}
	}
	return Op(head[2]), nil
}

// QueueOp queues a request.
func (c *Conn) QueueOp(op Op, m Message) {
	c.out = append(c.out, 0, Version, byte(op))
	c.Queue(m)
}

// Queue queues a message.
func (c *Conn) Queue(m Message) {
	size := m.SizeVT()
	c.out = binary.AppendUvarint(c.out, uint64(size))
	c.marshal(m, size)
}

func (c *Conn) marshal(m Message, size int) {
	c.out = slices.Grow(c.out, size)[:len(c.out)+size]
	if _, err := m.MarshalToSizedBufferVT(c.out); err != nil {
		c.outErr = err
	}
}

// Send queues a message and flushes.
func (c *Conn) Send(m Message) error {
	c.Queue(m)
	return c.Flush()
}

// Flush writes what is queued.
func (c *Conn) Flush() error { return c.flush(nil) }

func (c *Conn) flush(data []byte) error {
	if c.outErr != nil || len(c.out) == 0 {
		return c.outErr
	}
	c.startWrite()
	if len(data) == 0 {
		_, c.outErr = c.socket.Write(c.out)
	} else {
		_, c.outErr = (&net.Buffers{c.out, data}).WriteTo(c.socket)
	}
	c.out = c.out[:0]
	return c.outErr
}

// Read reads a message.
func (c *Conn) Read(m Message) error {
	c.startRead()
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return unexpected(err)
	}
	if size > MaxMessage {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", size, MaxMessage)
	}
	frame, err := c.readFrame(int(size))
	if err != nil {
		return err
	}
	return m.UnmarshalVT(frame)
}

// A StatusError is a node's refusal of a request.
type StatusError struct {
	Status  hdfspb.Status
	Message string
	BadLink string // the later node of a pipeline that is to blame, if any
}

func (e *StatusError) Error() string {
	if e.Message == "" {
		return "status " + e.Status.String()
	}
	return e.Message
}

// Response gives the refusal as it is sent.
func (e *StatusError) Response() *hdfspb.BlockOpResponseProto {
	return &hdfspb.BlockOpResponseProto{Status: &e.Status, Message: &e.Message, FirstBadLink: &e.BadLink}
}

// ReadResponse reads the answer to a request. A refusal is a *StatusError.
func (c *Conn) ReadResponse() (*hdfspb.BlockOpResponseProto, error) {
	response := &hdfspb.BlockOpResponseProto{}
	if err := c.Read(response); err != nil {
		return nil, err
	}
	for response.GetStatus() == hdfspb.Status_IN_PROGRESS {
		response.Reset()
		if err := c.Read(response); err != nil {
			return nil, err
		}
	}
	if response.GetStatus() != hdfspb.Status_SUCCESS {
		return nil, &StatusError{Status: response.GetStatus(), Message: response.GetMessage(), BadLink: response.GetFirstBadLink()}
	}
	return response, nil
}
