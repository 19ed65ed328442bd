package replog

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"github.com/hyrax-data/hyrax/internal/replog/wal"
)

const (
	maxMessageBytes = 1 << 20
	// minOverlap is how many commands are worth a second thread, to sync them while they are applied.
	minOverlap = 3
	// maxHeldBytes bounds the log kept for a live member that is catching up.
	maxHeldBytes = 128 << 20
)

// loop is all that only the holder of the turn may touch.
type loop struct {
	g       *Group
	self    uint64
	raft    *raft.RawNode
	log     *wal.Log
	state   wal.State
	tail    tail
	applier applier
	reserve reserve
	peers   map[uint64]*peer
	packet  []byte // scratch

	proposer  proposer
	readQueue readQueue
	arriving  *snapshotFiles // the snapshot that Raft was just told of

	leader    uint64
	vacancy   vacancy
	ticks     int
	ledAt     int // the last tick with a leader
	reignedAt int // the tick at which the leader or the term last changed
	heardAt   int // the last tick with a message from the leader
	unflushed int // bytes of log applied since the last flush began
	flushing  <-chan struct{}
	flushedTo uint64 // what the flush under way covers
}

// drain takes in what is queued, and then does all that Raft asks.
func (l *loop) drain() error {
	g := l.g
	for range len(g.inbox) {
		if l.arriving != nil {
			break
		}
		l.receive(<-g.inbox)
	}
	if !g.gathering.holding() {
		g.gathering.stop()
		for range len(g.proposals) {
			l.accept(<-g.proposals)
		}
	}
	for range len(g.reads) {
		l.queueRead(<-g.reads)
	}
	for g.ctx.Err() == nil {
		l.sendProposals()
		l.askReadIndex()
		if !l.raft.HasReady() {
			break
		}
		if err := l.handle(l.raft.Ready()); err != nil {
			return err
		}
	}
	if l.arriving != nil {
		close(l.arriving.handled)
		l.arriving = nil
	}
	select {
	case <-l.flushing:
		l.flushing = nil
		return l.log.Truncate(l.flushedTo)
	default:
		return nil
	}
}

func (l *loop) queueRead(w *readWaiter) {
	w.arrived = l.ticks
	l.readQueue.fresh = append(l.readQueue.fresh, w)
}

func (l *loop) receive(in inbound) {
	m := in.message
	if m == nil {
		l.streamEnded(in.ended)
		return
	}
	if m.GetFrom() == l.leader {
		l.heardAt = l.ticks
	}
	if p := l.peers[m.GetFrom()]; p != nil {
		p.heardAt = l.ticks
	}
	if m.GetType() == raftpb.MsgHeartbeat && m.GetCommit() > l.tail.last() {
		l.g.fail(fmt.Errorf("%w: it ends at entry %d, though this node had stored entry %d", wal.ErrCorrupt, l.tail.last(), m.GetCommit()))
		return
	}
	// See askReadIndex. The member that asks will ask again.
	if m.GetType() == raftpb.MsgReadIndex && l.applier.term != l.state.Term && len(l.applier.members.GetVoters()) == 1 {
		return
	}
	if m.GetType() == raftpb.MsgProp && l.leader == l.self {
		l.proposer.forwarded = append(l.proposer.forwarded, m)
		return
	}
	l.arriving = in.snapshot
	_ = l.step(m) // Raft refuses strays, and their senders repeat what matters
}

func (l *loop) step(m *raftpb.Message) error {
	if m.GetType() == raftpb.MsgProp {
		now := l.g.cfg.Now()
		for _, e := range m.GetEntries() {
			stampEntry(e.GetData(), now)
		}
	}
	return l.raft.Step(m)
}

