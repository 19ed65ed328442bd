package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// layout is how a new file is stored.
type layout struct {
	blockSize   int64
	replication int
	scheme      checksum.Scheme
}

// layout takes each value from the options, else the client's settings, else the cluster.
func (c *Client) layout(options CreateOptions) (layout, error) {
	defaults, err := c.serverDefaults()
	if err = cmp.Or(err, c.checkTransport()); err != nil {
		return layout{}, err
	}
	settings := c.cluster.Settings
	blockSize, blockErr := settings.Bytes("dfs.blocksize", int64(defaults.GetBlockSize()))
	replication, replicationErr := settings.Int("dfs.replication", int64(defaults.GetReplication()))
	chunk, chunkErr := settings.Int("dfs.bytes-per-checksum", int64(defaults.GetBytesPerChecksum()))
	if err := errors.Join(blockErr, replicationErr, chunkErr); err != nil {
		return layout{}, err
	}
	l := layout{
		blockSize:   cmp.Or(options.BlockSize, blockSize),
		replication: cmp.Or(options.Replication, int(replication)),
		scheme:      checksum.Scheme{Type: checksum.CRC32C, Chunk: int(chunk)},
	}
	switch name := settings.String("dfs.checksum.type", strings.TrimPrefix(defaults.GetChecksumType().String(), "CHECKSUM_")); name {
	case "CRC32":
		l.scheme.Type = checksum.CRC32
	case "CRC32C":
	default:
		return layout{}, fmt.Errorf("dfs.checksum.type is %s: set it to CRC32C or CRC32", name)
	}
	switch {
	case chunk < 1 || chunk > transfer.BufferSize:
		return layout{}, fmt.Errorf("dfs.bytes-per-checksum is %d: set it between 1 and %d", chunk, transfer.BufferSize)
	case l.blockSize < 1 || l.blockSize%chunk != 0:
		return layout{}, fmt.Errorf("the block size, %d, must be a positive multiple of dfs.bytes-per-checksum, %d", l.blockSize, chunk)
	case l.replication < 1 || l.replication > math.MaxInt16:
		return layout{}, fmt.Errorf("the replication, %d, must be between 1 and %d", l.replication, math.MaxInt16)
	}
	return l, nil
}

func (c *Client) mask(perm fs.FileMode) (fs.FileMode, error) {
	text := c.cluster.Settings.String("fs.permissions.umask-mode", "022")
	umask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return 0, fmt.Errorf("fs.permissions.umask-mode is %q: set it to an octal mode such as 022", text)
	}
	return perm &^ fs.FileMode(umask), nil
}

// checkTransport refuses to move bytes in the clear when the settings ask for more.
func (c *Client) checkTransport() error {
	if protection := c.cluster.Settings.String("dfs.data.transfer.protection", ""); protection != "" {
		return fmt.Errorf("dfs.data.transfer.protection is %s: %w", protection, errors.ErrUnsupported)
	}
	return nil
}

// address returns where to reach one of a DataNode's ports.
func (c *Client) address(node *hdfspb.DatanodeInfoProto, port uint32) string {
	host := node.GetId().GetIpAddr()
	if byName, _ := c.cluster.Settings.Bool("dfs.client.use.datanode.hostname", false); byName {
		host = node.GetId().GetHostName()
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(int(port)))
}

func (c *Client) dataAddress(node *hdfspb.DatanodeInfoProto) string {
	return c.address(node, node.GetId().GetXferPort())
}

func (c *Client) operationHeader(block *hdfspb.LocatedBlockProto) *hdfspb.ClientOperationHeaderProto {
	return &hdfspb.ClientOperationHeaderProto{
		BaseHeader: &hdfspb.BaseHeaderProto{Block: block.GetB(), Token: block.GetBlockToken()},
		ClientName: &c.name,
	}
}
