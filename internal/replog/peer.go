package replog

import (
	"context"
	"net"
	"slices"
	"sync"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// peer is the way out to another node.
type peer struct {
	queue chan *raftpb.Message
	stop  context.CancelFunc

	mu   sync.Mutex
	idle net.Conn // set while the connection is up and all that was queued has been written

	// The loop owns the rest.
	batch           []*raftpb.Message
	promised        promise
	madeAt, heardAt int // ticks
}

// promise is a follower's word that it has stored the log up to an index.
type promise struct{ term, index uint64 }

func (p *peer) enqueue(m *raftpb.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = nil
	select {
	case p.queue <- m:
	default:
	}
}

// offer lets the loop write to conn, which may be nil, until something is queued.
func (p *peer) offer(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		p.idle = conn
	}
}

// sendMessages sends either the messages that must wait for the disk, or the rest.
func (l *loop) sendMessages(rd *raft.Ready, synced bool) {
	for _, m := range rd.Messages {
		kind := m.GetType()
		promises := kind == raftpb.MsgAppResp || kind == raftpb.MsgVoteResp || kind == raftpb.MsgPreVoteResp
		switch {
		case promises != synced:
		case kind == raftpb.MsgSnap:
			l.sendSnapshot(m)
		default:
			l.peer(m.GetTo()).add(m, len(rd.CommittedEntries) > 0)
		}
	}
	for _, p := range l.peers {
		if len(p.batch) > 0 && !l.writeAtOnce(p) {
			for _, m := range p.batch {
				p.enqueue(m)
			}
		}
		clear(p.batch)
		p.batch = p.batch[:0]
	}
}

// add leaves out what tells nothing new. Raft survives the loss of any message, so at worst the next heartbeat makes up for it.
func (p *peer) add(m *raftpb.Message, learnedCommit bool) {
	if stored := (promise{m.GetTerm(), m.GetIndex()}); m.GetType() == raftpb.MsgAppResp && !m.GetReject() {
		if learnedCommit && stored == p.promised {
			return // the news of a commit needs no answer
		}
		p.promised = stored
	}
	if n := len(p.batch); n > 0 && supersedes(m, p.batch[n-1]) {
		p.batch = p.batch[:n-1]
	}
	p.batch = append(p.batch, m)
}

func supersedes(m, earlier *raftpb.Message) bool {
	switch kind := m.GetType(); {
	case kind != earlier.GetType() || m.GetTerm() != earlier.GetTerm():
		return false
	case kind == raftpb.MsgApp:
		return len(earlier.GetEntries()) == 0 && m.GetIndex() == earlier.GetIndex()
	default:
		return kind == raftpb.MsgAppResp && !m.GetReject() && !earlier.GetReject() && m.GetIndex() >= earlier.GetIndex()
	}
}

// writeAtOnce spares a small batch the hand-over to another thread, if the connection is idle.
func (l *loop) writeAtOnce(p *peer) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := 0
	for _, m := range p.batch {
		size += entryOverhead + sizeOf(m.GetEntries()...)
	}
	if p.idle == nil || size > mesh.MaxPrompt {
		return false
	}
	l.packet = l.packet[:0]
	for _, m := range p.batch {
		var err error
		if l.packet, err = appendMessage(l.packet, m); err != nil {
			return false
		}
	}
	return mesh.WritePromptly(p.idle, l.packet)
}

func (l *loop) peer(id uint64) *peer {
	p := l.peers[id]
	if p == nil {
		ctx, stop := context.WithCancel(l.g.ctx)
		p = &peer{queue: make(chan *raftpb.Message, peerQueueLength), stop: stop, madeAt: l.ticks, heardAt: -electionTicks}
		l.peers[id] = p
		l.g.spawn(func() { l.g.feed(ctx, id, p) })
	}
	return p
}

// dropPeers lets go of the nodes that are no longer members.
func (l *loop) dropPeers(v *view) {
	for id, p := range l.peers {
		if id := mesh.ID(id); id != v.Leader && !slices.Contains(v.Voters, id) && !slices.Contains(v.Learners, id) {
			p.stop()
			delete(l.peers, uint64(id))
		}
	}
}

// feed connects to a node whenever there is a message for it.
func (g *Group) feed(ctx context.Context, id uint64, p *peer) {
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-p.queue:
			err := g.withConn(ctx, id, g.messageService(), func(conn net.Conn) error { return p.writeMessages(ctx, conn, m) })
			g.cfg.Logger.Debug("cannot reach a member", "node", mesh.ID(id), "error", err)
		}
		for range len(p.queue) {
			<-p.queue
		}
		_ = g.inLoop(ctx, func(l *loop) { l.raft.ReportUnreachable(id) }) // fails only once ctx has ended
	}
}

// writeMessages writes m and then the queue, until it fails.
func (p *peer) writeMessages(ctx context.Context, conn net.Conn, m *raftpb.Message) (err error) {
	// Nothing comes back, so a read ends only with the stream. Unless that is noticed, the next message is lost.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	defer p.offer(nil)
	var buf []byte
	for {
		if buf, err = appendMessage(buf, m); err != nil {
			return err
		}
		if len(p.queue) == 0 || len(buf) >= chunkSize {
			if err := writeAll(conn, buf); err != nil {
				return err
			}
			if buf = buf[:0]; cap(buf) > 2*chunkSize {
				buf = nil
			}
			p.offer(conn)
		}
		select {
		case m = <-p.queue:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
