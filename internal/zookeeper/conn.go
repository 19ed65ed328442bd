package zookeeper

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth/digestmd5"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	readBufferSize = 4 << 10
	// A request over wire.MaxPacket is read and refused, so that its session goes on. One over maxRefused ends the connection.
	maxRefused = 64 << 20
	// maxUnanswered bounds a connection's writes that are on their way, each batch counting as at least readBufferSize.
	maxUnanswered = 1 << 20
	requestHeader = 8
)

// conn is a client's connection. One goroutine reads it, and owns the fields that say nothing else.
type conn struct {
	server  *Server
	machine *Machine
	socket  net.Conn
	remote  netip.AddrPort
	in      *bufio.Reader
	out     outbox
	ctx     context.Context // ends with the connection

	session tree.Session // set once, before the connection is in machine.attached
	ids     atomic.Pointer[tree.Identities]
	barred  error // why it may do nothing until it has proved who it is
	sasl    *digestmd5.Server
	heard   atomic.Bool  // since the leader was last told
	vouched atomic.Int64 // the leader has heard of it since this time on the server's clock
	closing atomic.Bool  // it has asked to end its session
	watcher watcher

	batch      wire.Writer // writes that are not yet proposed
	batched    int64       // how many
	frees      bool        // they only delete, and so pass on a full disk
	batches    int64
	unanswered atomic.Int64 // see maxUnanswered
	answered   chan struct{}

	request wire.Request
	reply   wire.Writer
	view    tree.View
	node    tree.Node
	locked  bool // it holds machine.visible

	counts counts
	last   atomic.Int64 // see lastRequest
	opened time.Time
}

func newConn(s *Server, socket net.Conn) *conn {
	direct := platform.Direct(socket)
	c := &conn{
		server: s, machine: s.config.Machine, socket: socket, remote: platform.AddrPort(socket.RemoteAddr()), in: bufio.NewReaderSize(direct, readBufferSize),
		watcher: watcher{paths: map[string]watchKinds{}}, answered: make(chan struct{}, 1), opened: time.Now(),
	}
	c.ids.Store(&tree.Identities{{Scheme: tree.IP, Name: c.remote.Addr().String()}})
	ctx, cancel := context.WithCancel(s.ctx)
	c.ctx, c.out.socket, c.out.all, c.out.written.L = ctx, direct, &s.queued, &c.out.mu
	c.out.onClose = func(reason string) {
		cancel()
		go func() { // closing TLS may wait, and so may the log
			if _ = socket.Close(); reason != "" {
				s.config.Logger.Info("closed a ZooKeeper connection", "from", c.remote.String(), "reason", reason)
			}
		}()
	}
	return c
}

func (c *conn) identities() tree.Identities { return *c.ids.Load() }

// abort closes the connection at once. Any goroutine may call it.
func (c *conn) abort(reason string) { c.out.close(reason) }

func (c *conn) serve() {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Logger.Error("a ZooKeeper request panicked", "cause", cause, "stack", string(debug.Stack()))
		}
		c.out.end()
		c.machine.attached.remove(c)
		c.machine.watches.forget(c)
		c.unbar()
		<-c.ctx.Done()
	}()
	for more := c.greet(); more && c.ctx.Err() == nil; {
		if !c.hasPacket() {
			c.propose()
			c.out.flush()
		}
		more = c.serveNext()
	}
}

func (c *conn) hasPacket() bool {
	prefix, _ := c.in.Peek(min(4, c.in.Buffered()))
	return len(prefix) == 4 && int64(c.in.Buffered()) >= 4+int64(binary.BigEndian.Uint32(prefix))
}

func (c *conn) readLength() (int, error) {
	prefix, err := c.in.Peek(4)
	if err != nil {
		return 0, err
	}
	length := int(int32(binary.BigEndian.Uint32(prefix)))
	_, err = c.in.Discard(4)
	return length, err
}

// readBody returns bytes that last until the next read.
func (c *conn) readBody(length int) (body []byte, err error) {
	if length <= readBufferSize {
		body, err = c.in.Peek(length)
		_, _ = c.in.Discard(len(body)) // just peeked
		return body, err
	}
	return wire.ReadBody(c.in, length)
}

// serveNext takes one request, and reports whether there may be another.
func (c *conn) serveNext() bool {
	length, err := c.readLength()
	switch {
	case err != nil:
		return false
	case length < requestHeader || length > maxRefused || length > readBufferSize && c.barred != nil:
		c.abort(fmt.Sprintf("it sent a packet of %d bytes", length))
		return false
	case length > wire.MaxPacket:
		return c.refuseLarge(length)
	}
	body, err := c.readBody(length)
	if err != nil {
		return false
	}
	q := &c.request
	code := q.Decode(body)
	if c.counts.received.Add(1); c.barred != nil && q.Op != wire.OpSASL && q.Op != wire.OpPing && q.Op != wire.OpCloseSession {
		c.refuse(q.Xid, wire.AuthRequired, c.barred.Error())
		return false
	}
	c.heard.Store(c.barred == nil)
	c.last.Store(lastRequest(q))
	switch {
	case code != wire.OK:
		return c.refuse(q.Xid, code, fmt.Sprintf("op %d: %v", q.Op, code))
	case q.Op == wire.OpCloseSession:
		c.closeSession(q.Xid, body)
		return false
	case q.Op.Writes():
		c.addWrite(body, onlyDeletes(q))
		return true
	case q.Op != wire.OpPing && !c.settle():
		return false
	}
	return c.answer(q)
}

