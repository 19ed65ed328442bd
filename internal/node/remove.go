package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Removal asks for a member to be removed for good.
type Removal struct {
	Node mesh.ID
	// Force removes it though it is in service, or holds the last copy of a block.
	Force bool
}

// Remove returns once the member is gone.
func (n *Node) Remove(ctx context.Context, removal Removal) error {
	if _, listed := n.mesh.Member(removal.Node); listed && !removal.Force {
		if err := n.checkDispensable(ctx, removal.Node); err != nil {
			return err
		}
	}
	return n.cluster.Remove(ctx, removal.Node)
}

func (n *Node) checkDispensable(ctx context.Context, id mesh.ID) error {
	nodes, err := admin.NodesMethod.Call(rpc.WithCall(ctx, rpc.Call{Principal: auth.Principal{Proof: auth.Owner, Super: true}}), n.clients, &struct{}{})
	if err != nil {
		return err
	}
	roster := n.Roster()
	answers := map[namespace.NodeID]bool{}
	for _, member := range roster.Members {
		answers[namespace.NodeID(member.ID)] = true
	}
	for _, member := range n.cluster.Silent(ctx, roster.Members) {
		delete(answers, namespace.NodeID(member.ID))
	}
	if answers[namespace.NodeID(id)] && !slices.ContainsFunc(*nodes, func(n admin.Node) bool { return n.ID == id && n.Service == admin.Decommissioned }) {
		return fmt.Errorf("node %s is running and is not decommissioned.\nRun `hyrax admin decommission %[1]s --wait` first, or add --force", id)
	}
	delete(answers, namespace.NodeID(id))
	last, err := n.lastCopies(ctx, namespace.NodeID(id), answers)
	if err == nil && last > 0 {
		return fmt.Errorf("node %s holds the only copy within reach of %d blocks; `hyrax fsck /` names their files.\n"+
			"Start it, or the other nodes that are down, and decommission it. --force removes it and gives those blocks up", id, last)
	}
	return err
}

// lastCopies counts the blocks that are on a node, and sound on none of the others.
func (n *Node) lastCopies(ctx context.Context, id namespace.NodeID, others map[namespace.NodeID]bool) (count int, err error) {
	err = n.namespace.Read(ctx, func(r replog.Reader) error {
		namespace.View{Reader: r}.AllBlocks(0, func(block namespace.Block) bool {
			elsewhere := func(node namespace.NodeID) bool { return others[node] && !slices.Contains(block.Suspects, node) }
			if slices.Contains(block.Nodes, id) && !slices.ContainsFunc(block.Nodes, elsewhere) {
				count++
			}
			return ctx.Err() == nil
		})
		return ctx.Err()
	})
	return count, err
}
