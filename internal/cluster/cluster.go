// Package cluster keeps the list of members in the control group, lets machines join,
// and makes every replicated group follow that list.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	protocol    = "hyrax.Cluster"
	retryPause  = 100 * time.Millisecond
	pingTimeout = 2 * time.Second
)

var (
	announceMethod = rpc.Native[mesh.Member, struct{}](protocol, "announce")
	pingMethod     = rpc.Native[struct{}, struct{}](protocol, "ping")
)

// Config describes this node's membership.
type Config struct {
	Mesh    *mesh.Node
	Control *replog.Group // runs Machine
	Secret  []byte        // handed to machines that join
	Pin     auth.Pin
	Epoch   uint64 // see mesh.TLS
	// Only names the cluster's one service, unless it has all. A machine that joins must say the same.
	Only string
	// Voters, unless it is zero, becomes the cluster's number of voters when this node announces itself.
	Voters int
	// DeadAfter is how long a voter may be silent, up to MaxVoterSilence, and how long one that
	// was must answer again before it is preferred for its rack.
	DeadAfter time.Duration
	// Changed gets each new roster. A node keeps its members, to find them before any group has a leader.
	Changed func(Roster)
	Logger  *slog.Logger
}

// Cluster is this node's view of the membership.
type Cluster struct {
	config    Config
	self      mesh.Member
	strangers *rpc.Server
	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	noteOlder sync.Once
	running   sync.WaitGroup

	mu      sync.Mutex
	roster  Roster
	changed chan struct{} // closed when roster is replaced
	groups  []*replog.Group
	tree    *replog.Group // one of groups
}

// Start follows the control group's member list until Close.
func Start(config Config) *Cluster {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cluster{config: config, ctx: ctx, cancel: cancel, changed: make(chan struct{}), strangers: rpc.NewServer(config.Logger)}
	c.self, _ = config.Mesh.Member(config.Mesh.Self())
	joinMethod.Handle(c.strangers, c.admit)
	announceMethod.Handle(config.Mesh.Server(), c.record)
	pingMethod.Handle(config.Mesh.Server(), func(context.Context, *struct{}) (*struct{}, error) { return nil, nil })
	versionMethod.Handle(config.Mesh.Server(), func(context.Context, *struct{}) (*uint8, error) { return new(uint8(CommandVersion)), nil })
	c.Govern(config.Control)
	c.running.Go(func() { c.follow(ctx) })
	return c
}

// Close stops following the list. The node stays a member.
func (c *Cluster) Close() {
	c.cancel()
	c.strangers.Close()
	c.running.Wait()
}

// Roster returns the roster that this node knows of, and a channel that closes when it changes.
func (c *Cluster) Roster() (Roster, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roster, c.changed
}

// readRoster returns the roster as it is now. That takes a majority.
func (c *Cluster) readRoster(ctx context.Context) (roster Roster, err error) {
	err = c.config.Control.Read(ctx, func(r replog.Reader) error {
		roster = readRoster(r)
		return nil
	})
	return roster, err
}

func (c *Cluster) awaitRoster(ctx context.Context, good func(Roster) bool) error {
	for {
		roster, changed := c.Roster()
		if good(roster) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func catchUp(ctx context.Context, group *replog.Group) error {
	return group.Read(ctx, func(replog.Reader) error { return nil })
}

func (c *Cluster) follow(ctx context.Context) {
	for {
		applied := c.config.Control.Changed()
		var roster Roster
		err := c.config.Control.ReadLocal(func(r replog.Reader) error {
			roster = readRoster(r)
			return nil
		})
		if err != nil {
			return // the group has stopped, and the node with it
		}
		if known, _ := c.Roster(); len(roster.Members) > 0 && !roster.equal(known) {
			c.config.Mesh.Forget(roster.Removed...)
			c.config.Mesh.Learn(roster.Members...)
			c.config.Changed(roster)
			c.mu.Lock()
			close(c.changed)
			c.roster, c.changed = roster, make(chan struct{})
			c.mu.Unlock()
		}
		select {
		case <-applied:
		case <-ctx.Done():
			return
		}
	}
}

// Announce returns once the member list has this node at its present addresses and every group answers.
// It waits for a majority as long as ctx allows.
func (c *Cluster) Announce(ctx context.Context) error {
	for {
		err := c.announceOnce(ctx)
		if err == nil || rpc.ClassOf(err) == classUnreachable {
			return err
		}
		c.config.Logger.Debug("not serving yet", "reason", err)
		if !wait.Sleep(ctx, retryPause) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

func (c *Cluster) announceOnce(ctx context.Context) error {
	if err := c.enlist(ctx); err != nil {
		return err
	}
	if err := c.chooseFounders(ctx); err != nil {
		return err
	}
	for _, group := range c.governed() {
		if err := catchUp(ctx, group); err != nil {
			return err
		}
	}
	roster, err := c.readRoster(ctx)
	wanted := cmp.Or(c.config.Voters, roster.Wanted)
	if err == nil && wanted != roster.Wanted {
		err = c.propose(ctx, command{Want: wanted})
	}
	if err != nil {
		return err
	}
	return c.awaitRoster(ctx, func(r Roster) bool { return slices.ContainsFunc(r.Members, c.self.Equal) })
}

// enlist records this node's addresses. A node that is not in the control group yet goes through one that is.
func (c *Cluster) enlist(ctx context.Context) error {
	status := c.config.Control.Status()
	if slices.Contains(slices.Concat(status.Voters, status.Learners), c.self.ID) {
		if roster, err := c.readRoster(ctx); err != nil || slices.ContainsFunc(roster.Members, c.self.Equal) {
			return err
		}
		return c.propose(ctx, command{Announce: &c.self})
	}
	err := errors.New("no other member is known")
	for _, member := range c.config.Mesh.Members() {
		if member.ID == c.self.ID {
			continue
		}
		if _, err = announceMethod.Call(ctx, c.config.Mesh.To(member.ID), &c.self); err == nil || rpc.ClassOf(err) == classUnreachable {
			break
		}
	}
	return err
}

// classUnreachable refuses a node that can call the cluster but cannot be called back.
const classUnreachable = "java.net.NoRouteToHostException"

func (c *Cluster) record(ctx context.Context, member *mesh.Member) (*struct{}, error) {
	if member.ID != mesh.CallerOf(ctx) {
		return nil, auth.Denied("a node may announce only itself")
	}
	if _, err := pingMethod.Call(ctx, c.config.Mesh.To(member.ID), &struct{}{}); err != nil {
		return nil, rpc.Errorf(classUnreachable, "the cluster cannot call this node back at %s (%v).\n"+
			"Open that port to the other nodes, or give --listen an address that they can reach", member.Address(mesh.Peer), err)
	}
	return nil, c.propose(ctx, command{Announce: member})
}

func (c *Cluster) propose(ctx context.Context, cmd command) error {
	encoded, err := rpc.Encode(cmd)
	if err != nil {
		return err
	}
	// A node with a full disk must be able to start, since that is how space is freed, and to be replaced.
	proposal := replog.Proposal{Command: append([]byte{commandTag}, encoded...), Version: cmd.version(), Frees: cmd.Issue == nil}
	_, err = c.config.Control.Propose(ctx, proposal)
	return err
}
