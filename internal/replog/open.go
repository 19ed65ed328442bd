package replog

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/durable"
	"github.com/hyrax-data/hyrax/internal/replog/wal"
)

// What a group's directory holds.
const (
	logDir      = "log"
	stateDir    = "state"
	incomingDir = "incoming" // snapshots on their way in
	reserveFile = "reserve"
)

func openLoop(g *Group) (_ *loop, err error) {
	cfg := &g.cfg
	l := &loop{g: g, self: uint64(cfg.Net.Self()), peers: map[uint64]*peer{}}
	l.reserve = reserve{fs: cfg.FS, dir: cfg.Dir}
	if err := cfg.FS.RemoveAll(cfg.FS.PathJoin(cfg.Dir, incomingDir)); err != nil {
		return nil, err
	}
	for _, name := range []string{"", logDir, stateDir} {
		if err := durable.MkdirAll(cfg.FS, cfg.FS.PathJoin(cfg.Dir, name), 0o700); err != nil {
			return nil, err
		}
	}
	l.reserve.check() // on a full disk, this makes room to start
	var contents wal.Contents
	if l.log, contents, err = wal.Open(cfg.FS, cfg.FS.PathJoin(cfg.Dir, logDir)); err != nil {
		return nil, err
	}
	if g.store, err = openStore(g); err != nil {
		return nil, errors.Join(err, l.log.Close())
	}
	l.applier = applier{machine: cfg.Machine, version: cfg.Version, db: g.store.db, cache: g.store.cache}
	if err := g.unlessWedged(func() error { return l.recover(contents) }); err != nil {
		_ = g.unlessWedged(g.store.close) // the first error is the one to tell
		return nil, errors.Join(err, l.log.Close())
	}
	return l, nil
}

// recover fits the log to the state, and starts Raft on both.
func (l *loop) recover(contents wal.Contents) error {
	a := &l.applier
	if err := a.load(); err != nil {
		return err
	}
	if l.g.cfg.Bootstrap && a.index == 0 && contents.State.Term == 0 {
		if err := l.found(); err != nil {
			return err
		}
	}
	l.state = contents.State
	l.state.Boot++
	l.state.Term = max(l.state.Term, a.term)
	l.state.Commit = max(l.state.Commit, a.index)

	var err error
	switch {
	case continues(contents, a.index, a.term):
		l.tail.restore(contents.Entries, a.index, a.term)
		_, err = l.log.Append(l.state, nil)
	case a.index == a.installed && contents.State.Commit <= a.index:
		// The state was installed, and a crash came before the log was reset.
		l.tail.restore(nil, a.index, a.term)
		err = l.log.Reset(l.state, a.index)
	default:
		err = fmt.Errorf("%w: it ends at entry %d and does not join the state, which is at entry %d",
			wal.ErrCorrupt, contents.Last, a.index)
	}
	if err != nil {
		return err
	}
	return l.startRaft()
}

func (l *loop) found() error {
	if err := l.applier.found(l.self); err != nil {
		return err
	}
	flushed, err := l.applier.db.AsyncFlush()
	if err != nil {
		return err
	}
	return l.g.await(context.Background(), flushed)
}

// continues reports whether a log leads on from the given entry.
func continues(log wal.Contents, index, term uint64) bool {
	before := log.Last - uint64(len(log.Entries))
	if index < before || index > log.Last {
		return false
	}
	return index == before || log.Entries[index-before-1].GetTerm() == term
}

func (l *loop) startRaft() (err error) {
	l.tail.hardState = &raftpb.HardState{Term: new(l.state.Term), Vote: new(l.state.Vote), Commit: new(l.state.Commit)}
	l.tail.applier = &l.applier
	l.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        l.self,
		ElectionTick:              electionTicks,
		HeartbeatTick:             2,
		Storage:                   &l.tail,
		Applied:                   l.applier.index,
		MaxSizePerMsg:             maxMessageBytes,
		MaxCommittedSizePerReady:  maxMessageBytes,
		MaxUncommittedEntriesSize: 4 * MaxCommand,
		MaxInflightMsgs:           peerQueueLength / 2,
		MaxInflightBytes:          2 * MaxCommand,
		CheckQuorum:               true,
		PreVote:                   true,
		StepDownOnRemoval:         true,
		Logger:                    raftLogger{l.g.cfg.Logger},
	})
	if err != nil {
		return err
	}
	l.publish()
	return nil
}
