package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// A cluster may be older than its ZooKeeper group, so no one node can be that group's founder. The control group
// records its first voters, once, and each of those makes the same first state. Any majority of them is enough.

const (
	foundingVersion = 3
	foundingRetry   = time.Second
)

// versionMethod returns a node's CommandVersion. Nodes from before foundingVersion do not have it.
var versionMethod = rpc.Native[struct{}, uint8](protocol, "version")

// GovernTree is Govern for the ZooKeeper group, which it also founds.
func (c *Cluster) GovernTree(tree *replog.Group) {
	c.mu.Lock()
	c.tree = tree
	c.mu.Unlock()
	c.Govern(tree)
	c.running.Go(func() {
		for retry := time.Tick(foundingRetry); c.ctx.Err() == nil; {
			roster, changed := c.Roster()
			if len(roster.TreeFounders) > 0 {
				if slices.Contains(roster.TreeFounders, c.self.ID) {
					_ = tree.Found(c.ctx, roster.TreeFounders) // a group that fails stops the node
				}
				return
			}
			select {
			case <-changed:
			case <-c.ctx.Done():
			case <-retry:
				if err := c.chooseFounders(c.ctx); err != nil {
					c.config.Logger.Debug("cannot found the ZooKeeper group yet", "reason", err)
				}
			}
		}
	})
}

// TreeFounded reports whether the ZooKeeper group has been founded. That takes a majority.
func (c *Cluster) TreeFounded(ctx context.Context) (bool, error) {
	roster, err := c.readRoster(ctx)
	return len(roster.TreeFounders) > 0, err
}

// chooseFounders returns once this node knows the founders, or at once if members of an older release are in the way.
func (c *Cluster) chooseFounders(ctx context.Context) error {
	roster, err := c.readRoster(ctx)
	if err != nil || len(roster.Members) == 0 {
		return err
	}
	if len(roster.TreeFounders) == 0 {
		if !c.upgraded(ctx, roster) {
			c.noteOlder.Do(func() { c.config.Logger.Warn("ZooKeeper is not served until the other running nodes are upgraded") })
			return nil
		}
		if err := c.propose(ctx, command{FoundTree: true}); err != nil {
			return err
		}
	}
	return c.awaitRoster(ctx, func(r Roster) bool { return len(r.TreeFounders) > 0 })
}

// upgraded reports whether most voters, and all members that answer, can apply the command. It would stop the others.
func (c *Cluster) upgraded(ctx context.Context, roster Roster) bool {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	answers := wait.Gather(mesh.IDs(roster.Members), func(id mesh.ID) (able bool, err error) {
		version, err := versionMethod.Call(ctx, c.config.Mesh.To(id), &struct{}{})
		if rpc.ClassOf(err) == rpc.ClassNoSuchMethod {
			return false, nil
		}
		return err == nil && *version >= foundingVersion, err
	})
	votes := 0
	for id, able := range answers {
		if !able {
			return false
		} else if slices.Contains(roster.Voters, id) {
			votes++
		}
	}
	return votes > len(roster.Voters)/2
}
