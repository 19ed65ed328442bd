//go:build !linux

package platform

import "net"

// Direct returns conn. On Linux it makes small reads and writes cheaper.
func Direct(conn net.Conn) net.Conn { return conn }

// TryWrite writes nothing. On Linux it writes what needs no waiting.
func TryWrite(net.Conn, []byte) int { return 0 }

// HungUp is false. On Linux it tells whether the other end has closed.
func HungUp(net.Conn) bool { return false }
