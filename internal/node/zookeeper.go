package node

import (
	"context"
	"crypto/tls"
	"net/netip"
	"os"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
)

// These are limits: the caches grow only as the tree is used.
const treeCacheSize, treeHotSize = 56 << 20, 32 << 20

// ZooKeeperConfig holds what a zoo.cfg can set, but for the ports' numbers.
type ZooKeeperConfig struct {
	zookeeper.Settings
	// TLS, if set, opens the port mesh.SecureZooKeeper. With TLSOnly, the plain one stays closed.
	TLS     *tls.Config
	TLSOnly bool
	// Listen gives either port another address than the node's.
	Listen map[mesh.Port]netip.Addr
}

func (n *Node) startZooKeeper(context.Context) (err error) {
	machine := new(zookeeper.Machine)
	n.tree, err = n.openGroup(replog.Config{
		Name: treeGroup, Machine: machine, Version: zookeeper.CommandVersion, CacheSize: treeCacheSize, HotSize: treeHotSize,
	})
	if err == nil {
		err = n.updateIdentity(func(id *identity) { id.HasTree = true })
	}
	if err != nil {
		return err
	}
	n.cluster.GovernTree(n.tree)
	n.zookeeper = zookeeper.Start(zookeeper.Config{
		Settings: n.config.ZooKeeper.Settings, Group: n.tree, Machine: machine, Mesh: n.mesh, Now: n.config.Now, Logger: n.log,
		Admit: auth.NewGate(n.keys, uint32(os.Geteuid()), n.config.Trust).AdmitOrigin, Alone: n.config.Only == OnlyZooKeeper,
	})
	n.onClose(n.zookeeper.Close)
	return nil
}

func (n *Node) serveZooKeeper() {
	if listener := n.listeners[mesh.ZooKeeper]; listener != nil {
		go n.zookeeper.Serve(listener)
	}
	if listener := n.listeners[mesh.SecureZooKeeper]; listener != nil {
		go n.zookeeper.Serve(tls.NewListener(listener, n.config.ZooKeeper.TLS))
	}
}
