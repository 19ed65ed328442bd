package datanode

import (
	"crypto/md5"
	"encoding/binary"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// serveChecksum sums up the stored checksums of a block, or of its first bytes.
func (s *Server) serveChecksum(conn *transfer.Conn) error {
	var request hdfspb.OpBlockChecksumProto
	if err := conn.Read(&request); err != nil {
		return refusal(err)
	}
	length, options := request.GetHeader().GetBlock().GetNumBytes(), request.GetBlockChecksumOptions()
	replica, err := s.open(request.GetHeader(), auth.Read, 0, length)
	if err != nil {
		return refusal(err)
	}
	defer replica.Close()
	var sum []byte
	switch kind, stripe := options.GetBlockChecksumType(), options.GetStripeLength(); {
	case stripe != 0 && stripe < length:
		return unsupported("the checksums of stripes")
	case kind == hdfspb.BlockChecksumTypeProto_MD5CRC:
		digest := md5.New()
		err = replica.Sums(int64(length), func(sums []byte) { digest.Write(sums) })
		sum = digest.Sum(nil)
	case kind == hdfspb.BlockChecksumTypeProto_COMPOSITE_CRC:
		sum, err = composite(replica, int64(length))
	default:
		return unsupported("the block checksum " + kind.String())
	}
	if err != nil {
		return refusal(err)
	}
	response, scheme := success(), transfer.SchemeProto(replica.Scheme)
	response.ChecksumResponse = &hdfspb.OpBlockChecksumResponseProto{
		BytesPerCrc: scheme.BytesPerChecksum, CrcType: scheme.Type, BlockChecksum: sum, BlockChecksumOptions: options,
		CrcPerBlock: new(uint64(replica.Scheme.Ceil(replica.Length)) / uint64(replica.Scheme.Chunk)), // of all of it, as on Apache's nodes
	}
	return conn.Send(response)
}

func composite(replica *blockstore.Reader, length int64) ([]byte, error) {
	crc, chunk, left := checksum.Composite{Type: replica.Scheme.Type}, replica.Scheme.Chunk, length
	err := replica.Sums(length, func(sums []byte) {
		n := min(left, int64(len(sums)/checksum.Size)*int64(chunk))
		crc.AddChunks(sums, chunk, n)
		left -= n
	})
	return binary.BigEndian.AppendUint32(nil, crc.Sum), err
}
