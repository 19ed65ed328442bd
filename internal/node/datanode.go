package node

import (
	"context"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/hdfs/datanode"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

const blocksFolder = "blocks"

// checkDisksUnowned keeps a node that has lost its data directory from starting anew beside its blocks.
func (n *Node) checkDisksUnowned() error {
	for _, dir := range n.config.Site.Disks {
		if owner, owned := blockstore.OwnerOf(n.config.FS, dir); owned {
			return fmt.Errorf("%s holds no node, but %s holds the blocks of node %s of cluster %s. Both were left untouched.\n"+
				"Give --data that node's directory, or if the cluster's metadata is lost run `hyrax admin restore BACKUP --as %[3]s --data %[1]s`. "+
				"A new node needs empty disks", n.config.Dir, dir, owner.Node, owner.Cluster)
		}
	}
	return nil
}

func (n *Node) startDataNode(context.Context) error {
	if err := n.checkNotLost(blocksFolder); err != nil {
		return err
	}
	reporter := heartbeat.NewReporter(n.namespace.ToLeader(), n.log)
	store, err := blockstore.Open(blockstore.Config{
		FS: n.config.FS, Dir: n.storePath(blocksFolder), Logger: n.log, Notify: reporter.Notify,
		Disks: n.config.Site.Disks, Owner: blockstore.Owner{Cluster: n.pin.String(), Node: n.self.ID.String()},
		ScanPeriod: n.config.Site.ScanPeriod, ScanBandwidth: n.config.Site.ScanBandwidth,
	})
	if err != nil {
		return err
	}
	n.onClose(func() { n.logFailure("close the block store", store.Close()) })

	server := datanode.New(datanode.Config{Store: store, Keys: n.keys, Mesh: n.mesh, Dial: n.config.Dial, Logger: n.log})
	n.datanodes.Dial = n.config.Dial
	n.onClose(server.Close)
	n.onClose(n.datanodes.Close)
	go server.Serve(n.listeners[mesh.Data])
	reporter.Start(store, n.mesh.Server())
	n.onClose(reporter.Close)
	n.takingBlocks = reporter.Heard()
	return nil
}
