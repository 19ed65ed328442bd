package rpc

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

const (
	handshakeTimeout = 30 * time.Second
	maxClientID      = 64
	maxReplyHeader   = 1 << 10
	// A connection remembers the first few targets of its calls.
	maxRoutes, maxRouteLength = 16, 128

	// A quick call that takes longer than quickTime has met the disk, so the next few run side by side instead.
	quickTime    = time.Millisecond
	slowPenalty  = 32
	maxUnflushed = 16 << 10
)

type serverConn struct {
	server *Server
	conn   net.Conn
	reader *bufio.Reader
	writer *frameWriter

	routes    map[string]route // by their encoding
	unflushed int              // about how many bytes the reader has queued
	penalty   int              // how many more quick calls go to workers

	slots    chan struct{}  // one for each call that is not answered at once
	working  sync.WaitGroup // its workers
	endings  endings
	lastUsed atomic.Int64 // on the census's clock
}

func newServerConn(s *Server, conn net.Conn) *serverConn {
	direct := platform.Direct(conn)
	return &serverConn{
		server: s, conn: conn, reader: bufio.NewReaderSize(direct, readBufferSize), writer: newFrameWriter(direct),
		routes: map[string]route{}, slots: make(chan struct{}, s.limits.Calls),
	}
}

func (c *serverConn) serve(authenticator Authenticator) {
	census := c.server.census
	greeted := census.greet(c)
	claim := authenticator.Accept(c.conn)
	_ = c.conn.SetReadDeadline(time.Now().Add(handshakeTimeout)) // reading reports a closed connection
	principal, err := c.handshake(authenticator, claim)
	call := Call{Principal: principal, Local: platform.AddrPort(c.conn.LocalAddr()), Remote: platform.AddrPort(c.conn.RemoteAddr())}
	if err == nil {
		err = census.admit(c, origin{call.Remote.Addr(), principal.Account})
	}
	if err != nil {
		c.explain(err) // still counted among the new, since that may take a second
	}
	if greeted(); err != nil {
		return
	}
	defer census.release(c)
	_ = c.conn.SetReadDeadline(time.Time{})
	err = c.serveCalls(call)
	c.explain(err)
}

// explain tells the client why its connection ends, unless the connection itself failed.
func (c *serverConn) explain(err error) {
	code := rpcpb.RpcResponseHeaderProto_FATAL_UNAUTHORIZED
	remote := toRemote(err)
	switch {
	case errors.Is(err, errMalformed):
		code, remote.Class = rpcpb.RpcResponseHeaderProto_FATAL_INVALID_RPC_HEADER, classServer
	case remote.Class == classVersionMismatch:
		code = rpcpb.RpcResponseHeaderProto_FATAL_VERSION_MISMATCH
	case remote.Class == ClassRetriable:
		code = rpcpb.RpcResponseHeaderProto_FATAL_UNKNOWN
	case remote.Class == ClassIO:
		return
	}
	c.server.log.Info("refused a connection", "from", c.conn.RemoteAddr().String(), "reason", remote.Message)
	header := responseHeader(&rpcpb.RpcRequestHeaderProto{CallId: new(int32(callIDNone))})
	setFailure(header, rpcpb.RpcResponseHeaderProto_FATAL, code, remote)
	if c.writer.send(mustEncode(header)) == nil {
		// Closing with unread bytes resets the connection, which could discard the explanation.
		_ = c.conn.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.CopyN(io.Discard, c.reader, maxHandshake)
	}
}

// readRequest returns a frame as its header and the rest.
func (c *serverConn) readRequest(limit int) (*rpcpb.RpcRequestHeaderProto, []byte, error) {
	frame, err := readFrame(c.reader, limit)
	if err != nil {
		return nil, nil, err
	}
	header := new(rpcpb.RpcRequestHeaderProto)
	rest, err := decodePart(frame, header)
	if err != nil || len(header.ClientId) > maxClientID {
		return nil, nil, errMalformed
	}
	return header, rest, nil
}