func (c *conn) addWrite(packet []byte, frees bool) {
	c.batch.Buffer(packet)
	c.frees, c.batched = (c.batched == 0 || c.frees) && frees, c.batched+1
}

// closeSession answers once the session's nodes are gone.
func (c *conn) closeSession(xid int32, packet []byte) {
	if c.closing.Store(true); !c.settle() {
		return
	}
	if c.server.countEphemerals(c.session) < tree.DrainStep {
		c.addWrite(packet, true)
		c.settle()
	} else if c.server.drain(c.ctx, c.session, 0) == nil {
		c.look(func(v *tree.View) {
			if !v.LoadSession(c.session.ID, new(tree.Session)) { // or else another connection had taken it
				c.reply.End(c.beginReply(xid, c.machine.zxid, wire.OK))
				c.queueReply()
			}
		})
	}
}

func onlyDeletes(q *wire.Request) bool {
	if q.Op == wire.OpMulti {
		return !slices.ContainsFunc(q.Steps, func(step wire.Request) bool { return step.Op != wire.OpDelete && step.Op != wire.OpCheck })
	}
	return q.Op == wire.OpDelete
}

func (c *conn) refuseLarge(length int) bool {
	header, err := c.in.Peek(requestHeader)
	if err != nil {
		return false
	}
	xid := int32(binary.BigEndian.Uint32(header))
	_, err = c.in.Discard(length)
	return err == nil && c.refuse(xid, wire.BadArguments, fmt.Sprintf("its %d bytes are over the limit of %d; keep large data in HDFS", length, wire.MaxPacket))
}

// refuse answers in turn. The protocol has no room for the reason, so that goes to the log.
func (c *conn) refuse(xid int32, code wire.Code, reason string) bool {
	c.server.logRefusal.Do(func() {
		c.server.config.Logger.Info("refused a ZooKeeper request", "from", c.remote.String(), "reason", reason)
	})
	if !c.settle() {
		return false
	}
	c.reply.End(c.beginReply(xid, 0, code))
	c.sendReply()
	return true
}

func (c *conn) beginReply(xid int32, zxid int64, code wire.Code) (mark int) {
	c.reply = c.reply[:0]
	return c.reply.BeginReply(xid, zxid, code)
}

func (c *conn) sendReply() {
	if c.queueReply() {
		c.out.flush()
	}
}

func (c *conn) queueReply() (full bool) {
	c.counts.sent.Add(1)
	if full = c.out.reply(c.reply); cap(c.reply) > maxSpare {
		c.reply = nil
	}
	return full
}

// propose sends the batch on its way as one command. Its replies are queued once it is applied.
func (c *conn) propose() {
	if c.batched == 0 {
		return
	}
	c.out.send() // earlier replies need not wait for the disk
	c.batches++
	request := command{
		kind: writeBatch, client: c.identities(), packets: string(c.batch),
		session: tree.Session{ID: c.session.ID, Attachment: c.session.Attachment, Batches: c.batches},
	}
	proposal := request.proposal(c.frees)
	cost, requests, began := int64(max(len(proposal.Command), readBufferSize)), c.batched, c.server.clock()
	if c.batch, c.batched = c.batch[:0], 0; cap(c.batch) > maxSpare {
		c.batch = nil
	}
	c.counts.outstanding.Add(requests)
	c.unanswered.Add(cost)
	err := c.server.config.Group.PushProposal(c.ctx, proposal, func(replies []byte, err error) {
		if err != nil { // the protocol can only say that the outcome is unknown
			c.abort(err.Error())
			return
		}
		c.counts.outstanding.Add(-requests)
		c.counts.sent.Add(requests)
		c.counts.timed(requests, began, c.server.clock())
		c.machine.due.push(&c.out, replies)
		c.unanswered.Add(-cost)
		wait.Wake(c.answered)
	})
	if err != nil {
		c.abort("")
	}
	c.awaitAnswers(maxUnanswered)
}

// settle waits until every write so far has its reply, and reports whether the connection lives.
func (c *conn) settle() bool {
	c.propose()
	return c.awaitAnswers(0)
}

func (c *conn) awaitAnswers(atMost int64) bool {
	for c.unanswered.Load() > atMost {
		select {
		case <-c.answered:
		case <-c.ctx.Done():
			return false
		}
	}
	return true
}
