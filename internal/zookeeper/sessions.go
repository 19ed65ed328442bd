package zookeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
)

// perishBatch is how many nodes one command deletes.
const perishBatch = 200

// attachments holds this node's connections that have sessions.
type attachments struct {
	mu    sync.Mutex
	conns map[int64]*conn
}

func (a *attachments) add(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conns == nil {
		a.conns = map[int64]*conn{}
	}
	a.conns[c.session.ID] = c
}

func (a *attachments) remove(c *conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conns[c.session.ID] == c {
		delete(a.conns, c.session.ID)
	}
}

// update ends the connection that a session had. One that is closing its session ends itself, after the reply.
func (a *attachments) update(change sessionChange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.conns[change.ID]; c != nil {
		if delete(a.conns, change.ID); !c.closing.Load() {
			c.out.end()
		}
	}
}

// endAll returns how many connections were still open.
func (a *attachments) endAll(reason string) (closed int) {
	a.each(func(c *conn) {
		if c.ctx.Err() == nil {
			c.abort(reason)
			closed++
		}
	})
	return closed
}

func (a *attachments) each(visit func(*conn)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.conns {
		visit(c)
	}
}

// liveness is what the leader knows of sessions' silences. A new leader counts from its own start.
type liveness struct {
	mu       sync.Mutex
	now      time.Duration    // see advance
	sessions map[int64]*lease // nil unless this node leads
}

type lease struct {
	attachment     int64
	timeout, heard time.Duration
}

// reset takes nil at the end of a term.
func (l *liveness) reset(sessions map[int64]*lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now, l.sessions = 0, sessions
}

func timeoutOf(s tree.Session) time.Duration { return time.Duration(s.Timeout) * time.Millisecond }

func newLease(s tree.Session, now time.Duration) *lease {
	return &lease{attachment: s.Attachment, timeout: timeoutOf(s), heard: now}
}

func (l *liveness) update(change sessionChange) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if change.ended {
		delete(l.sessions, change.ID)
	} else if l.sessions != nil {
		l.sessions[change.ID] = newLease(change.Session, l.now)
	}
}

// touch reports false if this node does not lead.
func (l *liveness) touch(ids []int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if s := l.sessions[id]; s != nil {
			s.heard = l.now
		}
	}
	return l.sessions != nil
}

// advance moves time on by a step, and returns the sessions that are past their timeouts. Time is counted in steps,
// so a leader that was frozen blames no client for that. A session heard during a step is dated at its start, hence the grace.
func (l *liveness) advance(step time.Duration) (silent []tree.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now += step
	for id, s := range l.sessions {
		if l.now-s.heard >= s.timeout+step {
			s.heard = l.now // until the command has ended it
			silent = append(silent, tree.Session{ID: id, Attachment: s.attachment})
		}
	}
	return silent
}

// step is how often nodes say whom they have heard from, and the leader looks for silent sessions.
func (s *Server) step() time.Duration { return s.config.MinSessionTimeout / 16 }

var touchMethod = rpc.Native[[]int64, struct{}]("hyrax.zookeeper.Leader", "touch")

func (s *Server) takeTouches(_ context.Context, ids *[]int64) (*struct{}, error) {
	if !s.config.Machine.liveness.touch(*ids) {
		return nil, replog.ForRPC(replog.ErrNotLeader)
	}
	return nil, nil
}

// reportTouches also sends clients to another node while this one has no leader, or waits for its disk.
func (s *Server) reportTouches() {
	group, attached := s.config.Group, &s.config.Machine.attached
	for wait.Sleep(s.ctx, s.step()) {
		var heard []*conn
		var ids []int64
		began := s.clock()
		attached.each(func(c *conn) {
			if c.heard.Swap(false) {
				heard, ids = append(heard, c), append(ids, c.session.ID)
			}
		})
		_, err := group.Leader(s.ctx)
		if err == nil && len(ids) > 0 && !s.config.Machine.liveness.touch(ids) {
			_, err = touchMethod.Call(s.ctx, group.ToLeader(), &ids)
		}
		if errors.Is(err, replog.ErrNoLeader) {
			s.dismiss(err)
		} else if group.Stalled() {
			s.dismiss(errStalled)
		}
		for i := 0; err == nil && i < len(heard); i++ {
			heard[i].vouched.Store(int64(began))
		}
	}
}