func (l *loop) tick() {
	l.g.noteProgress()
	if l.ticks++; l.leader != 0 {
		l.ledAt = l.ticks
	}
	// A learner calls no election, so nothing else tells it that its leader is gone.
	if l.leader != 0 && l.leader != l.self && l.ticks-l.heardAt > 2*electionTicks {
		_ = l.raft.ForgetLeader()
	}
	l.raft.Tick()
	l.campaignInTurn()
	l.campaignIfAlone()
	l.tickProposals()
	l.tickReads()
	l.reserve.tick()
}

// outOfPatience reports whether a call that came at a tick has since spent too
// long without a leader.
func (l *loop) outOfPatience(arrived int) bool {
	return l.ticks-max(arrived, l.ledAt) > int(Patience/tickInterval)
}

func (l *loop) campaignIfAlone() {
	if voters := l.applier.members.GetVoters(); l.leader == 0 && len(voters) == 1 && voters[0] == l.self {
		_ = l.raft.Campaign() // tried again at the next tick
	}
}

func (l *loop) handle(rd raft.Ready) error {
	// Only answers that promise something about our disk must wait for the sync.
	l.sendMessages(&rd, false)
	if err := l.applyAll(l.storedPart(&rd)); err != nil {
		return err
	}
	if err := l.persist(&rd); err != nil {
		return err
	}
	l.sendMessages(&rd, true)
	if err := l.applyAll(rd.CommittedEntries); err != nil {
		return err
	}
	if rd.SoftState != nil {
		l.leader, l.heardAt = rd.Lead, l.ticks
	}
	if l.publish() || len(rd.CommittedEntries) > 0 || !raft.IsEmptySnap(rd.Snapshot) {
		l.g.announceChange()
	}
	l.releaseReads(rd.ReadStates)
	l.raft.Advance(rd)
	return l.shortenLog()
}

// storedPart returns the committed entries whose answers need not wait for the sync of later ones.
func (l *loop) storedPart(rd *raft.Ready) []*raftpb.Entry {
	if len(rd.Entries) == 0 || !raft.IsEmptySnap(rd.Snapshot) || rd.SoftState != nil {
		return nil
	}
	for i, e := range rd.CommittedEntries {
		if e.GetIndex() >= rd.Entries[0].GetIndex() || e.GetType() != raftpb.EntryNormal {
			return rd.CommittedEntries[:i]
		}
	}
	return rd.CommittedEntries
}

// applyAll applies and answers those of the entries that have not been yet.
func (l *loop) applyAll(entries []*raftpb.Entry) error {
	for _, e := range entries {
		if e.GetIndex() <= l.applier.index {
			continue
		}
		if err := l.apply(e); err != nil {
			return err
		}
		if l.applier.full() {
			if err := l.answer(); err != nil {
				return err
			}
		}
	}
	return l.answer()
}

func (l *loop) persist(rd *raft.Ready) error {
	if !raft.IsEmptyHardState(rd.HardState) {
		l.state.Term, l.state.Vote = rd.GetTerm(), rd.GetVote()
	}
	if !raft.IsEmptySnap(rd.Snapshot) {
		if err := l.installSnapshot(); err != nil {
			return fmt.Errorf("install a snapshot: %w", err)
		}
	}
	l.state.Commit = max(l.state.Commit, rd.GetCommit())
	// The commit index can be learned again, so it rides with the next write. But
	// a member that forgot a change of members could wait for ever on one that left.
	mustSync := rd.MustSync
	for _, e := range rd.CommittedEntries {
		mustSync = mustSync || e.GetType() != raftpb.EntryNormal
	}
	if !mustSync {
		return nil
	}
	defer l.coverSync()()
	l.reserve.check()
	var err error
	if l.mayOverlap(rd.Entries) {
		err = l.applyWhileSyncing(rd.Entries)
	} else {
		_, err = l.log.Append(l.state, rd.Entries)
	}
	if err == nil {
		l.tail.append(rd.Entries)
	}
	return err
}

