package nodetest

import (
	"io"
	"net"
	"sync"
)

// sockets records all that a node accepts. With those closed it hears nothing new, and so has nothing new to acknowledge.
type sockets struct {
	mu      sync.Mutex
	open    []io.Closer
	severed bool
}

func (s *sockets) watch(listener net.Listener) net.Listener {
	s.add(listener)
	return watchedListener{listener, s}
}

func (s *sockets) add(socket io.Closer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open = append(s.open, socket); s.severed {
		_ = socket.Close()
	}
}

func (s *sockets) sever() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.severed = true
	for _, socket := range s.open {
		_ = socket.Close() // most are closed already
	}
}

type watchedListener struct {
	net.Listener
	sockets *sockets
}

func (l watchedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.sockets.add(conn)
	}
	return conn, err
}
