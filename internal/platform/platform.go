// Package platform holds what only some operating systems offer: socket owners,
// process groups, switching user and kernel hints. Linux has all of it. Elsewhere
// a hint does nothing, and a call that matters for safety returns an error.
package platform

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"
)

// ErrNotLocal means that the kernel cannot vouch for the other end of a connection.
var ErrNotLocal = errors.New("the connection does not come from a process on this machine")

// UnixPrefix marks an address as the path of a Unix socket.
const UnixPrefix = "unix:"

const dialTimeout = 10 * time.Second

// Account is a Unix account that a process can be started under.
type Account struct {
	UID, GID uint32
	Groups   []uint32
}

// Listen opens "host:port", or a Unix socket if the address starts with UnixPrefix.
func Listen(ctx context.Context, address string) (net.Listener, error) {
	if path, ok := strings.CutPrefix(address, UnixPrefix); ok {
		return withShortPath(path, func(path string) (net.Listener, error) {
			listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
			if err != nil {
				return nil, err
			}
			listener.SetUnlinkOnClose(false) // the short path is no longer valid by then
			return listener, nil
		})
	}
	config := net.ListenConfig{Control: tuneLoopback}
	config.SetMultipathTCP(false) // SocketOwner looks up plain TCP sockets
	return config.Listen(ctx, "tcp", address)
}

// Dial connects to an address in the form that Listen takes.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if path, ok := strings.CutPrefix(address, UnixPrefix); ok {
		return withShortPath(path, func(path string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", path)
		})
	}
	dialer.Control = tuneLoopback
	return dialer.DialContext(ctx, "tcp", address)
}

// AddrPort gives a TCP address in its plain form, and the zero value for any other.
func AddrPort(address net.Addr) netip.AddrPort {
	tcp, ok := address.(*net.TCPAddr)
	if !ok {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// SocketOwner returns the uid of the local process at the other end of conn.
// Call it right after accepting: the kernel forgets the owner once that end closes.
func SocketOwner(conn net.Conn) (uint32, error) {
	switch conn := conn.(type) {
	case *net.UnixConn:
		raw, err := conn.SyscallConn()
		if err != nil {
			return 0, err
		}
		var uid uint32
		var lookupErr error
		err = raw.Control(func(fd uintptr) { uid, lookupErr = unixPeer(fd) })
		return uid, errors.Join(err, lookupErr)
	case *net.TCPConn:
		return tcpOwner(AddrPort(conn.RemoteAddr()), AddrPort(conn.LocalAddr()))
	}
	return 0, ErrNotLocal
}

// tuneLoopback turns pacing off where there is no network to protect: it halves loopback's speed.
func tuneLoopback(_, address string, raw syscall.RawConn) error {
	if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsLoopback() {
		return raw.Control(disablePacing)
	}
	return nil
}
