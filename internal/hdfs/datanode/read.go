package datanode

import (
	"errors"
	"fmt"
	"io"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// sendfileFrom is the packet size from which sendfile beats a copy.
const sendfileFrom = 32 << 10

func (s *Server) serveRead(conn *transfer.Conn) error {
	var request hdfspb.OpReadBlockProto
	if err := conn.Read(&request); err != nil {
		return refusal(err)
	}
	offset, length := request.GetOffset(), request.GetLen()
	replica, err := s.open(request.GetHeader().GetBaseHeader(), auth.Read, offset, length)
	if err != nil {
		return refusal(err)
	}
	defer replica.Close()
	// Checksums are sent even to a reader that does not ask for them, which then skips them.
	start, end := replica.Scheme.Floor(int64(offset)), min(replica.Scheme.Ceil(int64(offset+length)), replica.Length)
	conn.Timeout = readerTimeout
	conn.Queue(&hdfspb.BlockOpResponseProto{
		Status:             hdfspb.Status_SUCCESS.Enum(),
		ReadOpChecksumInfo: &hdfspb.ReadOpChecksumInfoProto{Checksum: transfer.SchemeProto(replica.Scheme), ChunkOffset: new(uint64(start))},
	})
	if err := sendPackets(conn, replica, start, end); err != nil {
		return err
	}
	var outcome hdfspb.ClientReadStatusProto
	if err = conn.Read(&outcome); outcome.GetStatus() == hdfspb.Status_ERROR_CHECKSUM {
		s.cfg.Store.Suspect(replica.ID)
	}
	return err
}

// open opens a replica that is up to date and holds a range, for the holder of a token.
func (s *Server) open(header *hdfspb.BaseHeaderProto, need auth.Access, offset, length uint64) (*blockstore.Reader, error) {
	if err := s.authorize(header, need); err != nil {
		return nil, err
	}
	replica, err := s.cfg.Store.Open(header.GetBlock().GetBlockId())
	if err != nil {
		return nil, err
	}
	switch held := uint64(replica.Length); {
	case replica.Stamp < header.GetBlock().GetGenerationStamp():
		err = fmt.Errorf("this node's replica of block %d is stale", replica.ID)
	case offset > held || length > held-offset:
		err = fmt.Errorf("this node holds %d bytes of block %d, and not %d from offset %d", held, replica.ID, length, offset)
	case replica.Cuts.Spared(header.GetBlock().GetGenerationStamp()) < int64(offset+length):
		err = fmt.Errorf("block %d was truncated after the version that is asked for, and has other bytes now", replica.ID)
	default:
		return replica, nil
	}
	return nil, errors.Join(err, replica.Close())
}

func sendPackets(conn *transfer.Conn, replica *blockstore.Reader, start, end int64) error {
	size := max(replica.Scheme.Floor(transfer.BufferSize), int64(replica.Scheme.Chunk))
	p := transfer.Packet{Offset: start}
	for ; p.Offset < end; p.Seqno++ {
		next := min(p.Offset+size, end)
		p.Length = int(next - p.Offset)
		var err error
		if p.Sums, err = replica.ReadSums(p.Sums[:0], p.Offset, next); err != nil {
			return err
		}
		if p.Length >= sendfileFrom && replica.CanSend(p.Offset, next) {
			err = conn.StreamPacket(p, func(socket io.Writer) error { return replica.SendData(socket, p.Offset, next) })
		} else {
			err = copyPacket(conn, replica, p)
		}
		if err != nil {
			return err
		}
		p.Offset = next
	}
	if err := conn.QueuePacket(transfer.Packet{Offset: end, Seqno: p.Seqno, Last: true}, nil); err != nil {
		return err
	}
	return conn.Flush()
}

func copyPacket(conn *transfer.Conn, replica *blockstore.Reader, p transfer.Packet) error {
	data := transfer.GetBuffer(p.Length)
	defer transfer.PutBuffer(data)
	if err := replica.ReadData(data, p.Offset); err != nil {
		return err
	}
	// A mismatch marks the replica. The packet still goes, so that the reader
	// meets a checksum error, as it does after sendfile.
	if err := replica.Verify(p.Offset, data, p.Sums); err != nil && !errors.Is(err, blockstore.ErrCorrupt) {
		return err
	}
	return conn.QueuePacket(p, data)
}