// mayOverlap reports whether entries are the next to apply, and will be committed by this node's sync alone.
func (l *loop) mayOverlap(entries []*raftpb.Entry) bool {
	return len(entries) >= minOverlap && l.leader == l.self && l.applier.term == l.state.Term && l.g.Alone() &&
		entries[0].GetIndex() == l.applier.index+1 && !slices.ContainsFunc(entries, func(e *raftpb.Entry) bool { return e.GetType() != raftpb.EntryNormal })
}

// applyWhileSyncing applies entries ahead of Raft's word. Nothing shows until answer, and a failed sync stops the group first.
func (l *loop) applyWhileSyncing(entries []*raftpb.Entry) (err error) {
	synced, state := make(chan error, 1), l.state
	go func() {
		_, err := l.log.Append(state, entries)
		synced <- err
	}()
	runtime.Gosched() // so that the sync starts now, and not when another thread comes to steal it
	for _, e := range entries {
		if err = l.apply(e); err != nil || l.applier.full() {
			break
		}
	}
	return errors.Join(err, <-synced)
}

func (l *loop) apply(entry *raftpb.Entry) error {
	a := &l.applier
	a.begin()
	l.unflushed += len(entry.GetData()) + 1
	var e envelope
	var out outcome
	var ran bool
	var err error
	switch {
	case entry.GetType() != raftpb.EntryNormal:
		var change raftpb.ConfChange
		if err = proto.Unmarshal(entry.GetData(), &change); err == nil {
			a.setMembers(l.raft.ApplyConfChange(&change))
		}
	case len(entry.GetData()) > 0: // a new leader's first entry is empty
		if e, err = decodeEnvelope(entry.GetData()); err == nil {
			out, ran = a.run(&e, entry)
		}
	}
	a.tx.Fail(err)
	if err := a.end(entry.GetIndex(), entry.GetTerm()); err != nil {
		return err
	}
	if e.node == l.self && e.boot == l.state.Boot {
		if ran {
			l.settle(e.sequence, out)
		} else if q := &l.proposer; len(q.waiting) > 0 && q.waiting[0].sequence == e.sequence {
			q.sent = 0 // it followed a proposal that was lost and then given up
		}
	}
	return nil
}

// answer makes the entries that have been applied visible, and only then releases their proposers.
func (l *loop) answer() error {
	if err := l.applier.flush(); err != nil {
		return err
	}
	if q := &l.proposer; len(q.settled) > 0 {
		l.publish() // a change of members comes before any answer that follows it
		l.g.gathering.start(len(q.settled), len(l.g.proposals))
		for _, p := range q.settled {
			p.finish(p.outcome)
		}
		clear(q.settled)
		q.settled = q.settled[:0]
	}
	if observer, observes := l.applier.machine.(Observer); observes {
		observer.Answered()
	}
	return nil
}

// shortenLog trims the log in memory, and starts the flush that lets the log on
// disk be truncated.
func (l *loop) shortenLog() (err error) {
	if l.raft.BasicStatus().Applied < l.applier.index {
		return nil // Raft has yet to read entries that were applied ahead of it
	}
	applied, limit := l.applier.index, l.g.cfg.tuning.tailBytes
	if members := l.applier.members; len(members.GetVoters())+len(members.GetLearners()) == 1 {
		limit = 0
	}
	if l.tail.bytes > limit {
		needed := applied
		if l.leader == l.self && limit > 0 {
			l.raft.WithProgress(func(_ uint64, _ raft.ProgressType, p tracker.Progress) {
				if p.State != tracker.StateProbe || p.RecentActive {
					needed = min(needed, max(p.Match, p.PendingSnapshot))
				}
			})
		}
		l.tail.trim(needed, limit)
		l.tail.trim(applied, maxHeldBytes)
	}
	if l.flushing == nil && l.unflushed >= l.g.cfg.tuning.flushBytes {
		l.unflushed, l.flushedTo = 0, applied
		l.flushing, err = l.applier.db.AsyncFlush()
	}
	return err
}
