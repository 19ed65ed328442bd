package mesh

import (
	"context"
	"net"
	"time"
)

// acceptTimeout is how long a stream waits for a service that is still starting.
const acceptTimeout = 10 * time.Second

type peerConn struct {
	net.Conn
	peer ID
}

// PeerOf returns the node that opened a stream accepted from Listen.
func PeerOf(conn net.Conn) ID { return conn.(*peerConn).peer }

// listener is also its own net.Addr.
type listener struct {
	service string
	streams chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
}

func newListener(service string) *listener {
	ctx, cancel := context.WithCancel(context.Background())
	return &listener{service: service, streams: make(chan net.Conn), ctx: ctx, cancel: cancel}
}

func (l *listener) offer(conn net.Conn) {
	select {
	case l.streams <- conn:
		return
	case <-l.ctx.Done():
	case <-time.After(acceptTimeout):
	}
	_ = conn.Close()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.streams:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	return nil
}

func (l *listener) Addr() net.Addr  { return l }
func (l *listener) Network() string { return "mesh" }
func (l *listener) String() string  { return l.service }
