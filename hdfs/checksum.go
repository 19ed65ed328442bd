package hdfs

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// A Checksum is a file's, as Hadoop names and encodes it.
type Checksum struct {
	Algorithm string // such as MD5-of-0MD5-of-512CRC32C, or COMPOSITE-CRC32C
	Bytes     []byte
}

// ChecksumOptions say which checksum to take.
type ChecksumOptions struct {
	// Composite asks for the CRC of the file's bytes, which does not depend on its
	// block size. So does dfs.checksum.combine.mode=COMPOSITE_CRC.
	Composite bool
	// Length, unless zero, takes the checksum of only so many bytes.
	Length int64
}

// Checksum has the nodes sum up a closed file's stored checksums. No data is read.
func (c *Client) Checksum(name string) (Checksum, error) {
	return c.ChecksumWith(name, ChecksumOptions{})
}

// ChecksumWith is Checksum with options.
func (c *Client) ChecksumWith(name string, options ChecksumOptions) (Checksum, error) {
	sum, err := c.checksum(name, options)
	return sum, pathError("checksum", name, c.cause(err))
}

// blockSum is a node's answer for so many bytes of a block.
type blockSum struct {
	*hdfspb.OpBlockChecksumResponseProto
	length int64
}

func (c *Client) checksum(name string, options ChecksumOptions) (Checksum, error) {
	kind, combine := hdfspb.BlockChecksumTypeProto_MD5CRC, combineMD5
	switch mode := c.cluster.Settings.String("dfs.checksum.combine.mode", "MD5MD5CRC"); {
	case options.Composite || mode == "COMPOSITE_CRC":
		kind, combine = hdfspb.BlockChecksumTypeProto_COMPOSITE_CRC, combineCRC
	case mode != "MD5MD5CRC":
		return Checksum{}, fmt.Errorf("dfs.checksum.combine.mode is %s: set it to MD5MD5CRC or COMPOSITE_CRC", mode)
	}
	abs, err := c.resolve(name)
	left := cmp.Or(options.Length, maxLength)
	if err != nil || left < 0 {
		return Checksum{}, cmp.Or(err, errors.New("the length is negative"))
	}
	located, err := c.blockLocations(abs, 0, uint64(left))
	if err != nil {
		return Checksum{}, err
	} else if located.GetUnderConstruction() {
		return Checksum{}, errors.New("it is being written")
	}
	blocks := located.GetBlocks()
	if err := cmp.Or(checkPlain(located), c.checkTransport()); err != nil {
		return Checksum{}, err
	}
	var sums []blockSum
	for _, block := range blocks {
		length := min(left, int64(block.GetB().GetNumBytes()))
		block.B.NumBytes, left = new(uint64(length)), left-length
		sum, err := c.blockChecksum(block, kind)
		if err != nil {
			return Checksum{}, err
		}
		if sums = append(sums, blockSum{sum, length}); sum.GetCrcType() != sums[0].GetCrcType() {
			return Checksum{}, fmt.Errorf("its blocks have both CRC32 and CRC32C checksums: %w", errors.ErrUnsupported)
		}
	}
	if len(sums) == 0 { // in either mode
		return md5Checksum(0, 0, hdfspb.ChecksumTypeProto_CHECKSUM_CRC32, nil), nil
	}
	return combine(sums)
}

func (c *Client) blockChecksum(block *hdfspb.LocatedBlockProto, kind hdfspb.BlockChecksumTypeProto) (*hdfspb.OpBlockChecksumResponseProto, error) {
	request := &hdfspb.OpBlockChecksumProto{
		Header: c.operationHeader(block).BaseHeader, BlockChecksumOptions: &hdfspb.BlockChecksumOptionsProto{BlockChecksumType: &kind},
	}
	size := md5.Size
	if kind == hdfspb.BlockChecksumTypeProto_COMPOSITE_CRC {
		size = checksum.Size
	}
	failures := []error{fmt.Errorf("no node gives the checksum of block %d", block.GetB().GetBlockId())}
	for _, node := range block.GetLocs() {
		call, err := c.datanodes.Start(c.ctx, c.dataAddress(node), transfer.Timeout(0), func(conn *transfer.Conn) error {
			conn.QueueOp(transfer.OpChecksum, request)
			return nil
		})
		if err == nil {
			call.Reuse()
			if sum := call.Response.GetChecksumResponse(); len(sum.GetBlockChecksum()) == size {
				return sum, nil
			}
			err = fmt.Errorf("it does not know the checksum %v", kind)
		}
		failures = append(failures, &nodeError{node, err})
	}
	return nil, errors.Join(failures...)
}

func combineMD5(sums []blockSum) (Checksum, error) {
	var digests []byte
	for _, sum := range sums {
		if sum.GetBytesPerCrc() != sums[0].GetBytesPerCrc() {
			return Checksum{}, errors.New("its blocks differ in dfs.bytes-per-checksum: use the mode COMPOSITE_CRC")
		}
		digests = append(digests, sum.GetBlockChecksum()...)
	}
	var perBlock uint64
	if len(sums) > 1 {
		perBlock = sums[0].GetCrcPerBlock()
	}
	return md5Checksum(sums[0].GetBytesPerCrc(), perBlock, sums[0].GetCrcType(), digests), nil
}

func md5Checksum(chunk uint32, perBlock uint64, crc hdfspb.ChecksumTypeProto, digests []byte) Checksum {
	// Hadoop hashes all of a buffer that doubles from 32 bytes.
	padded := make([]byte, 1<<bits.Len(uint(max(32, len(digests))-1)))
	copy(padded, digests)
	digest := md5.Sum(padded)
	return Checksum{
		Algorithm: fmt.Sprintf("MD5-of-%dMD5-of-%d%s", perBlock, chunk, crcName(crc)),
		Bytes:     append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, chunk), perBlock), digest[:]...),
	}
}

func combineCRC(sums []blockSum) (Checksum, error) {
	crc := checksum.Composite{Type: checksum.Type(sums[0].GetCrcType())}
	for _, sum := range sums {
		crc.Add(binary.BigEndian.Uint32(sum.GetBlockChecksum()), sum.length)
	}
	return Checksum{Algorithm: "COMPOSITE-" + crcName(sums[0].GetCrcType()), Bytes: binary.BigEndian.AppendUint32(nil, crc.Sum)}, nil
}

func crcName(crc hdfspb.ChecksumTypeProto) string {
	return strings.TrimPrefix(crc.String(), "CHECKSUM_")
}
