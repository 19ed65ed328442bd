package node

import (
	"context"
	"os"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode"
	"github.com/hyrax-data/hyrax/internal/replog"
)

// namespaceCacheSize is a limit: the cache grows only as the namespace is read.
const namespaceCacheSize = 96 << 20

func (n *Node) startNameNode(context.Context) (err error) {
	n.namespace, err = n.openGroup(replog.Config{Name: namespaceGroup, Machine: namenode.Machine{}, Version: namenode.CommandVersion, CacheSize: namespaceCacheSize})
	if err != nil {
		return err
	}
	n.cluster.Govern(n.namespace)
	namenode.Start(namenode.Config{
		Group: n.namespace, Mesh: n.mesh, Keys: n.keys, Clients: n.clients, Owner: auth.AccountName(uint32(os.Geteuid())), Site: n.config.Site, Logger: n.log,
	})
	return nil
}