// readCall waits for the next frame for any time, but not for the rest of one that has begun.
// A large one holds some of the server's bytes, which the caller gives back.
func (c *serverConn) readCall(ctx context.Context) (header *rpcpb.RpcRequestHeaderProto, rest []byte, held int64, err error) {
	prefix, err := c.reader.Peek(4)
	if err != nil {
		return nil, nil, 0, err
	}
	size := int64(binary.BigEndian.Uint32(prefix))
	if size > smallRequest && size <= MaxMessage {
		if err := c.server.large.Acquire(ctx, size); err != nil {
			return nil, nil, 0, err
		}
		held = size
	}
	if limit := c.server.limits.FrameTime; limit > 0 && int64(c.reader.Buffered()) < 4+size {
		_ = c.conn.SetReadDeadline(time.Now().Add(limit)) // reading reports a closed connection
		defer func() { _ = c.conn.SetReadDeadline(time.Time{}) }()
	}
	header, rest, err = c.readRequest(MaxMessage)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("%w: its %d bytes did not arrive within %v", errMalformed, size, c.server.limits.FrameTime)
	}
	return header, rest, held, err
}

func (c *serverConn) serveCalls(call Call) error {
	defer c.working.Wait()
	defer c.endings.close()
	ctx, cancel := context.WithCancel(c.server.ctx)
	defer cancel()
	for {
		if c.unflushed > 0 && (c.unflushed >= maxUnflushed || !c.hasFrame()) {
			c.unflushed, _ = 0, c.writer.flush(false)
		}
		header, rest, held, err := c.readCall(ctx)
		if err == nil && header.GetCallId() < 0 && header.GetCallId() != callIDPing {
			err = errMalformed
		}
		if err != nil || header.GetCallId() == callIDPing {
			if c.server.release(held); err != nil {
				return err
			}
			continue
		}
		call.ClientID, call.ID = header.ClientId, header.GetCallId()
		call.Attempt = uint64(max(header.GetRetryCount(), 0)) << 32 // nodes count in the lower half
		callCtx := WithCall(ctx, call)
		request := c.parseRequest(header, rest)
		if held == 0 && c.answerAtOnce(callCtx, header, &request) {
			continue
		}
		if err := c.takeSlot(ctx); err != nil {
			c.server.release(held)
			return err
		}
		if held == 0 && c.start(callCtx, header, &request) {
			continue
		}
		c.serveInWorker(callCtx, header, request, held)
	}
}

func (c *serverConn) serveInWorker(ctx context.Context, header *rpcpb.RpcRequestHeaderProto, r request, held int64) {
	c.inWorker(func() {
		response, err := c.invoke(ctx, &r)
		c.server.release(held)
		c.reply(header, r.route, response, err)
		_ = c.writer.flush(len(c.slots) > 1)
		c.freeSlots(1)
	})
}

