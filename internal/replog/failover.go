package replog

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

const (
	resignPatience = 300 * time.Millisecond
	// maxSyncStall is how long a leader keeps its term while it waits for its disk.
	maxSyncStall = 2 * time.Second
)

// vacancy is a term whose leader's stream has ended.
type vacancy struct {
	term, leader uint64
	since        int // tick
}

// streamEnded starts an election without waiting for a timeout. If the leader lives after all,
// the others still hear it and refuse the pre-vote, so no term is lost.
func (l *loop) streamEnded(from uint64) {
	if from == l.leader && from != l.self {
		l.vacancy = vacancy{term: l.state.Term, leader: from, since: l.ticks}
		_ = l.raft.ForgetLeader() // never fails on a follower
		l.campaignInTurn()
	}
}

// campaignInTurn gives each voter its own tick, so that they do not split the vote. Once one has
// started a new term, or an election timeout has passed, Raft's own timers take over.
func (l *loop) campaignInTurn() {
	waited := l.ticks - l.vacancy.since
	if l.vacancy.leader == 0 || waited > electionTicks {
		return
	}
	if status := l.raft.BasicStatus(); status.GetTerm() != l.vacancy.term || status.Lead != raft.None {
		l.vacancy = vacancy{}
		return
	}
	rivals := without(l.g.Status().Voters, []mesh.ID{mesh.ID(l.vacancy.leader)})
	// The second turn skips a tick, which may come at once.
	if turn := slices.Index(rivals, mesh.ID(l.self)); turn >= 0 && waited%(2*len(rivals)) == 2*turn {
		_ = l.raft.Campaign() // the next turn tries again
	}
}

// Resign hands the leadership to another voter, if this node has it and one is ready. It waits only briefly.
func (g *Group) Resign() {
	v := g.view.Load()
	ctx, cancel := context.WithTimeout(g.ctx, resignPatience)
	defer cancel()
	heirs := make(chan []mesh.ID, 1)
	err := send(ctx, g, g.tasks, func(l *loop) {
		var ready []mesh.ID
		if l.leader == l.self {
			ready = l.caughtUp(without(v.Voters, []mesh.ID{mesh.ID(l.self)}))
		}
		if heirs <- ready; len(ready) > 0 {
			l.raft.TransferLeader(uint64(ready[0]))
		}
	})
	if err != nil {
		return
	}
	select {
	case ready := <-heirs:
		if len(ready) > 0 {
			_, _ = g.awaitView(ctx, func(now *view) bool { return now.Leader != 0 && now.Leader != v.Leader }) // else they elect one
		}
	case <-ctx.Done():
	}
}

// coverSync sends heartbeats for a leader whose loop waits for the disk, until stop is called.
// They commit nothing and confirm no read, so all that they do is put off an election.
func (l *loop) coverSync() (stop func()) {
	if l.leader != l.self || len(l.peers) == 0 || l.state.Term != l.g.Status().Term {
		return func() {}
	}
	peers := maps.Clone(l.peers)
	self, term := l.self, l.state.Term
	synced := make(chan struct{})
	timer := time.AfterFunc(heartbeatInterval, func() {
		for end := time.Now().Add(maxSyncStall); time.Now().Before(end); {
			for id, p := range peers {
				p.enqueue(&raftpb.Message{Type: raftpb.MsgHeartbeat.Enum(), From: &self, To: &id, Term: &term})
			}
			select {
			case <-synced:
				return
			case <-time.After(heartbeatInterval):
			}
		}
	})
	return func() {
		close(synced)
		timer.Stop()
	}
}

func (g *Group) noteProgress() { g.turned.Store(int64(time.Since(g.opened))) }

// Stalled reports whether this member has done nothing for so long, as when its disk hangs, that the others may have
// gone on without it. Its Status and its state are then out of date, and it cannot know.
func (g *Group) Stalled() bool {
	return !g.Alone() && time.Since(g.opened)-time.Duration(g.turned.Load()) > maxSyncStall
}

// Silences returns how long each member has not answered this node, which leads. No wall clock is involved.
func (g *Group) Silences(ctx context.Context) (map[mesh.ID]Silence, error) {
	var silences map[mesh.ID]Silence
	err := g.inLoop(ctx, func(l *loop) {
		v := g.view.Load()
		if !v.leading {
			return
		}
		silences = map[mesh.ID]Silence{mesh.ID(l.self): {Heard: true}}
		for id, p := range l.peers {
			since := max(p.heardAt, p.madeAt, l.reignedAt)
			silences[mesh.ID(id)] = Silence{For: time.Duration(l.ticks-since) * tickInterval, Heard: p.heardAt >= l.reignedAt}
		}
	})
	if err != nil {
		return nil, err
	}
	if silences == nil {
		return nil, ErrNotLeader
	}
	return silences, nil
}

// Silence is how long a member has not answered its leader. It counts from the start of the term at the earliest.
type Silence struct {
	For   time.Duration
	Heard bool // in this term
}

// Answers reports whether the member is in touch.
func (s Silence) Answers() bool { return s.Heard && s.For < electionTicks*tickInterval }
