package replog

import (
	"bytes"
	"context"
	"slices"

	"go.etcd.io/raft/v3"
)

// Read runs read on one consistent view that holds every command answered, on
// any node, before the call. Read must not call the group.
func (g *Group) Read(ctx context.Context, read func(Reader) error) error {
	if !g.Alone() {
		w := &readWaiter{ctx: ctx, done: make(chan struct{})}
		if err := send(ctx, g, g.reads, w); err != nil {
			return err
		}
		g.nudge()
		if err := g.await(ctx, w.done); err != nil {
			return err
		}
		if w.err != nil {
			return w.err
		}
	}
	return g.ReadLocal(read)
}

// Alone reports whether this node leads a group of one. It then answers every
// command itself and no one can depose it, so a Read waits for nothing.
func (g *Group) Alone() bool {
	v := g.view.Load()
	return v.leading && len(v.Voters) == 1 && len(v.Learners) == 0
}

type readWaiter struct {
	ctx     context.Context
	done    chan struct{}
	err     error
	arrived int    // tick
	index   uint64 // what must be applied first
}

// readQueue moves reads through three stages. Only one question to the leader is
// out at a time, and it serves all the reads that came before it was asked.
type readQueue struct {
	fresh, asked, indexed []*readWaiter

	question []byte // nil when none is out
	count    uint64
	askedAt  int // tick
}

func (l *loop) askReadIndex() {
	q := &l.readQueue
	if q.question != nil || len(q.fresh)+len(q.asked) == 0 || l.leader == 0 {
		return
	}
	// Raft lets a new sole voter answer before it knows what is committed.
	if l.leader == l.self && l.applier.term != l.state.Term {
		return
	}
	q.count++
	q.asked, q.fresh = append(q.asked, q.fresh...), nil
	q.question, q.askedAt = encodeNumbers(nil, l.self, l.state.Boot, q.count), l.ticks
	l.raft.ReadIndex(q.question)
}

func (l *loop) releaseReads(answers []raft.ReadState) {
	q := &l.readQueue
	for _, answer := range answers {
		if q.question == nil || !bytes.Equal(answer.RequestCtx, q.question) {
			continue
		}
		for _, w := range q.asked {
			w.index = answer.Index
		}
		q.indexed, q.asked, q.question = append(q.indexed, q.asked...), nil, nil
	}
	q.indexed = slices.DeleteFunc(q.indexed, func(w *readWaiter) bool {
		if w.index <= l.applier.index {
			close(w.done)
		}
		return w.index <= l.applier.index
	})
}

func (l *loop) tickReads() {
	q := &l.readQueue
	if l.ticks-q.askedAt > electionTicks {
		q.question = nil
	}
	for _, stage := range []*[]*readWaiter{&q.fresh, &q.asked, &q.indexed} {
		*stage = slices.DeleteFunc(*stage, func(w *readWaiter) bool {
			if !l.outOfPatience(w.arrived) {
				return w.ctx.Err() != nil
			}
			w.err = ErrNoLeader
			close(w.done)
			return true
		})
	}
}
