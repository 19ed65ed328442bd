//go:build !linux

package platform

import "net"

// Direct returns conn. On Linux it makes small reads and writes cheaper.
func Direct(conn net.Conn) net.Conn { return conn }
