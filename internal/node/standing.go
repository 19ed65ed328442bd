package node

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/datadir"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	standingInterval = time.Second
	// standingPatience is what a member that does not answer may add to a start.
	standingPatience = 500 * time.Millisecond
	// farewell lets a node answer the call that removed it.
	farewell = 200 * time.Millisecond
)

// exclusion says why a node may not run. Once it is known it is stored, since the node that told may be down next time.
type exclusion struct {
	Removed bool `json:",omitempty"`
	// Epoch is a later one than the node's, which By is in.
	Epoch uint64 `json:",omitempty"`
	By    string `json:",omitempty"`
}

func (e *exclusion) explain(dir string) error {
	if e.Removed {
		remedy := "To use this machine again, give --data an empty directory and --join a token from `hyrax token`"
		if datadir.IsGroup(filepath.Dir(dir)) {
			remedy = "Empty that directory, and `hyrax up` makes a new node there"
		}
		return fmt.Errorf("the node in %s was removed from its cluster, and its data was left as it is.\n%s", dir, remedy)
	}
	return fmt.Errorf("the cluster was restored or recovered on %s without the node in %s, says the one at %s.\n"+
		"Run `hyrax token` there, and start this node with --join TOKEN: it keeps its blocks, and its own metadata is set aside",
		epochTime(e.Epoch).Format(time.RFC1123), dir, e.By)
}

func (n *Node) describeStanding(ctx context.Context) cluster.Standing {
	standing := cluster.Standing{Epoch: n.loadIdentity().Epoch}
	select {
	case <-n.built:
		standing.Led = n.mainGroup().Status().Leader != 0
		standing.TreeEnd, _ = n.tree.End(ctx) // a group that has stopped has none to tell
		if n.namespace != nil {
			standing.End, _ = n.namespace.End(ctx)
		}
	default:
	}
	return standing
}

// checkStanding asks members whether this node is still one of them.
func (n *Node) checkStanding(ctx context.Context, members []mesh.Member) error {
	ctx, cancel := context.WithTimeout(ctx, standingPatience)
	defer cancel()
	epoch, answers := n.loadIdentity().Epoch, cluster.AskStanding(ctx, n.mesh, members)
	for _, member := range members {
		switch answer := answers[member.ID]; {
		case answer.Epoch > epoch:
			return n.exclude(&exclusion{Epoch: answer.Epoch, By: member.Front().String()})
		case answer.Epoch == epoch && answer.Removed:
			return n.exclude(&exclusion{Removed: true})
		}
	}
	return nil
}

func (n *Node) exclude(why *exclusion) error {
	n.logFailure("note that this node may not run", n.updateIdentity(func(id *identity) { id.Excluded = why }))
	return why.explain(n.config.Dir)
}

// watchStanding stops a node that was removed, or that belongs to a cluster that has gone on without it.
func (n *Node) watchStanding() {
	for n.ctx.Err() == nil {
		roster, changed := n.cluster.Roster()
		if slices.Contains(roster.Removed, n.self.ID) {
			_ = n.socket.Close() // so that the next command finds another node
			if listener := n.listeners[mesh.HDFS]; listener != nil {
				_ = listener.Close()
			}
			err := n.exclude(&exclusion{Removed: true})
			wait.Sleep(n.ctx, farewell)
			n.fail(err)
		}
		select {
		case <-changed:
		case <-n.ctx.Done():
		case <-time.After(standingInterval):
			if err := n.checkStanding(n.ctx, n.outOfTouch()); err != nil {
				n.fail(err)
			}
		}
	}
}

// outOfTouch returns all members if there is no leader. A leader also minds those that do not answer
// it, because the voters that a recovery left behind can be a majority among themselves.
func (n *Node) outOfTouch() []mesh.Member {
	if n.control.Status().Leader == 0 {
		return n.mesh.Members()
	}
	silences, err := n.control.Silences(n.ctx)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(n.mesh.Members(), func(m mesh.Member) bool { return silences[m.ID].Answers() })
}
