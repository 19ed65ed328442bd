// Package zookeeper serves ZooKeeper's client protocol from a replicated tree.
//
// Invariants:
//   - A connection's writes are applied in the order sent, and none after one that was lost.
//   - A read sees all of its connection's earlier writes, and none of its later ones.
//   - An event reaches a connection before any reply that shows its change, and after the reply that set its watch.
//   - A node with no leader, or whose disk hangs, answers nothing, so its clients know in time that their sessions are at risk.
//
// Any node takes any request. Reads are answered from its own state, as Apache's are.
package zookeeper

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Settings are an operator's choices. A zero field takes Apache's default, unless it says otherwise.
type Settings struct {
	// Tick is the unit of the two timeouts' defaults, which are 2 and 20 ticks.
	Tick, MinSessionTimeout, MaxSessionTimeout time.Duration
	// SweepInterval is how often containers and nodes with a TTL are looked at.
	SweepInterval time.Duration
	// MaxConnectionsPerHost defaults to three quarters of all that the node can have.
	MaxConnectionsPerHost int
	// Words, unless nil, are the four-letter words that are answered beside srvr.
	Words []string
	// Passwords holds the users that SASL can prove, by name. One named super passes every ACL.
	Passwords map[string]string
	// SuperDigest is the digest identity, as user:base64, that passes every ACL.
	SuperDigest string
	// ServerID is what conf shows. It defaults to the node's id.
	ServerID uint64
}

func (s Settings) withDefaults(connections int) Settings {
	s.Tick = cmp.Or(s.Tick, 2*time.Second)
	s.MinSessionTimeout, s.MaxSessionTimeout = cmp.Or(s.MinSessionTimeout, 2*s.Tick), cmp.Or(s.MaxSessionTimeout, 20*s.Tick)
	s.SweepInterval, s.MaxConnectionsPerHost = cmp.Or(s.SweepInterval, time.Minute), cmp.Or(s.MaxConnectionsPerHost, connections*3/4)
	return s
}

// Config gives a Server its surroundings.
type Config struct {
	Settings
	Group   *replog.Group // of Machine
	Machine *Machine
	Mesh    *mesh.Node
	// Alone is set if the node serves nothing else, which leaves more of its files for connections.
	Alone bool
	// Admit says why a connection must prove more than where it comes from, if it must. Nil admits all.
	Admit func(net.Conn) error
	// Now is the wall clock, which only TTLs depend on.
	Now    func() time.Time
	Logger *slog.Logger
}

// Server is one node's member of the ensemble.
type Server struct {
	config             Config
	maxConnections     int
	started            time.Time
	queued             atomic.Int64  // bytes in every outbox
	strangers, returns *rate.Limiter // paces the sessions of those that have yet to prove anything
	barred             atomic.Int64  // the connections that have yet to prove anything
	logRefusal         rate.Sometimes

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup // added to under mu, while ctx lives

	mu      sync.Mutex
	conns   map[*conn]struct{}
	perHost map[netip.Addr]int
	past    counts // of the connections that have ended
}

// connectionLimit keeps enough of the process's files for its disks, without which it stops.
func connectionLimit(alone bool, files int) int {
	const reserved = 4096
	share := rpc.ConnectionShare(files)
	if alone {
		return max(share, min(rpc.MaxConnections, files-reserved))
	}
	return share
}

// Start returns a server that takes part in the ensemble, and serves clients once it is given a listener.
func Start(config Config) *Server {
	s := &Server{started: time.Now(), conns: map[*conn]struct{}{}, perHost: map[netip.Addr]int{}}
	s.maxConnections = connectionLimit(config.Alone, platform.MaxOpenFiles())
	config.Settings, config.Logger = config.withDefaults(s.maxConnections), cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Now == nil {
		config.Now = time.Now
	}
	s.config, s.logRefusal.Interval = config, time.Second
	s.strangers, s.returns = rate.NewLimiter(strangersPerSecond, strangersPerSecond), rate.NewLimiter(returnsPerSecond, returnsPerSecond)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	touchMethod.Handle(config.Mesh.Server(), s.takeTouches)
	s.workers.Go(s.reportTouches)
	s.workers.Go(s.warnBeforeExpiry)
	config.Group.WhileLeader(s.lead)
	return s
}

// Serve takes connections until the listener or the server is closed. It closes the listener, which may be for TLS.
func (s *Server) Serve(listener net.Listener) {
	defer context.AfterFunc(s.ctx, func() { _ = listener.Close() })()
	rpc.AcceptLoop(listener, s.config.Logger, func(socket net.Conn) {
		c := newConn(s, socket)
		if refusal := s.enter(c); refusal != "" {
			c.abort(refusal)
			return
		}
		defer s.leave(c)
		c.serve()
	})
}

func (s *Server) enter(c *conn) (refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ctx.Err() != nil:
		return "the node is stopping"
	case len(s.conns) >= s.maxConnections:
		return "the node has as many connections as its limit on open files allows"
	case s.perHost[c.remote.Addr()] >= s.config.MaxConnectionsPerHost:
		return "its host has as many connections as maxClientCnxns allows"
	}
	s.workers.Add(1)
	s.conns[c] = struct{}{}
	s.perHost[c.remote.Addr()]++
	return ""
}

func (s *Server) leave(c *conn) {
	defer s.workers.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	if s.perHost[c.remote.Addr()]--; s.perHost[c.remote.Addr()] == 0 {
		delete(s.perHost, c.remote.Addr())
	}
	s.past.add(&c.counts)
}

func (s *Server) connections() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// Close ends every listener and connection. Sessions go on, on other nodes or after a restart.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	for _, c := range s.connections() {
		c.abort("")
	}
	done := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-s.config.Group.Failed(): // readers may wait for ever behind a write to a broken disk
	}
}

// clock never jumps.
func (s *Server) clock() time.Duration { return time.Since(s.started) }
