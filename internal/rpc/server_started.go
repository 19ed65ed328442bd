package rpc

import (
	"context"
	"sync"

	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

// Done ends a call that was started, with the function that gives its response. It does not wait.
// If that function will not wait either, it is quick, and runs in turn with others that share one write.
type Done[Resp any] func(quick bool, respond func() (*Resp, error))

// starter is Method.Start's function, for encoded messages.
type starter func(ctx context.Context, request []byte, done func(quick bool, respond func() ([]byte, error))) bool

// Start lets a call that is answered by some later event do without a goroutine of its own. Start runs on the goroutine that
// reads the connection, and must not wait. If it reports false it has done nothing, and the call goes to its handler.
// Otherwise it calls done once, or never if ctx ends or the server is about to close.
func (m Method[Req, Resp]) Start(s *Server, start func(context.Context, *Req, Done[Resp]) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starters[route{m.Protocol, m.Name}] = func(ctx context.Context, encoded []byte, done func(bool, func() ([]byte, error))) bool {
		request := new(Req)
		return m.decode(encoded, request) == nil && start(ctx, request, func(quick bool, respond func() (*Resp, error)) {
			done(quick, func() ([]byte, error) { return m.encodeResponse(respond()) })
		})
	}
}

// ending is a call that only lacks its reply.
type ending struct {
	header  *rpcpb.RpcRequestHeaderProto
	route   route
	respond func() ([]byte, error)
}

// endings holds a connection's quick ones.
type endings struct {
	mu       sync.Mutex
	ready    []ending
	draining bool
	closed   bool // the connection takes no more
}

// start reports whether a call, which holds a slot, was started.
func (c *serverConn) start(ctx context.Context, header *rpcpb.RpcRequestHeaderProto, r *request) (started bool) {
	s, route := c.server, r.route
	s.mu.RLock()
	start := s.starters[route]
	s.mu.RUnlock()
	if start == nil {
		return false
	}
	var panicked error // the handler is then likely to panic too, and the client hears of that
	defer s.contain(route, &panicked)
	return start(ctx, r.argument, func(quick bool, respond func() ([]byte, error)) { c.end(quick, ending{header, route, respond}) })
}

func (c *serverConn) end(quick bool, e ending) {
	q := &c.endings
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
	case !quick:
		c.inWorker(func() { c.replyToAll([]ending{e}) })
	default:
		if q.ready = append(q.ready, e); !q.draining {
			q.draining = true
			c.inWorker(c.drainEndings)
		}
	}
}

func (c *serverConn) drainEndings() {
	for q := &c.endings; ; {
		q.mu.Lock()
		ready := q.ready
		q.ready, q.draining = nil, len(ready) > 0
		if q.mu.Unlock(); len(ready) == 0 {
			return
		}
		c.replyToAll(ready)
	}
}

func (c *serverConn) replyToAll(calls []ending) {
	for _, e := range calls {
		response, err := c.respond(e)
		c.reply(e.header, e.route, response, err)
	}
	_ = c.writer.flush(false)
	c.freeSlots(len(calls))
}

func (c *serverConn) respond(e ending) (response []byte, err error) {
	defer c.server.contain(e.route, &err)
	return e.respond()
}

func (q *endings) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}
