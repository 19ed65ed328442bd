package replog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// SetMembers changes the group's members, one safe step at a time, and returns
// when they are as given. New members join as learners, and none is promoted
// until all that are to vote have caught up, so a dead one makes it wait until
// ctx ends. It returns ErrNotLeader on any node but the leader, and also after
// handing the leadership on, which it does if this node is not to vote.
func (g *Group) SetMembers(ctx context.Context, voters, learners []mesh.ID) error {
	all := slices.Sorted(slices.Values(slices.Concat(voters, learners)))
	if len(voters) == 0 || all[0] == 0 || len(slices.Compact(all)) != len(voters)+len(learners) {
		return fmt.Errorf("voters %v and learners %v are not distinct nodes with a voter among them", voters, learners)
	}
	for {
		v := g.view.Load()
		if v.Leader != g.cfg.Net.Self() {
			return ErrNotLeader
		}
		var done bool
		err := g.inLoop(ctx, func(l *loop) { done = l.stepTowards(voters, learners) })
		if err != nil || done {
			return err
		}
		// Nothing announces that a learner has caught up.
		poll, cancel := context.WithTimeout(ctx, tickInterval/10)
		err = g.await(poll, v.replaced)
		if cancel(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}

// stepTowards proposes the next change of members, if one can be made now.
func (l *loop) stepTowards(voters, learners []mesh.ID) (done bool) {
	v := l.g.view.Load()
	if !v.leading || l.changeUnderWay() {
		return false
	}
	wanted := slices.Concat(voters, learners)
	if ids := without(wanted, slices.Concat(v.Voters, v.Learners)); len(ids) > 0 {
		l.change(raftpb.ConfChangeAddLearnerNode, ids[0])
		return false
	}
	if ids := without(v.Learners, wanted); len(ids) > 0 {
		l.change(raftpb.ConfChangeRemoveNode, ids[0])
		return false
	}
	if ids := without(voters, v.Voters); len(ids) > 0 {
		if len(l.caughtUp(ids)) < len(ids) {
			return false
		}
		l.change(raftpb.ConfChangeAddNode, ids[0])
		return false
	}
	return l.demote(without(v.Voters, voters), voters)
}

// demote makes the first of the leaving voters a learner, to be removed next.
func (l *loop) demote(leaving, staying []mesh.ID) (done bool) {
	if len(leaving) == 0 {
		return true
	}
	able := l.caughtUp(staying)
	switch {
	case len(able) <= len(staying)/2:
		return false // those who stay could not go on alone
	case slices.Contains(leaving, mesh.ID(l.self)):
		l.raft.TransferLeader(uint64(able[0]))
		return false
	}
	// The ones that lag go first, so that each step keeps a live majority.
	l.change(raftpb.ConfChangeAddLearnerNode, append(without(leaving, l.caughtUp(leaving)), leaving...)[0])
	return false
}

func (l *loop) change(kind raftpb.ConfChangeType, id mesh.ID) {
	// Raft drops a proposal only for a while, and SetMembers tries again.
	_ = l.raft.ProposeConfChange(&raftpb.ConfChange{Type: &kind, NodeId: new(uint64(id))})
}

func (l *loop) changeUnderWay() bool {
	return slices.ContainsFunc(l.tail.entries[l.applier.index-l.tail.index:], func(e *raftpb.Entry) bool {
		return e.GetType() != raftpb.EntryNormal
	})
}

// caughtUp returns those of ids that answer and trail the leader by little.
func (l *loop) caughtUp(ids []mesh.ID) []mesh.ID {
	const maxLag = 1000 // entries
	progress := l.raft.Status().Progress
	return slices.DeleteFunc(slices.Clone(ids), func(id mesh.ID) bool {
		p, peer := progress[uint64(id)], l.peers[uint64(id)]
		answers := uint64(id) == l.self || peer != nil && l.ticks-peer.heardAt < electionTicks
		return !answers || p.State != tracker.StateReplicate || p.Match+maxLag < l.applier.index
	})
}

func without(ids, drop []mesh.ID) []mesh.ID {
	return slices.DeleteFunc(slices.Clone(ids), func(id mesh.ID) bool { return slices.Contains(drop, id) })
}
