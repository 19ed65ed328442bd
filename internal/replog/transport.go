package replog

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// Members talk in frames of a 4-byte big-endian length and that many bytes. The
// service's name carries the version. Raft repeats what matters, so a message
// that cannot be sent at once is dropped.
const (
	peerQueueLength = 512
	maxFrame        = 2*MaxCommand + maxMessageBytes
	dialTimeout     = time.Second
	ioTimeout       = 10 * time.Second
)

func (g *Group) messageService() string  { return "replog.1/" + g.cfg.Name }
func (g *Group) snapshotService() string { return "replog.1/" + g.cfg.Name + "/snapshot" }

// inbound is a message for Raft, with the files of its snapshot if it has one.
type inbound struct {
	message  *raftpb.Message
	snapshot *snapshotFiles
	ended    uint64 // in place of a message: the node whose stream has ended
}

// peer is the way out to another node.
type peer struct {
	queue           chan *raftpb.Message
	stop            context.CancelFunc
	madeAt, heardAt int // ticks
}

// sendMessages sends either the messages that must wait for the disk, or the rest.
func (l *loop) sendMessages(messages []*raftpb.Message, synced bool) {
	for _, m := range messages {
		kind := m.GetType()
		promises := kind == raftpb.MsgAppResp || kind == raftpb.MsgVoteResp || kind == raftpb.MsgPreVoteResp
		switch {
		case promises != synced:
		case kind == raftpb.MsgSnap:
			l.sendSnapshot(m)
		default:
			select {
			case l.peer(m.GetTo()).queue <- m:
			default:
			}
		}
	}
}

func (l *loop) peer(id uint64) *peer {
	p := l.peers[id]
	if p == nil {
		ctx, stop := context.WithCancel(l.g.ctx)
		p = &peer{queue: make(chan *raftpb.Message, peerQueueLength), stop: stop, madeAt: l.ticks, heardAt: -electionTicks}
		l.peers[id] = p
		l.g.spawn(func() { l.g.feed(ctx, id, p.queue) })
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
func (g *Group) feed(ctx context.Context, id uint64, queue chan *raftpb.Message) {
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-queue:
			err := g.withConn(ctx, id, g.messageService(), func(conn net.Conn) error { return writeMessages(ctx, conn, m, queue) })
			g.cfg.Logger.Debug("cannot reach a member", "node", mesh.ID(id), "error", err)
		}
		for range len(queue) {
			<-queue
		}
		_ = g.inLoop(ctx, func(l *loop) { l.raft.ReportUnreachable(id) }) // fails only once ctx has ended
	}
}

func (g *Group) withConn(ctx context.Context, id uint64, service string, use func(net.Conn) error) error {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := g.cfg.Net.Dial(dialCtx, mesh.ID(id), service)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return use(conn)
}

// writeMessages writes m and then the queue, until it fails.
func writeMessages(ctx context.Context, conn net.Conn, m *raftpb.Message, queue chan *raftpb.Message) (err error) {
	// Nothing comes back, so a read ends only with the stream. Unless that is noticed, the next message is lost.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	var buf []byte
	for {
		if buf, err = appendMessage(buf, m); err != nil {
			return err
		}
		if len(queue) == 0 || len(buf) >= chunkSize {
			if err := writeAll(conn, buf); err != nil {
				return err
			}
			if buf = buf[:0]; cap(buf) > 2*chunkSize {
				buf = nil
			}
		}
		select {
		case m = <-queue:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func appendMessage(buf []byte, m *raftpb.Message) ([]byte, error) {
	start := len(buf)
	buf, err := proto.MarshalOptions{}.MarshalAppend(append(buf, 0, 0, 0, 0), m)
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-4))
	return buf, err
}

func writeAll(conn net.Conn, b []byte) error {
	if err := conn.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	_, err := conn.Write(b)
	return err
}

// readFrame returns the next frame, in buf if it fits.
func readFrame(r io.Reader, buf []byte) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return nil, err
	}
	n := binary.BigEndian.Uint32(length[:])
	if n > maxFrame {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", n, maxFrame)
	}
	buf = slices.Grow(buf[:0], int(n))[:n]
	_, err := io.ReadFull(r, buf)
	return buf, err
}

func (g *Group) readMessage(r io.Reader, buf []byte) (*raftpb.Message, error) {
	frame, err := readFrame(r, buf)
	if err != nil {
		return nil, err
	}
	m := new(raftpb.Message)
	if err := proto.Unmarshal(frame, m); err != nil {
		return nil, err
	}
	if to := mesh.ID(m.GetTo()); to != g.cfg.Net.Self() {
		return nil, fmt.Errorf("a message came for node %v", to)
	}
	return m, nil
}

func (g *Group) listen() {
	g.serve(g.messageService(), g.readMessages)
	g.serve(g.snapshotService(), g.receiveSnapshot)
}

func (g *Group) serve(service string, handle func(net.Conn) error) {
	listener := g.cfg.Net.Listen(service)
	g.spawn(func() {
		<-g.ctx.Done()
		_ = listener.Close()
	})
	g.spawn(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			started := g.spawn(func() {
				defer conn.Close()
				defer context.AfterFunc(g.ctx, func() { _ = conn.Close() })()
				g.cfg.Logger.Debug("a member's stream ended", "service", service, "error", handle(conn))
			})
			if !started {
				_ = conn.Close()
			}
		}
	})
}

func (g *Group) readMessages(conn net.Conn) error {
	r, buf := bufio.NewReaderSize(conn, 16<<10), make([]byte, 4<<10)
	defer func() { _ = send(g.ctx, g, g.inbox, inbound{ended: uint64(mesh.PeerOf(conn))}) }() // fails only once stopped
	for {
		m, err := g.readMessage(r, buf)
		if err != nil {
			return err
		}
		if m.GetType() == raftpb.MsgSnap {
			return fmt.Errorf("node %v sent a snapshot without its state", mesh.ID(m.GetFrom()))
		}
		if err := send(g.ctx, g, g.inbox, inbound{message: m}); err != nil {
			return err
		}
	}
}
