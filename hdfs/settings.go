package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
)

// layout takes each value from the options, else the client's settings, else the cluster.
func (c *Client) layout(options CreateOptions) (layout.Layout, error) {
	defaults, err := c.serverDefaults()
	if err = cmp.Or(err, c.checkTransport()); err != nil {
		return layout.Layout{}, err
	}
	if defaults.GetEncryptDataTransfer() {
		return layout.Layout{}, fmt.Errorf("the cluster sets dfs.encrypt.data.transfer: %w", errors.ErrUnsupported)
	}
	l, err := layout.Layout{
		BlockSize: int64(defaults.GetBlockSize()), Replication: int(defaults.GetReplication()),
		Scheme:     checksum.Scheme{Type: checksum.Type(defaults.GetChecksumType()), Chunk: int(defaults.GetBytesPerChecksum())},
		DropBehind: options.DropBehind,
	}.With(c.cluster.Settings)
	l.BlockSize, l.Replication = cmp.Or(options.BlockSize, l.BlockSize), cmp.Or(options.Replication, l.Replication)
	return l, cmp.Or(err, l.Check())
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
