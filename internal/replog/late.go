package replog

import (
	"context"
	"errors"

	"github.com/cockroachdb/pebble/v2"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// Found gives a member that is open and empty the first state of a group with these voters, and leaves any other as it is.
// Every member that is given the same voters makes the same state, so any number may do it, in any order.
// The caller must see to it that none is ever given others.
func (g *Group) Found(ctx context.Context, voters []mesh.ID) error {
	return errors.Join(g.inLoop(ctx, func(l *loop) {
		if l.applier.index != 0 {
			return
		}
		if err := l.foundWith(voters); err != nil {
			g.fail(err)
		}
	}), g.Err())
}

// foundWith makes the state durable before it resets the log, as a snapshot does. A vote that was given meanwhile stands.
func (l *loop) foundWith(voters []mesh.ID) error {
	const index, term = 1, 1
	a, members := &l.applier, new(raftpb.ConfState)
	for _, id := range voters {
		members.Voters = append(members.Voters, uint64(id))
	}
	a.begin()
	a.setNumbers(installedKey, index)
	a.setMembers(raftpb.EnsureConfState(members))
	if err := a.commit(index, term); err != nil {
		return err
	}
	a.installed = index
	flushed, err := a.db.AsyncFlush()
	if err == nil {
		select {
		case <-flushed:
		case <-l.g.failed:
			err = l.g.err
		}
	}
	if err != nil {
		return err
	}
	l.state.Term, l.state.Commit, l.leader = max(l.state.Term, term), index, 0
	l.tail.restore(nil, index, term)
	if err := errors.Join(l.log.Reset(l.state, index), l.startRaft()); err != nil {
		return err
	}
	l.campaignIfAlone()
	l.g.announceChange()
	return nil
}

// FromNothing starts from an empty state, for a group that came after the others.
func (r Refounding) FromNothing() error {
	return r.build(func(_ *Group, a *applier) error {
		if err := a.load(); err != nil {
			return err
		}
		a.begin()
		return a.commit(1, 1)
	})
}

// NeverFounded reports whether the stopped member in dir was opened, but neither founded nor sent a state. It writes nothing.
func (r Refounding) NeverFounded(dir string) (bool, error) {
	r.setDefaults()
	quiet := pebbleLogger{log: r.Logger, fatal: func(err error) { panic(err) }} // only writes are fatal
	db, err := pebble.Open(r.FS.PathJoin(dir, stateDir), &pebble.Options{FS: r.FS, ReadOnly: true, Logger: quiet})
	if err != nil {
		return false, err
	}
	state := reader{source: db}
	_, founded := state.get(appliedKey)
	return !founded, errors.Join(state.err, db.Close())
}
