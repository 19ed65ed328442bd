package node

import (
	"context"

	"github.com/hyrax-data/hyrax/internal/dataflow"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

func (n *Node) startDataflow(context.Context) error {
	n.dataflow = dataflow.Start(dataflow.Config{
		Mesh: n.mesh, Keys: n.keys, Launcher: n.launcher, Logger: n.log,
		Shuffle: n.listeners[mesh.Shuffle], HDFS: n.self.Address(mesh.HDFS).String(),
		YARN: n.yarn, Clients: n.clients,
	})
	n.onClose(n.dataflow.Close)
	return nil
}
