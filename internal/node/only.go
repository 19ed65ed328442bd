package node

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// OnlyZooKeeper is the Config.Only of a node that is part of an ensemble and nothing else.
const OnlyZooKeeper = "zookeeper"

// OnlyIn returns the Config.Only with which the node or nodes in dir were made.
func OnlyIn(dir string) string {
	for _, node := range datadir.Nodes(dir) {
		if id, _ := loadIdentity(vfs.Default, filepath.Join(node, storeFolder)); id != nil {
			return id.Only
		}
	}
	return ""
}

// checkOnly keeps a full cluster's node from starting without its vote on the namespace, and its blocks.
func (n *Node) checkOnly(id *identity) error {
	if n.config.Only == "" || n.config.Only == id.Only {
		return nil
	}
	return fmt.Errorf("%s holds a node with every service, so it was left untouched.\n"+
		"Leave out --only, since that node serves ZooKeeper too, or give --data an empty directory", n.config.Dir)
}

// standInForHDFS lists the members for `hyrax admin nodes`, and tells other tools why they get nothing here.
func (n *Node) standInForHDFS(context.Context) error {
	for _, protocol := range []string{hdfspb.ClientProtocol, hdfspb.HAServiceProtocol, admin.Protocol, jobclient.Protocol, yarnpb.ClientProtocol, yarnpb.NativeProtocol, historypb.Protocol} {
		n.clients.HandleProtocol(protocol, func(context.Context, string, []byte) ([]byte, error) {
			return nil, rpc.Errorf(rpc.ClassIO, "this cluster was made with --only zookeeper, so it has no HDFS and runs no jobs. "+
				"For those, give --data or HYRAX_DATA another directory")
		})
	}
	admin.NodesMethod.Handle(n.clients, func(ctx context.Context, _ *struct{}) (*[]admin.Node, error) {
		var nodes []admin.Node
		members := n.Roster().Members
		silent, leader := n.cluster.Silent(ctx, members), n.tree.Status().Leader
		for _, member := range members {
			nodes = append(nodes, admin.Node{Member: member, Leader: member.ID == leader, Alive: !slices.ContainsFunc(silent, member.Equal)})
		}
		return &nodes, nil
	})
	return nil
}
