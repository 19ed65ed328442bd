package client

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth/digestmd5"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	// maxReply allows for a listing of millions of names.
	maxReply   = 256 << 20
	bufferSize = 32 << 10
	saslURI    = "zookeeper/zk-sasl-md5"
)

var errMalformed = errors.New("the answer is not in ZooKeeper's protocol")

// conn is one of a session's connections.
type conn struct {
	client *Client
	socket net.Conn
	in     *bufio.Reader
	xid    int32

	mu   sync.Mutex
	sent []*Call
}

// open takes the session to a server, and proves there what it had proved before.
func (c *Client) open(ctx context.Context, address string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout()/time.Duration(len(c.servers)))
	defer cancel()
	socket, err := c.config.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	if c.config.TLS != nil {
		host, _, _ := net.SplitHostPort(address) // it was just dialled
		socket = tls.Client(socket, c.config.TLS(host))
	}
	n := &conn{client: c, socket: socket, in: bufio.NewReaderSize(socket, bufferSize)}
	keep, since := context.AfterFunc(ctx, n.close), c.zxid
	if err = n.greet(); err == nil && c.config.User != "" {
		err = n.proveSASL()
	}
	if err == nil {
		err = n.replay(since)
	}
	if c.zxid = since; !keep() { // the next server may have to replay the same changes
		return nil, fmt.Errorf("no answer: %w", ctx.Err())
	} else if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *conn) close() { _ = n.socket.Close() } // what was not answered is reported as lost

func (n *conn) greet() error {
	c := n.client
	var hello wire.Writer
	hello.Greeting(&wire.Greeting{
		LastZxid: c.zxid, Timeout: int32(min(c.Timeout().Milliseconds(), math.MaxInt32)), Session: c.Session(), Password: c.password, HasReadOnly: true,
	}, true)
	if _, err := n.socket.Write(hello); err != nil {
		return err
	}
	r, err := n.read()
	answer := r.Greeting(false)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the server closed the connection; its log says why")
	case err != nil:
		return err
	case r.Bad():
		return errMalformed
	case answer.Timeout <= 0:
		return wire.SessionExpired
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.password, c.timeout = answer.Session, answer.Password, time.Duration(answer.Timeout)*time.Millisecond
	return nil
}

func (n *conn) proveSASL() error {
	challenge, err := n.exchange(wire.Request{Op: wire.OpSASL, Data: []byte{}})
	if err != nil {
		return err
	}
	response, proof, err := digestmd5.Answer(challenge.Data, saslURI, n.client.config.User, n.client.config.Password)
	if err != nil {
		return fmt.Errorf("%w: %w", wire.AuthFailed, err)
	}
	verdict, err := n.exchange(wire.Request{Op: wire.OpSASL, Data: response})
	if err == nil && !bytes.HasSuffix(verdict.Data, []byte(proof)) {
		return fmt.Errorf("%w: the server does not know the password", wire.AuthFailed)
	}
	return err
}

// replay sends identities first, since they decide which missed events the client may hear of.
func (n *conn) replay(since int64) error {
	c := n.client
	for _, q := range slices.Concat(c.credentials, c.watches.rearm(since)) {
		if _, err := n.exchange(q); err != nil {
			return err
		}
	}
	return nil
}

// exchange makes one call before the connection serves others.
func (n *conn) exchange(q wire.Request) (Result, error) {
	call := newCall(context.Background(), &q, nil)
	n.admit(call)
	_, err := n.socket.Write(call.packet)
	for err == nil && len(n.sent) > 0 {
		err = n.receive()
	}
	if err != nil {
		return Result{}, err
	}
	return call.result, call.err
}

// admit numbers a call that is about to be sent.
func (n *conn) admit(call *Call) {
	if n.xid = n.xid%math.MaxInt32 + 1; call.op == wire.OpAuth {
		call.xid = wire.AuthXid
	} else {
		call.xid = n.xid
	}
	binary.BigEndian.PutUint32(call.packet[4:], uint32(call.xid))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sent = append(n.sent, call)
}

// serve returns when the connection is lost, or the session has ended.
func (n *conn) serve() {
	c := n.client
	ctx, cancel := context.WithCancel(c.ctx)
	context.AfterFunc(ctx, n.close)
	var writer sync.WaitGroup
	writer.Go(func() {
		defer cancel()
		n.send(ctx)
	})
	var err error
	for patience := c.Timeout() * 2 / 3; err == nil; {
		_ = n.socket.SetReadDeadline(time.Now().Add(patience)) // reading reports a closed socket
		err = n.receive()
	}
	if final(err) {
		c.end(err)
	}
	cancel()
	writer.Wait()
	// Those that were not sent fail too, so that no write passes an earlier one that was lost.
	for len(c.queue) > 0 {
		n.sent = append(n.sent, <-c.queue)
	}
	if err = c.Err(); err == nil {
		err = ErrConnectionLoss
	}
	for _, call := range n.sent {
		call.finish(err)
	}
}

func (n *conn) send(ctx context.Context) {
	var ping wire.Writer
	ping.Request(&wire.Request{Xid: wire.PingXid, Op: wire.OpPing})
	pings := time.NewTicker(n.client.Timeout() / 3)
	defer pings.Stop()
	out := bufio.NewWriterSize(n.socket, bufferSize)
	for err := error(nil); err == nil; {
		select {
		case <-ctx.Done():
			return
		case <-pings.C:
			_, err = out.Write(ping)
		case call := <-n.client.queue:
			if call.ctx.Err() != nil {
				call.finish(call.ctx.Err())
				break
			}
			n.admit(call)
			_, err = out.Write(call.packet)
		}
		if err == nil && len(n.client.queue) == 0 {
			err = out.Flush()
		}
	}
}

// read returns a packet's body, in bytes of its own.
func (n *conn) read() (wire.Reader, error) {
	r, err := wire.ReadPacket(n.in, maxReply)
	if errors.Is(err, wire.ErrTooLong) {
		return r, errMalformed
	} else if err == nil {
		n.client.heard = time.Now()
	}
	return r, err
}

// receive takes one packet. An error ends the connection.
func (n *conn) receive() error {
	c := n.client
	r, err := n.read()
	if err != nil {
		return err
	}
	xid, zxid, code := r.Int32(), r.Int64(), wire.Code(r.Int32())
	switch {
	case r.Bad():
		return errMalformed
	case xid == wire.PingXid:
		return nil
	case xid == wire.EventXid:
		kind, _, path := wire.EventType(r.Int32()), r.Int32(), r.Text()
		if r.Bad() || !strings.HasPrefix(path, "/") {
			return errMalformed
		}
		c.tell(c.watches.fire(kind, path), Event{kind, c.relative(path), zxid})
		return nil
	case final(code):
		return code
	case code == wire.SessionMoved:
		return ErrConnectionLoss
	}
	call := n.take(xid)
	if call == nil {
		return errMalformed
	}
	if code == wire.OK {
		code = c.decode(&r, call.op, &call.result)
	}
	if r.Bad() {
		call.finish(ErrConnectionLoss)
		return errMalformed
	}
	c.zxid = max(c.zxid, zxid)
	c.note(call, code)
	if code != wire.OK {
		err = code
	}
	call.finish(err)
	return nil
}

// take returns the call that a reply is for, or nil. Only the reply to an OpAuth may pass others.
func (n *conn) take(xid int32) *Call {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i, call := range n.sent {
		if call.xid == xid {
			copy(n.sent[1:], n.sent[:i])
			n.sent[0], n.sent = nil, n.sent[1:]
			return call
		} else if xid != wire.AuthXid {
			break
		}
	}
	return nil
}
