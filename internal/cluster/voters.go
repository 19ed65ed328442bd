package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
)

// Voters is how many members vote once there are that many.
const Voters = 3

// roles gives the votes to the longest-serving members. Of two, one votes: two voters would fail twice as often as one.
func roles(members []mesh.Member) (voters, learners []mesh.ID) {
	voting := 1
	if len(members) >= Voters {
		voting = Voters
	}
	for i, member := range members {
		if i < voting {
			voters = append(voters, member.ID)
		} else {
			learners = append(learners, member.ID)
		}
	}
	slices.Sort(voters)
	slices.Sort(learners)
	return voters, learners
}

// Govern keeps a group's members equal to the cluster's.
func (c *Cluster) Govern(group *replog.Group) {
	c.mu.Lock()
	c.groups = append(c.groups, group)
	c.mu.Unlock()
	group.WhileLeader(func(term context.Context) {
		for term.Err() == nil {
			c.reconcile(term, group)
		}
	})
}

func (c *Cluster) governed() []*replog.Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.groups)
}

// reconcile works towards the present member list, and returns when that changes or a retry is due.
func (c *Cluster) reconcile(term context.Context, group *replog.Group) {
	members, changed := c.Members()
	ctx, cancel := context.WithCancel(term)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	var retry <-chan time.Time
	// Members only ever join, so a list shorter than the group is one that has not caught up.
	if status := group.Status(); len(members) >= len(status.Voters)+len(status.Learners) && len(members) > 0 {
		voters, learners := roles(members)
		if err := group.SetMembers(ctx, voters, learners); err != nil {
			c.config.Logger.Debug("cannot change a group's members yet", "reason", err)
			retry = time.After(retryPause)
		}
	}
	select {
	case <-retry:
	case <-ctx.Done():
	}
}

// SilentVoters returns the voters that do not answer a call in time.
func (c *Cluster) SilentVoters(ctx context.Context) (silent []mesh.Member) {
	for _, id := range c.config.Control.Status().Voters {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		if _, err := pingMethod.Call(ctx, c.config.Mesh.To(id), &struct{}{}); err != nil {
			member, _ := c.config.Mesh.Member(id)
			silent = append(silent, member)
		}
		cancel()
	}
	return silent
}

// AwaitVoters returns once every group has the voters that the member list calls for.
func (c *Cluster) AwaitVoters(ctx context.Context) error {
	for _, group := range c.governed() {
		for {
			applied := group.Changed()
			members, changed := c.Members()
			if voters, _ := roles(members); slices.Equal(voters, group.Status().Voters) {
				break
			}
			select {
			case <-applied:
			case <-changed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
	return nil
}
