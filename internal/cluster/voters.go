package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// MaxVoterSilence bounds Config.DeadAfter for votes. Every member holds the metadata, so moving one costs nothing.
const MaxVoterSilence = 30 * time.Second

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

// governed leaves out a group that is yet to be founded.
func (c *Cluster) governed() []*replog.Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.groups), func(g *replog.Group) bool { return g == c.tree && len(c.roster.TreeFounders) == 0 })
}

// reconcile works towards the present roster, and returns when that changes or a retry is due.
func (c *Cluster) reconcile(term context.Context, group *replog.Group) {
	_, changed := c.Roster()
	ctx, cancel := context.WithCancel(term)
	defer cancel()
	go func() {
		select {
		case <-changed:
			cancel()
		case <-ctx.Done():
		}
	}()
	// This node's copy may lag, and an old roster would bring back members that are gone.
	roster, err := c.readRoster(ctx)
	if err == nil && len(roster.Members) > 0 {
		err = group.SetMembers(ctx, roster.Voters, roster.learners())
	}
	var retry <-chan time.Time
	if err != nil {
		c.config.Logger.Debug("cannot change a group's members yet", "reason", err)
		retry = time.After(retryPause)
	}
	select {
	case <-retry:
	case <-ctx.Done():
	}
}

// Steward has this node choose the voters and finish removals whenever it leads. Call it once every group is governed.
func (c *Cluster) Steward() {
	c.config.Control.WhileLeader(func(term context.Context) {
		lastDead := map[mesh.ID]time.Time{}
		for term.Err() == nil {
			roster, changed := c.Roster()
			var again <-chan time.Time
			if len(roster.Members) > 1 {
				if err := errors.Join(c.moveVotes(term, roster, lastDead), c.finishRemovals(term, roster)); err != nil {
					c.config.Logger.Debug("cannot change the roster yet", "reason", err)
				}
				again = time.After(retryPause)
			}
			select {
			case <-again:
			case <-changed:
			case <-term.Done():
			}
		}
	})
}

func (c *Cluster) moveVotes(ctx context.Context, roster Roster, lastDead map[mesh.ID]time.Time) error {
	silences, err := c.config.Control.Silences(ctx)
	if err != nil {
		return err
	}
	conditions := map[mesh.ID]condition{}
	for _, member := range roster.Members {
		switch id, silence := member.ID, silences[member.ID]; {
		case silence.Answers() && time.Since(lastDead[id]) < c.config.DeadAfter:
			conditions[id] = recovered
		case silence.Answers():
			conditions[id] = steady
		case silence.For < min(c.config.DeadAfter, MaxVoterSilence) && !roster.Displaced(id):
			conditions[id] = silent
		default:
			conditions[id], lastDead[id] = dead, time.Now()
		}
	}
	voters := roster.choose(func(id mesh.ID) condition { return conditions[id] })
	if voters == nil || slices.Equal(voters, roster.Voters) {
		return nil
	}
	c.config.Logger.Info("moving votes", "from", roster.Voters, "to", voters)
	return c.propose(ctx, command{Elect: voters})
}

func (c *Cluster) finishRemovals(ctx context.Context, roster Roster) error {
	for _, id := range roster.Leaving {
		votes := slices.Contains(roster.Voters, id)
		for _, group := range c.governed() {
			if err := catchUp(ctx, group); err != nil {
				return err
			}
			votes = votes || slices.Contains(group.Status().Voters, id)
		}
		if !votes {
			c.config.Logger.Info("removing a member", "node", id)
			return c.propose(ctx, command{Remove: id})
		}
	}
	return nil
}

// Remove takes a member's vote away, and then the member. Once begun, that is finished even if ctx ends.
func (c *Cluster) Remove(ctx context.Context, id mesh.ID) error {
	roster, err := c.readRoster(ctx)
	if err != nil || slices.Contains(roster.Removed, id) {
		return err
	}
	conditions := map[mesh.ID]condition{}
	for _, member := range c.Silent(ctx, roster.Members) {
		conditions[member.ID] = dead
	}
	roster.Leaving = append(roster.Leaving, id)
	if roster.choose(func(id mesh.ID) condition { return conditions[id] }) == nil {
		return fmt.Errorf("without node %s the cluster would have no majority.\nStart its stopped nodes, or add another, first", id)
	}
	if err := c.propose(ctx, command{Leave: id}); err != nil {
		return err
	}
	return c.awaitRoster(ctx, func(r Roster) bool { return slices.Contains(r.Removed, id) })
}

// Silent returns those of the members that do not answer a call in time.
func (c *Cluster) Silent(ctx context.Context, members []mesh.Member) []mesh.Member {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	answered := wait.Gather(mesh.IDs(members), func(id mesh.ID) (*struct{}, error) {
		return pingMethod.Call(ctx, c.config.Mesh.To(id), &struct{}{})
	})
	return slices.DeleteFunc(slices.Clone(members), func(m mesh.Member) bool {
		_, heard := answered[m.ID]
		return heard
	})
}

// AwaitVoters returns once every group has the voters that this node's joining calls for.
func (c *Cluster) AwaitVoters(ctx context.Context) error {
	for _, group := range c.governed() {
		for {
			applied := group.Changed()
			roster, changed := c.Roster()
			// What became of the others is the leader's to judge.
			due := roster.choose(func(id mesh.ID) condition {
				switch {
				case roster.Displaced(id):
					return dead
				case id == c.self.ID || slices.Contains(roster.Voters, id):
					return steady
				}
				return silent
			})
			if (due == nil || slices.Equal(due, roster.Voters)) && slices.Equal(roster.Voters, group.Status().Voters) {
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
