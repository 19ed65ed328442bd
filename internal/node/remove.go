package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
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
	if _, listed := n.mesh.Member(removal.Node); listed && !removal.Force && n.namespace != nil {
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
	members := n.Roster().Members
	silent := mesh.IDs(n.cluster.Silent(ctx, members))
	answering := slices.DeleteFunc(mesh.IDs(members), func(member mesh.ID) bool { return slices.Contains(silent, member) })
	if slices.Contains(answering, id) && !slices.ContainsFunc(*nodes, func(n admin.Node) bool { return n.ID == id && n.Service == admin.Decommissioned }) {
		return fmt.Errorf("node %s is running and is not decommissioned.\nRun `hyrax admin decommission %[1]s --wait` first, or add --force", id)
	}
	last, err := n.lastCopies(ctx, id, answering)
	if err == nil && last > 0 {
		return fmt.Errorf("node %s holds the only copy within reach of %d blocks; `hyrax fsck /` names their files.\n"+
			"Start it, or the other nodes that are down, and decommission it. --force removes it and gives those blocks up", id, last)
	}
	return err
}

// lastCopies counts the blocks that are on a node, and that repair could copy from none of the others that answer.
func (n *Node) lastCopies(ctx context.Context, id mesh.ID, answering []mesh.ID) (count int, err error) {
	var others placement.Census
	for _, member := range slices.Sorted(slices.Values(answering)) {
		if member != id {
			others.Nodes = append(others.Nodes, placement.Node{ID: placement.ID(member), Presence: placement.Alive})
		}
	}
	err = n.namespace.Read(ctx, func(r replog.Reader) error {
		namespace.View{Reader: r}.AllBlocks(0, func(block namespace.Block) bool {
			if health := others.Assess(&block); health.Sound() == 0 && slices.Contains(block.Nodes, placement.ID(id)) {
				count++
			}
			return ctx.Err() == nil
		})
		return ctx.Err()
	})
	return count, err
}
