package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// A group's name is also that of its folder in the store.
const (
	controlGroup   = "control"
	namespaceGroup = "namespace"
	treeGroup      = "zookeeper"

	controlCacheSize = 4 << 20
	leaderCheck      = 250 * time.Millisecond
)

// groupsBeforeTree are those of a cluster that has no ZooKeeper group yet.
var groupsBeforeTree = []string{controlGroup, namespaceGroup}

// groupNames returns the groups of a node with the given Config.Only.
func groupNames(only string) []string {
	if only != "" {
		return []string{controlGroup, treeGroup}
	}
	return []string{controlGroup, namespaceGroup, treeGroup}
}

// Groups returns this node's members of the replicated groups, by name.
func (n *Node) Groups() map[string]*replog.Group {
	groups := map[string]*replog.Group{controlGroup: n.control, treeGroup: n.tree}
	if n.namespace != nil {
		groups[namespaceGroup] = n.namespace
	}
	return groups
}

// mainGroup is the one whose leader stands for the cluster's.
func (n *Node) mainGroup() *replog.Group { return cmp.Or(n.namespace, n.tree) }

// openGroup starts this node's member of a replicated group. It adds to config what all groups have in common.
func (n *Node) openGroup(config replog.Config) (*replog.Group, error) {
	name, id := config.Name, n.loadIdentity()
	if err := n.checkNotLost(name); err != nil {
		return nil, err
	}
	config.Dir, config.FS, config.Net, config.Now, config.Logger = n.storePath(name), n.config.FS, n.mesh, n.config.Now, n.log
	config.Bootstrap = id.Founder && !id.Established && name != treeGroup // see cluster.GovernTree
	group, err := replog.Open(config)
	if err != nil {
		return nil, err
	}
	n.onClose(func() { n.logFailure("close the "+name+" group", group.Close()) })
	go func() {
		select {
		case <-group.Failed():
			n.fail(group.Err())
		case <-n.ctx.Done():
		}
	}()
	return group, nil
}

// checkNotLost refuses to start a service empty under the old id. That would forget votes, make
// every block look deleted, or pass over a disk that is not mounted.
func (n *Node) checkNotLost(name string) error {
	names, err := n.config.FS.List(n.storePath(name))
	if id := n.loadIdentity(); id.mustHold(name) && len(names) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s is missing or empty, so the node will not start.\n"+
			"Put it back, or give --data an empty directory and join the cluster again, or use `hyrax admin restore`", n.storePath(name))
	}
	return nil
}

// hangUpWhenLeaderless sends clients to another node. Those that wait for no answer would otherwise stay.
func (n *Node) hangUpWhenLeaderless() {
	for led := false; wait.Sleep(n.ctx, leaderCheck); {
		_, err := n.mainGroup().Leader(n.ctx)
		if led && errors.Is(err, replog.ErrNoLeader) {
			n.log.Warn("there has been no leader for 3 s, so clients are sent away")
			n.clients.HangUp()
		}
		led = err == nil
	}
}
