package replog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Proposal is a command for the machine.
type Proposal struct {
	Command []byte
	// Call, if set, makes the command take effect once however often and on
	// whichever nodes it is proposed: for ten minutes after a success, repeats
	// get the same result. A refused command is run again, but not for an
	// earlier attempt than the one that was refused; see rpc.Call, which is taken
	// from the context. So a client that was refused knows that nothing will happen.
	Call Call
	// Version is the command's version; see Config.Version.
	Version uint8
	// Frees marks a command that releases space, and so may use the disk's reserve.
	Frees bool
}

// proposal is a Proposal that waits on the node that made it.
type proposal struct {
	Proposal
	outcome
	ctx      context.Context
	done     func(result []byte, err error)
	attempt  uint64
	sequence uint64
	arrived  int // tick
}

func (p *proposal) finish(out outcome) { p.done(out.result, out.refusal) }

func (g *Group) newProposal(ctx context.Context, p Proposal, done func([]byte, error)) (*proposal, error) {
	if len(p.Command) > MaxCommand {
		return nil, fmt.Errorf("a command of %d bytes is over the limit of %d", len(p.Command), MaxCommand)
	}
	if p.Version > g.cfg.Version {
		return nil, fmt.Errorf("command version %d is newer than the machine's, %d", p.Version, g.cfg.Version)
	}
	waiting := &proposal{Proposal: p, ctx: ctx, done: done}
	if p.Call.recorded() {
		waiting.attempt = rpc.CallFrom(ctx).Attempt
	}
	return waiting, nil
}

// Propose commits a command from any node, and returns once this node has
// applied it. It holds the command through elections. If it ends with ctx's
// error or ErrNoLeader, the command may still be applied. The proposal's bytes
// must not be changed afterwards.
func (g *Group) Propose(ctx context.Context, p Proposal) ([]byte, error) {
	var out outcome
	done := make(chan struct{})
	err := g.StartProposal(ctx, p, func(result []byte, err error) {
		out = outcome{result, err}
		close(done)
	})
	if err != nil {
		return nil, err
	}
	if err := g.await(ctx, done); err != nil {
		return nil, err
	}
	return out.result, out.refusal
}

// StartProposal is Propose that waits only for room in the queue. Unless it fails, done gets the outcome, or nothing if ctx ends
// or the group stops first. Done runs on the group's loop, and must not wait.
func (g *Group) StartProposal(ctx context.Context, p Proposal, done func(result []byte, err error)) error {
	return g.queueProposal(ctx, p, done, g.nudge)
}

// PushProposal is StartProposal for a caller that holds no lock and has nothing else to do. If the loop is idle, the caller
// takes a turn at it, which is cheaper but may wait for the disk, whatever becomes of ctx.
func (g *Group) PushProposal(ctx context.Context, p Proposal, done func(result []byte, err error)) error {
	return g.queueProposal(ctx, p, done, g.help)
}

func (g *Group) queueProposal(ctx context.Context, p Proposal, done func([]byte, error), haveTurnTaken func()) error {
	waiting, err := g.newProposal(ctx, p, done)
	if err == nil && !g.tryQueue(waiting) {
		err = cmp.Or(context.Cause(ctx), context.Cause(g.ctx))
		if err == nil {
			err = send(ctx, g, g.proposals, waiting)
		}
	}
	if err == nil && g.gathering.arrived(len(g.proposals)) {
		haveTurnTaken()
	}
	return err
}

func (g *Group) tryQueue(p *proposal) bool {
	if g.ctx.Err() != nil || p.ctx.Err() != nil {
		return false
	}
	select {
	case g.proposals <- p:
		return true
	default:
		return false
	}
}

// TryPropose is StartProposal for a caller that cannot wait. It reports false, and does nothing, if it cannot take the command at once.
func (g *Group) TryPropose(ctx context.Context, p Proposal, done func(result []byte, err error)) bool {
	waiting, err := g.newProposal(ctx, p, done)
	queued := err == nil && g.tryQueue(waiting)
	if queued && g.gathering.arrived(len(g.proposals)) {
		g.nudge()
	}
	return queued
}

