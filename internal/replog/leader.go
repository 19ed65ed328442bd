package replog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Status is what this node knows of its group. Its slices are sorted and shared.
type Status struct {
	Leader           mesh.ID // 0 if none is known
	Term             uint64
	Voters, Learners []mesh.ID
}

// view is the loop's published knowledge. It never changes once published.
type view struct {
	Status
	members *raftpb.ConfState
	// leading is true if this node leads and has applied all earlier terms.
	leading bool
	// reign ends when the leader or the term changes, or the group stops.
	reign    context.Context
	endReign context.CancelFunc
	replaced chan struct{}
}

// publish replaces the view if it is out of date, and reports whether it was.
func (l *loop) publish() bool {
	old, members := l.g.view.Load(), l.applier.members
	leading := l.leader == l.self && l.applier.term == l.state.Term
	sameReign := old != nil && old.Leader == mesh.ID(l.leader) && old.Term == l.state.Term
	if sameReign && old.leading == leading && old.members == members {
		return false
	}
	v := &view{members: members, leading: leading, replaced: make(chan struct{})}
	v.Status = Status{mesh.ID(l.leader), l.state.Term, sortedIDs(members.GetVoters()), sortedIDs(members.GetLearners())}
	if sameReign {
		v.reign, v.endReign = old.reign, old.endReign
	} else {
		v.reign, v.endReign = context.WithCancel(l.g.ctx)
		l.proposer.sent, l.reignedAt = 0, l.ticks
	}
	// Raft also drops the answer to a member that did not yet know the members.
	l.readQueue.question = nil
	l.g.view.Store(v)
	if old != nil {
		if !sameReign {
			old.endReign()
		}
		if v.leading && !old.leading && len(v.Voters) > 1 {
			l.g.cfg.Logger.Info("this node was elected leader", "term", v.Term)
		}
		close(old.replaced)
	}
	l.dropPeers(v)
	return true
}

func sortedIDs(ids []uint64) []mesh.ID {
	var sorted []mesh.ID
	for _, id := range ids {
		sorted = append(sorted, mesh.ID(id))
	}
	slices.Sort(sorted)
	return sorted
}

// Status returns what this node knows of the group.
func (g *Group) Status() Status { return g.view.Load().Status }

// Leader waits until a leader is known, or gives up with ErrNoLeader.
func (g *Group) Leader(ctx context.Context) (mesh.ID, error) {
	v, err := g.awaitView(ctx, func(v *view) bool { return v.Leader != 0 })
	if err != nil {
		return 0, err
	}
	return v.Leader, nil
}

func (g *Group) awaitView(ctx context.Context, good func(*view) bool) (*view, error) {
	v := g.view.Load()
	if good(v) && g.ctx.Err() == nil {
		return v, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, Patience, ErrNoLeader)
	defer cancel()
	for ; !good(v) || g.ctx.Err() != nil; v = g.view.Load() {
		if err := g.await(ctx, v.replaced); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// WhileLeader returns at once, and from then on runs lead each time this node
// becomes leader and has applied all that earlier leaders committed. Lead's
// context ends with that term, and the next run waits for lead to return.
func (g *Group) WhileLeader(lead func(ctx context.Context)) {
	g.spawn(func() {
		var led uint64
		for v := g.view.Load(); g.ctx.Err() == nil; v = g.view.Load() {
			if v.leading && v.Term != led {
				led = v.Term
				lead(v.reign)
			}
			_ = g.await(g.ctx, v.replaced) // an error ends the loop
		}
	})
}

const notLeaderClass = "hyrax.replog.NotLeaderException"

// NeedsAnotherTry reports whether an error is one that another leader would not give.
func NeedsAnotherTry(err error) bool {
	return errors.Is(err, ErrNotLeader) || errors.Is(err, ErrClosed) || errors.Is(err, ErrResultLost)
}

// ForRPC prepares a handler's error for the way back to ToLeader. One that
// needs another try becomes a request to send the call again.
func ForRPC(err error) error {
	if NeedsAnotherTry(err) {
		return &rpc.RemoteError{Class: notLeaderClass, Message: err.Error()}
	}
	return err
}

// ToLeader returns a caller that sends each call to the leader's mesh server.
// It sends a call again whenever the leader changes or cannot be reached, so
// handlers must be idempotent or propose with a Call, and should pass their
// errors through ForRPC. It gives up with ErrNoLeader after 3 s of failures.
func (g *Group) ToLeader() rpc.Caller { return leaderCaller{g} }

type leaderCaller struct{ g *Group }

func (c leaderCaller) Invoke(ctx context.Context, protocol, method string, request []byte) (response []byte, err error) {
	err = c.g.AtLeader(ctx, func(ctx context.Context, leader mesh.ID) error {
		response, err = c.g.cfg.Net.To(leader).Invoke(ctx, protocol, method, request)
		return err
	})
	return response, err
}

// AtLeader is ToLeader for callers that take a shorter way when the leader is
// this node. It repeats try until that returns nil or a *rpc.RemoteError that
// is the leader's answer. On this node, any error but ForRPC's is an answer.
func (g *Group) AtLeader(ctx context.Context, try func(ctx context.Context, leader mesh.ID) error) error {
	var giveUp time.Time
	for {
		v, err := g.awaitView(ctx, func(v *view) bool { return v.Leader != 0 })
		if err != nil {
			return err
		}
		local := v.Leader == g.cfg.Net.Self()
		if local {
			err = ForRPC(try(ctx, v.Leader))
		} else {
			err = during(ctx, v.reign, func(ctx context.Context) error { return try(ctx, v.Leader) })
		}
		remote, isRemote := errors.AsType[*rpc.RemoteError](err)
		switch {
		case err == nil, isRemote && remote.Class != notLeaderClass, local && !isRemote:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case giveUp.IsZero():
			giveUp = time.Now().Add(Patience)
		case time.Now().After(giveUp):
			return fmt.Errorf("%w (node %v: %s)", ErrNoLeader, v.Leader, err.Error())
		}
		ctx = rpc.NextAttempt(ctx)
		select {
		case <-v.replaced:
		case <-time.After(tickInterval):
		}
	}
}

// during runs f with a context that also ends when reign does, so that a leader
// that hangs holds a call no longer than one that dies.
func during(ctx, reign context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reign, cancel)()
	return f(ctx)
}
