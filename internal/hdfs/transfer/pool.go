package transfer

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	maxIdle  = 64
	idleTime = 3 * time.Second // Apache's nodes wait 4 s for another request
)

// A Pool keeps connections to DataNodes between requests. Its zero value is ready.
type Pool struct {
	// Dial, if set, replaces platform.Dial.
	Dial func(ctx context.Context, address string) (net.Conn, error)

	mu     sync.Mutex
	idle   []*Call
	closed bool
}

// A Call is a request that a node has accepted. It must be closed or reused.
type Call struct {
	*Conn
	Response *hdfspb.BlockOpResponseProto

	pool    *Pool
	address string
	unwatch func() bool
	expiry  *time.Timer
}

// Start has send queue a request, and whatever need not wait for the answer,
// then reads the answer. If a kept connection turns out to be closed, it starts
// again on a new one. The connection closes when ctx ends.
func (p *Pool) Start(ctx context.Context, address string, timeout time.Duration, send func(*Conn) error) (*Call, error) {
	if conn := p.take(address); conn != nil {
		call, err := p.start(ctx, conn, address, timeout, send)
		if _, refused := errors.AsType[*StatusError](err); err == nil || refused || errors.Is(err, os.ErrDeadlineExceeded) {
			return call, err
		}
	}
	dial := p.Dial
	if dial == nil {
		dial = platform.Dial
	}
	socket, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return p.start(ctx, NewConn(socket), address, timeout, send)
}

func (p *Pool) start(ctx context.Context, conn *Conn, address string, timeout time.Duration, send func(*Conn) error) (*Call, error) {
	call := &Call{Conn: conn, pool: p, address: address, unwatch: context.AfterFunc(ctx, func() { _ = conn.Close() })}
	conn.Timeout, conn.Silence = timeout, 0
	err := send(conn)
	if err == nil {
		err = conn.Flush()
	}
	if err == nil {
		call.Response, err = conn.ReadResponse()
	}
	if err != nil {
		call.Close()
		return nil, err
	}
	return call, nil
}

// Close gives up the call and its connection.
func (c *Call) Close() {
	c.unwatch()
	_ = c.Conn.Close() // nothing is left to learn from it
}

// Reuse ends a call that ran to its end, and keeps the connection for another.
func (c *Call) Reuse() {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.unwatch() || p.closed || len(p.idle) >= maxIdle {
		c.Close()
		return
	}
	p.idle = append(p.idle, c)
	c.expiry = time.AfterFunc(idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, c); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			c.Close()
		}
	})
}

func (p *Pool) take(address string) *Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, call := range slices.Backward(p.idle) {
		if call.address == address {
			p.idle = slices.Delete(p.idle, i, i+1)
			call.expiry.Stop()
			return call.Conn
		}
	}
	return nil
}

// Close closes the idle connections, and any that come back later.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, call := range p.idle {
		call.expiry.Stop()
		call.Close()
	}
	p.idle, p.closed = nil, true
}
