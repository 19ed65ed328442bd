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
	// backlogRead is more than it takes to read what has already arrived.
	backlogRead = 30 * time.Microsecond
)

func (g *Group) messageService() string  { return "replog.1/" + g.cfg.Name }
func (g *Group) snapshotService() string { return "replog.1/" + g.cfg.Name + "/snapshot" }

// inbound is a message for Raft, with the files of its snapshot if it has one.
type inbound struct {
	message  *raftpb.Message
	snapshot *snapshotFiles
	ended    uint64 // in place of a message: the node whose stream has ended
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
	defer func() {
		_ = send(g.ctx, g, g.inbox, inbound{ended: uint64(mesh.PeerOf(conn))}) // fails only once stopped
		g.nudge()
	}()
	for {
		began := time.Now()
		if _, err := r.Peek(1); err != nil {
			return err
		}
		waited := time.Since(began) > backlogRead
		for more := true; more; more = r.Buffered() > 0 && len(g.inbox) < cap(g.inbox)/2 {
			if err := g.takeMessage(r, buf); err != nil {
				return err
			}
		}
		// Messages that have piled up must share a sync, so their reader goes on reading.
		if waited && r.Buffered() == 0 {
			g.help()
		} else {
			g.nudge()
		}
	}
}

func (g *Group) takeMessage(r io.Reader, buf []byte) error {
	m, err := g.readMessage(r, buf)
	if err != nil {
		return err
	}
	if m.GetType() == raftpb.MsgSnap {
		return fmt.Errorf("node %v sent a snapshot without its state", mesh.ID(m.GetFrom()))
	}
	return send(g.ctx, g, g.inbox, inbound{message: m})
}
