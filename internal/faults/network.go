package faults

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const healPoll = 5 * time.Millisecond

// Network cuts the links between numbered hosts that talk over real sockets. As in a real partition, nothing
// is refused: bytes wait until the link is healed, or their connection is given up. The zero value is whole.
type Network struct {
	hosts sync.Map // a listener's address to its host
	cut   sync.Map // of link
}

// link carries the connections that one host opens to another.
type link struct{ from, to int }

// Listen returns a function that notes a listener as the host's.
func (n *Network) Listen(host int) func(net.Listener) net.Listener {
	return func(listener net.Listener) net.Listener {
		n.hosts.Store(listener.Addr().String(), host)
		return listener
	}
}

// Dial returns the function with which a host is to open its connections.
func (n *Network) Dial(host int) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) {
		to, known := n.hosts.Load(address)
		if !known {
			return platform.Dial(ctx, address)
		}
		c := &linkConn{network: n, link: link{host, to.(int)}}
		for c.isCut() {
			if !wait.Sleep(ctx, healPoll) {
				return nil, context.Cause(ctx)
			}
		}
		var err error
		if c.Conn, err = platform.Dial(ctx, address); err != nil {
			return nil, err
		}
		return c, nil
	}
}

// Cut stops the connections that one host opens to another. Those the other way still work.
func (n *Network) Cut(from, to int) { n.cut.Store(link{from, to}, true) }

// Heal ends every cut.
func (n *Network) Heal() { n.cut.Clear() }

type linkConn struct {
	net.Conn
	network         *Network
	link            link
	closed          atomic.Bool
	readBy, writeBy atomic.Pointer[time.Time]
}

func (c *linkConn) isCut() bool {
	_, cut := c.network.cut.Load(c.link)
	return cut
}

func (c *linkConn) awaitHeal(deadline *atomic.Pointer[time.Time]) error {
	for ; c.isCut(); time.Sleep(healPoll) {
		if c.closed.Load() {
			return net.ErrClosed
		}
		if by := deadline.Load(); by != nil && !by.IsZero() && time.Now().After(*by) {
			return os.ErrDeadlineExceeded
		}
	}
	return nil
}

func (c *linkConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if late := c.awaitHeal(&c.readBy); late != nil {
		_ = c.Close() // what was read cannot be put back
		return 0, late
	}
	return n, err
}

func (c *linkConn) Write(p []byte) (int, error) {
	if err := c.awaitHeal(&c.writeBy); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// HasRoom lets the mesh write to it as it does to a real socket.
func (c *linkConn) HasRoom() bool { return !c.isCut() }

func (c *linkConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

func (c *linkConn) SetDeadline(t time.Time) error {
	c.readBy.Store(&t)
	c.writeBy.Store(&t)
	return c.Conn.SetDeadline(t)
}

func (c *linkConn) SetReadDeadline(t time.Time) error {
	c.readBy.Store(&t)
	return c.Conn.SetReadDeadline(t)
}

func (c *linkConn) SetWriteDeadline(t time.Time) error {
	c.writeBy.Store(&t)
	return c.Conn.SetWriteDeadline(t)
}