func (c *serverConn) takeSlot(ctx context.Context) error {
	select {
	case c.slots <- struct{}{}:
		return nil
	default:
	}
	c.unflushed, _ = 0, c.writer.flush(false)
	select {
	case c.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *serverConn) freeSlots(n int) {
	c.lastUsed.Store(int64(c.server.census.clock()))
	for range n {
		<-c.slots
	}
}

func (c *serverConn) inWorker(work func()) {
	c.working.Add(1)
	c.server.workers.run(func() {
		defer c.working.Done()
		work()
	})
}

func (c *serverConn) hasFrame() bool {
	prefix, _ := c.reader.Peek(min(4, c.reader.Buffered()))
	return len(prefix) == 4 && int64(c.reader.Buffered()) >= 4+int64(binary.BigEndian.Uint32(prefix))
}

// answerAtOnce serves a quick call on the reader's goroutine, since handing it to another would cost more than the call.
func (c *serverConn) answerAtOnce(ctx context.Context, header *rpcpb.RpcRequestHeaderProto, r *request) bool {
	if quick := c.server.quick.Load(); quick == nil || !(*quick)(r.protocol, r.method) {
		return false
	}
	if c.penalty > 0 {
		c.penalty--
		return false
	}
	began := c.server.census.clock()
	response, err := c.invoke(ctx, r)
	c.reply(header, r.route, response, err)
	c.unflushed += len(response) + 1
	ended := c.server.census.clock()
	if c.lastUsed.Store(int64(ended)); ended-began > quickTime {
		c.penalty = slowPenalty
	}
	return true
}

// request is a call's target and argument, or why it has none.
type request struct {
	route
	argument []byte
	err      error
}

func (c *serverConn) parseRequest(header *rpcpb.RpcRequestHeaderProto, rest []byte) request {
	if header.GetRpcKind() != rpcpb.RpcKindProto_RPC_PROTOCOL_BUFFER {
		return request{err: Errorf(classServer, "calls of kind %s are not served: use protobuf RPC", header.GetRpcKind())}
	}
	var r request
	target, rest, err := nextPart(rest)
	if err == nil {
		r.route, err = c.routeOf(target)
	}
	if err == nil {
		r.argument, _, err = nextPart(rest)
	}
	if err != nil {
		return request{err: Errorf(classServer, "%v", err)}
	}
	return r
}

func (c *serverConn) routeOf(encoded []byte) (route, error) {
	r, known := c.routes[string(encoded)]
	if known {
		return r, nil
	}
	var target rpcpb.RequestHeaderProto
	if err := target.UnmarshalVT(encoded); err != nil {
		return r, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if r = (route{target.GetDeclaringClassProtocolName(), target.GetMethodName()}); len(c.routes) < maxRoutes && len(encoded) <= maxRouteLength {
		c.routes[string(encoded)] = r
	}
	return r, nil
}

func (c *serverConn) invoke(ctx context.Context, r *request) ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	return c.server.Invoke(ctx, r.protocol, r.method, r.argument)
}

// reply queues an answer. An error in writing it closes the connection, which the reader notices.
func (c *serverConn) reply(request *rpcpb.RpcRequestHeaderProto, r route, response []byte, err error) {
	if c.server.ctx.Err() != nil {
		return // a stopping node stays silent, so that the client tries another
	}
	if len(response) > MaxMessage-maxReplyHeader {
		err = Errorf(classServer, "the response to %s has %d bytes, over the limit of %d: ask for less at a time", r.method, len(response), MaxMessage)
	}
	if err == nil {
		header := responseHeader(request)
		var encoded [maxClientID + 32]byte                   // on the stack, as the header then is
		size, _ := header.MarshalToSizedBufferVT(encoded[:]) // its required fields are set
		c.writer.queue(encoded[len(encoded)-size:], response)
		return
	}
	header, remote, code := responseHeader(request), toRemote(err), rpcpb.RpcResponseHeaderProto_ERROR_APPLICATION
	switch remote.Class {
	case ClassNoSuchMethod:
		code = rpcpb.RpcResponseHeaderProto_ERROR_NO_SUCH_METHOD
	case ClassNoSuchProtocol:
		code = rpcpb.RpcResponseHeaderProto_ERROR_NO_SUCH_PROTOCOL
	case classServer:
		code = rpcpb.RpcResponseHeaderProto_ERROR_RPC_SERVER
	}
	setFailure(header, rpcpb.RpcResponseHeaderProto_ERROR, code, remote)
	c.writer.queue(mustEncode(header))
}

func responseHeader(request *rpcpb.RpcRequestHeaderProto) *rpcpb.RpcResponseHeaderProto {
	return &rpcpb.RpcResponseHeaderProto{
		CallId:              new(uint32(request.GetCallId())),
		Status:              rpcpb.RpcResponseHeaderProto_SUCCESS.Enum(),
		ServerIpcVersionNum: new(uint32(version)),
		ClientId:            request.ClientId,
		RetryCount:          request.RetryCount,
	}
}

func setFailure(header *rpcpb.RpcResponseHeaderProto, status rpcpb.RpcResponseHeaderProto_RpcStatusProto,
	code rpcpb.RpcResponseHeaderProto_RpcErrorCodeProto, remote *RemoteError,
) {
	header.Status, header.ErrorDetail = &status, &code
	header.ExceptionClassName, header.ErrorMsg = &remote.Class, new(strings.ToValidUTF8(remote.Message, "\uFFFD"))
}
