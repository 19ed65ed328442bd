package hdfs

import (
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// directRead is the least room for which a read goes straight to the caller's buffer.
const directRead = 32 << 10

// A blockReader streams a range of one replica. It hands out only verified bytes.
type blockReader struct {
	call   *transfer.Call // nil once the whole range has arrived
	scheme checksum.Scheme
	verify bool

	offset int64  // in the block, of the next byte on the connection
	end    int64  // of the range
	left   int    // bytes of the current packet that are still on the connection
	sums   []byte // their checksums

	buffer []byte
	ready  []byte // verified, and not yet handed out
	skip   int64  // bytes to drop first
}

func (c *Client) readBlock(block *hdfspb.LocatedBlockProto, node *hdfspb.DatanodeInfoProto, offset, length int64) (*blockReader, error) {
	request := &hdfspb.OpReadBlockProto{Header: c.operationHeader(block), Offset: new(uint64(offset)), Len: new(uint64(length))}
	call, err := c.datanodes.Start(c.ctx, c.dataAddress(node), transfer.Timeout(0), func(conn *transfer.Conn) error {
		conn.QueueOp(transfer.OpRead, request)
		return nil
	})
	if err != nil {
		return nil, err
	}
	info := call.Response.GetReadOpChecksumInfo()
	scheme, err := transfer.Scheme(info.GetChecksum())
	if err == nil && int64(info.GetChunkOffset()) != scheme.Floor(offset) {
		err = fmt.Errorf("asked for byte %d, the node starts at %d", offset, info.GetChunkOffset())
	}
	if err != nil {
		call.Close()
		return nil, err
	}
	start := scheme.Floor(offset)
	verify, err := c.cluster.Settings.Bool("hyrax.client.verify-checksums", true) // hyrax fs -ignoreCrc
	return &blockReader{call: call, scheme: scheme, verify: verify || err != nil, offset: start, end: offset + length, skip: offset - start}, nil
}

// read returns at least one byte, or an error. The caller does not ask for any past the range.
func (r *blockReader) read(p []byte) (int, error) {
	for {
		drop := min(r.skip, int64(len(r.ready)))
		if r.ready, r.skip = r.ready[drop:], r.skip-drop; len(r.ready) > 0 {
			n := copy(p, r.ready)
			r.ready = r.ready[n:]
			return n, nil
		}
		if r.left == 0 {
			if err := r.nextPacket(); err != nil {
				return 0, err
			}
		}
		if n := r.fit(len(p)); r.skip == 0 && (n >= directRead || n == r.left) {
			return n, r.receive(p[:n])
		}
		if r.buffer == nil {
			r.buffer = transfer.GetBuffer(max(transfer.BufferSize, r.scheme.Chunk))
		}
		r.ready = r.buffer[:r.fit(len(r.buffer))]
		if err := r.receive(r.ready); err != nil {
			return 0, err
		}
	}
}

// fit returns how much of the current packet, in whole chunks, goes in so much room.
func (r *blockReader) fit(room int) int {
	if r.left <= room {
		return r.left
	}
	return int(r.scheme.Floor(int64(room)))
}

func (r *blockReader) nextPacket() error {
	p, err := r.call.ReadPacket(r.scheme)
	if err != nil {
		return err
	}
	if p.Offset != r.offset || p.Length == 0 || r.scheme.Floor(p.Offset) != p.Offset {
		return fmt.Errorf("the node sent %d bytes at offset %d, where the next byte is %d", p.Length, p.Offset, r.offset)
	}
	r.left, r.sums = p.Length, p.Sums
	return nil
}

func (r *blockReader) receive(data []byte) error {
	if err := r.call.ReadData(data); err != nil {
		return err
	}
	if err := r.scheme.Verify(r.offset, data, r.sums); err != nil && r.verify {
		return err
	}
	r.offset, r.left, r.sums = r.offset+int64(len(data)), r.left-len(data), r.sums[r.scheme.SumsLen(len(data)):]
	if r.left == 0 && r.offset >= r.end {
		r.finish()
	}
	return nil
}

// finish readies the connection for another request. The data is good even if that fails.
func (r *blockReader) finish() {
	p, err := r.call.ReadPacket(r.scheme)
	if err == nil && p.Last && p.Length == 0 && r.call.Send(&hdfspb.ClientReadStatusProto{Status: hdfspb.Status_CHECKSUM_OK.Enum()}) == nil {
		r.call.Reuse()
	} else {
		r.call.Close()
	}
	r.call = nil
}

func (r *blockReader) close() {
	if r.call != nil {
		r.call.Close()
	}
	transfer.PutBuffer(r.buffer)
}
