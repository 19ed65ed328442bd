//go:build !linux

package platform

import "net"

// Direct returns conn. On Linux it makes small reads and writes cheaper.
func Direct(conn net.Conn) net.Conn { return conn }

// TryWrite writes nothing. On Linux it writes what needs no waiting.
func TryWrite(net.Conn, []byte) int { return 0 }
