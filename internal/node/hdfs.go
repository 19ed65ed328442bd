package node

import (
	"context"
	"os"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/datanode"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

const (
	// namespaceCacheSize is a limit: the cache grows only as the namespace is read.
	namespaceCacheSize = 96 << 20
	blocksFolder       = "blocks"
)

// startHDFS starts this node's NameNode and DataNode.
func (n *Node) startHDFS(context.Context) error {
	if err := n.checkNotLost(blocksFolder); err != nil {
		return err
	}
	group, err := n.openGroup("namespace", namenode.Machine{}, namenode.CommandVersion, namespaceCacheSize)
	if err != nil {
		return err
	}
	namenode.Start(namenode.Config{
		Group: group, Mesh: n.mesh, Keys: n.keys, Clients: n.clients, Owner: auth.AccountName(uint32(os.Geteuid())), Logger: n.log,
	})

	reporter := heartbeat.NewReporter(group.ToLeader(), n.log)
	store, err := blockstore.Open(blockstore.Config{FS: n.config.FS, Dir: n.storePath(blocksFolder), Logger: n.log, Notify: reporter.Notify})
	if err != nil {
		return err
	}
	n.onClose(func() { n.logFailure("close the block store", store.Close()) })

	server := datanode.New(datanode.Config{Store: store, Keys: n.keys, Mesh: n.mesh, Logger: n.log})
	n.onClose(server.Close)
	go server.Serve(n.listeners[mesh.Data])
	reporter.Start(store, n.mesh.Server())
	n.onClose(reporter.Close)
	n.takingBlocks = reporter.Heard()
	return nil
}
