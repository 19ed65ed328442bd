package node

import (
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	// embeddedLinger keeps the node and its executors warm between the commands of a script.
	embeddedLinger = 2 * time.Second
	// firstClientPatience covers a parent that is slow to connect, or died first.
	firstClientPatience = 10 * time.Second
)

// ErrEmbedded refuses what needs a node that stays.
var ErrEmbedded = errors.New("only an embedded node is running, and it serves just Hyrax's own tools.\nStart a full one with `hyrax up`")

// embedded stops a node that has had no client for a while.
type embedded struct {
	mu      sync.Mutex
	clients int
	linger  time.Duration
	idle    *time.Timer
}

func (n *Node) serveEmbedded(gate rpc.Authenticator) {
	n.embedded = &embedded{linger: embeddedLinger, idle: time.AfterFunc(firstClientPatience, func() { n.stop(errStopRequested) })}
	go rpc.AcceptLoop(n.socket, n.log, func(conn net.Conn) {
		n.embedded.count(+1)
		defer n.embedded.count(-1)
		n.clients.ServeConn(conn, gate)
	})
}

func (e *embedded) count(change int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.clients += change; e.clients == 0 {
		e.idle.Reset(e.linger)
	} else {
		e.idle.Stop()
	}
}

// yield ends the lingering. Its caller is itself a client, so the node stops when that and all others have gone.
func (e *embedded) yield() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.linger = 0
}