var errStalled = errors.New("the node has applied nothing for 2 s; look at its disk and its load")

// dismiss sends every client to look for another node.
func (s *Server) dismiss(cause error) {
	if closed := s.config.Machine.attached.endAll(""); closed > 0 {
		s.config.Logger.Warn("closed every ZooKeeper connection", "connections", closed, "reason", cause)
	}
}

// warnBeforeExpiry closes a connection before its session can expire. Its client may be alive, and think
// itself safe since this node answers it, while the leader is out of this node's reach.
func (s *Server) warnBeforeExpiry() {
	for wait.Sleep(s.ctx, s.step()) {
		soon := s.clock() + 2*s.step()
		s.config.Machine.attached.each(func(c *conn) {
			if time.Duration(c.vouched.Load())+timeoutOf(c.session) < soon {
				c.abort("its session is about to expire: the client is silent, or this node cannot reach the leader")
			}
		})
	}
}

// lead ends silent sessions and spent nodes, for one term.
func (s *Server) lead(ctx context.Context) {
	m, group := s.config.Machine, s.config.Group
	term := group.Status().Term
	defer m.liveness.reset(nil)
	if s.loadLeases() != nil {
		return
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		for wait.Sleep(ctx, s.config.SweepInterval) {
			s.sweep(ctx)
		}
	})
	steps := time.NewTicker(s.step())
	defer steps.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-steps.C:
		}
		// An expiry that fails is tried again after another timeout.
		deleting := 0
		for _, session := range m.liveness.advance(s.step()) {
			expiry := command{kind: expireSession, session: session, term: term}
			switch nodes := s.countEphemerals(session); {
			case nodes >= tree.DrainStep:
				workers.Go(func() { _ = s.drain(ctx, session, term) })
			case deleting+nodes >= tree.DrainStep: // other commands get their turn
				_, _ = group.Propose(ctx, expiry.proposal(true))
				deleting = 0
			default:
				_ = group.StartProposal(ctx, expiry.proposal(true), func([]byte, error) {})
				deleting += nodes
			}
		}
	}
}

func (s *Server) countEphemerals(session tree.Session) (count int) {
	_ = s.config.Group.ReadLocal(func(r replog.Reader) error { // a group that has stopped takes no command either
		count = (&tree.View{Reader: r}).CountEphemerals(session.ID)
		return nil
	})
	return count
}

// drain ends a session with so many nodes that one command for all would hold up every other client.
func (s *Server) drain(ctx context.Context, session tree.Session, term uint64) error {
	step := command{kind: drainSession, session: tree.Session{ID: session.ID, Attachment: session.Attachment}, term: term}
	for {
		next, err := s.config.Group.Propose(ctx, step.proposal(true))
		if step.packets = string(next); err != nil || len(next) == 0 {
			return err
		}
	}
}

func (s *Server) loadLeases() error {
	m := s.config.Machine
	m.visible.RLock()
	defer m.visible.RUnlock()
	return s.config.Group.ReadLocal(func(r replog.Reader) error {
		leases := map[int64]*lease{}
		for _, session := range (&tree.View{Reader: r}).Sessions() {
			leases[session.ID] = newLease(session, 0)
		}
		m.liveness.reset(leases)
		return nil
	})
}

func (s *Server) sweep(ctx context.Context) {
	for after := ""; ; {
		perish := command{kind: perishNodes}
		err := s.config.Group.ReadLocal(func(r replog.Reader) error {
			perish.paths = (&tree.View{Reader: r}).Spent(s.config.Now().UnixMilli(), after, perishBatch)
			return nil
		})
		if err == nil && len(perish.paths) > 0 {
			_, err = s.config.Group.Propose(ctx, perish.proposal(true))
		}
		if err != nil || len(perish.paths) < perishBatch {
			return
		}
		after = perish.paths[perishBatch-1]
	}
}
