package nodetest

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// sockets records all that a node accepts, and its connections to other nodes. With those closed it can tell no one anything.
type sockets struct {
	mu      sync.Mutex
	open    []io.Closer
	severed bool
}

// watch returns a configuration whose sockets are recorded.
func (s *sockets) watch(config node.Config) node.Config {
	wrap, dial := config.WrapListener, config.Dial
	if dial == nil {
		dial = platform.Dial
	}
	config.WrapListener = func(listener net.Listener) net.Listener {
		if wrap != nil {
			listener = wrap(listener)
		}
		s.add(listener)
		return watchedListener{listener, s}
	}
	config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dial(ctx, address)
		if err == nil {
			s.add(conn)
		}
		return conn, err
	}
	return config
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