// proposer holds this node's proposals until they are applied. Whenever some may
// have been lost, it sends all again; the applier skips those it has seen.
type proposer struct {
	waiting   []*proposal       // by sequence number
	sent      int               // how many of them this leader has been sent
	settled   []*proposal       // those whose outcome waits for loop.answer
	forwarded []*raftpb.Message // other nodes' proposals, which this leader has yet to take
	sequence  uint64
	progress  int // the tick at which the oldest was sent or one was applied
}

func (l *loop) accept(p *proposal) {
	if err := l.reserve.admit(); err != nil && !p.Frees {
		p.finish(outcome{refusal: err})
		return
	}
	l.proposer.sequence++
	p.sequence, p.arrived = l.proposer.sequence, l.ticks
	l.proposer.waiting = append(l.proposer.waiting, p)
}

// awaitsRound reports whether a leader had better let the entries that are on their way commit first. What comes meanwhile
// then shares one sync on each node, and one message with the news of that commit.
func (l *loop) awaitsRound() bool {
	const worthOwnRound = 64 << 10 // bytes
	q, size := &l.proposer, 0
	if l.leader != l.self || len(q.forwarded) == 0 && q.sent == len(q.waiting) || l.raft.BasicStatus().GetCommit() >= l.tail.last() {
		return false
	}
	for _, m := range q.forwarded {
		size += sizeOf(m.GetEntries()...)
	}
	for i := q.sent; i < len(q.waiting) && size < worthOwnRound; i++ {
		size += entryOverhead + len(q.waiting[i].Command)
	}
	return size < worthOwnRound
}

func (l *loop) sendProposals() {
	q := &l.proposer
	if l.awaitsRound() {
		return
	}
	for _, m := range q.forwarded {
		_ = l.step(m) // its node sends it again
	}
	q.forwarded = nil
	if q.sent == 0 {
		q.progress = l.ticks
	}
	for q.sent < len(q.waiting) && l.leader != 0 {
		var entries []*raftpb.Entry
		for size := 0; size < maxMessageBytes && q.sent+len(entries) < len(q.waiting); {
			i := q.sent + len(entries)
			e := envelope{Proposal: q.waiting[i].Proposal, node: l.self, position: position{l.state.Boot, q.waiting[i].sequence}}
			if e.attempt = q.waiting[i].attempt; i > 0 {
				e.follows = q.waiting[i-1].sequence
			}
			entries = append(entries, &raftpb.Entry{Data: e.encode()})
			size += len(e.Command)
		}
		if l.step(&raftpb.Message{Type: raftpb.MsgProp.Enum(), From: new(l.self), Entries: entries}) != nil {
			return // Raft takes none just now; the next turn tries again
		}
		q.sent += len(entries)
	}
}

// settle gives its outcome to the proposal with the given sequence number, if it still waits.
func (l *loop) settle(sequence uint64, out outcome) {
	q := &l.proposer
	if len(q.waiting) > 0 && q.waiting[0].sequence == sequence {
		q.waiting[0].outcome, q.settled = out, append(q.settled, q.waiting[0])
		q.waiting[0] = nil
		q.waiting, q.sent, q.progress = q.waiting[1:], max(q.sent-1, 0), l.ticks
	}
}

// settleFromSnapshot answers the proposals that a snapshot has passed over.
func (l *loop) settleFromSnapshot() error {
	r := reader{source: l.applier.db}
	last := l.applier.lastFrom(&r, l.self)
	for _, p := range slices.Clone(l.proposer.waiting) {
		if (position{l.state.Boot, p.sequence}).after(last) {
			break
		}
		result, found := l.applier.recall(&r, callSpace, p.Call)
		if found {
			l.settle(p.sequence, outcome{result: result})
		} else {
			l.settle(p.sequence, outcome{refusal: ErrResultLost})
		}
	}
	return r.err
}

func (l *loop) tickProposals() {
	q := &l.proposer
	sent := q.sent
	kept := q.waiting[:0]
	for i, p := range q.waiting {
		switch {
		case p.ctx.Err() != nil:
		case l.outOfPatience(p.arrived):
			p.finish(outcome{refusal: ErrNoLeader})
		default:
			kept = append(kept, p)
			continue
		}
		if i < sent {
			q.sent--
		}
	}
	clear(q.waiting[len(kept):])
	q.waiting = kept
	// A follower cannot tell whether its message reached the leader.
	if l.ticks-q.progress > electionTicks && l.leader != l.self {
		q.sent = 0
	}
}
