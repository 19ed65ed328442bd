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
	if err := g.makeFolders(); err != nil {
		return nil, err
	}
	l.reserve.check() // on a full disk, this makes room to start
	var contents wal.Contents
	if l.log, contents, err = wal.Open(cfg.FS, cfg.FS.PathJoin(cfg.Dir, logDir)); err != nil {
		return nil, err
	}
	if g.store, err = openStore(g); err != nil {
		return nil, errors.Join(err, l.log.Close())
	}
	l.applier = g.newApplier()
	if err := g.unlessWedged(func() error { return l.recover(contents) }); err != nil {
		_ = g.unlessWedged(g.store.close) // the first error is the one to tell
		return nil, errors.Join(err, l.log.Close())
	}
	return l, nil
}

func (g *Group) makeFolders() error {
	disk, dir := g.cfg.FS, g.cfg.Dir
	if err := disk.RemoveAll(disk.PathJoin(dir, incomingDir)); err != nil {
		return err
	}
	for _, name := range []string{"", logDir, stateDir} {
		if err := durable.MkdirAll(disk, disk.PathJoin(dir, name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) newApplier() applier {
	return applier{machine: g.cfg.Machine, version: g.cfg.Version, db: g.store.db, cache: g.store.cache}
}

// recover fits the log to the state, and starts Raft on both.
func (l *loop) recover(contents wal.Contents) error {
	a := &l.applier
	if err := a.load(); err != nil {
		return err
	}
	if l.g.cfg.Bootstrap && a.index == 0 && contents.State.Term == 0 {
		if err := l.g.found(a, l.self, nil); err != nil {
			return err
		}
	}
	l.state = contents.State
	l.state.Boot++
	l.state.Term = max(l.state.Term, a.term)
	l.state.Commit = max(l.state.Commit, a.index)

	var err error
	if continues(contents, a.index, a.term) {
		l.tail.restore(contents.Entries, a.index, a.term)
		_, err = l.log.Append(l.state, nil)
	} else if err = a.checkInstalled(contents); err == nil {
		l.tail.restore(nil, a.index, a.term)
		err = l.log.Reset(l.state, a.index)
	}
	if err != nil {
		return err
	}
	return l.startRaft()
}

// checkInstalled accepts a log that does not lead on from the state only if the state was
// founded or installed whole, and the log was yet to be reset.
func (a *applier) checkInstalled(log wal.Contents) error {
	if a.index == a.installed && log.State.Commit <= a.index {
		return nil
	}
	return fmt.Errorf("%w: it ends at entry %d and does not join the state, which is at entry %d", wal.ErrCorrupt, log.Last, a.index)
}

// found durably makes the state that of a group of one, after running first if there is one. The group begins
// after an entry that no log holds, so that every later member is sent a snapshot with the members.
func (g *Group) found(a *applier, self uint64, first func(*Tx) error) error {
	index, tx := a.index+1, &a.tx
	a.begin()
	if first != nil {
		tx.time, tx.index = g.cfg.Now(), index
		tx.Fail(first(tx))
		// The old members come back with empty logs, and count their starts from one again.
		tx.Fail(tx.batch.DeleteRange([]byte{originSpace}, []byte{originSpace + 1}, nil))
	}
	a.setNumbers(installedKey, index)
	a.setMembers(raftpb.EnsureConfState(&raftpb.ConfState{Voters: []uint64{self}}))
	if err := a.commit(index, a.term+1); err != nil {
		return err
	}
	a.installed = index
	flushed, err := a.db.AsyncFlush()
	if err != nil {
		return err
	}
	return g.await(context.Background(), flushed)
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
		HeartbeatTick:             heartbeatTicks,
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
