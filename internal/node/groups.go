package node

import (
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

	controlCacheSize = 4 << 20
	leaderCheck      = 250 * time.Millisecond
)

var groupNames = []string{controlGroup, namespaceGroup}

// Groups returns this node's members of the replicated groups, by name.
func (n *Node) Groups() map[string]*replog.Group {
	return map[string]*replog.Group{controlGroup: n.control, namespaceGroup: n.namespace}
}

// openGroup starts this node's member of a replicated group, whose members then follow the cluster's.
func (n *Node) openGroup(name string, machine replog.Machine, version uint8, cacheSize int64) (*replog.Group, error) {
	group, err := n.openReplog(name, machine, version, cacheSize)
	if err == nil {
		n.cluster.Govern(group)
	}
	return group, err
}

func (n *Node) openReplog(name string, machine replog.Machine, version uint8, cacheSize int64) (*replog.Group, error) {
	if err := n.checkNotLost(name); err != nil {
		return nil, err
	}
	id := n.loadIdentity()
	group, err := replog.Open(replog.Config{
		Name: name, Dir: n.storePath(name), FS: n.config.FS, Net: n.mesh, Bootstrap: id.Founder && !id.Established,
		Machine: machine, Version: version, CacheSize: cacheSize, Now: n.config.Now, Logger: n.log,
	})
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
	if n.loadIdentity().Established && len(names) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		return fmt.Errorf("%s is missing or empty, so the node will not start.\n"+
			"Put it back, or give --data an empty directory and join the cluster again, or use `hyrax admin restore`", n.storePath(name))
	}
	return nil
}

// hangUpWhenLeaderless sends clients to another node. Those that wait for no answer would otherwise stay.
func (n *Node) hangUpWhenLeaderless() {
	for led := false; wait.Sleep(n.ctx, leaderCheck); {
		_, err := n.namespace.Leader(n.ctx)
		if led && errors.Is(err, replog.ErrNoLeader) {
			n.log.Warn("there has been no leader for 3 s, so clients are sent away")
			n.clients.HangUp()
		}
		led = err == nil
	}
}
