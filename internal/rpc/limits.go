package rpc

import (
	"container/list"
	"math"
	"net/netip"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

// smallRequest is the size up to which a request never waits for others'.
const smallRequest = 64 << 10

// Limits bound what clients can take of a server, so that one that takes all it can leaves the others unharmed.
type Limits struct {
	// Connections are refused beyond this many, or beyond a quarter of it from one address and Unix account.
	// While over a quarter are in use, those that have had no call for Idle are closed.
	Connections int
	Idle        time.Duration
	// Handshakes is how many connections may be new. One more closes the oldest of those from the address with the most.
	Handshakes int
	// Calls is how many run at once for a connection, which is not read meanwhile.
	Calls int
	// LargeBytes is the memory for all requests over 64 KiB. Others wait their turn.
	LargeBytes int64
	// FrameTime is how long a request may take to arrive once it has begun. Zero is any time.
	FrameTime time.Duration
}

var noLimits = Limits{Connections: math.MaxInt, Handshakes: math.MaxInt, Calls: 1 << 14, LargeBytes: math.MaxInt64}

// MaxConnections bounds one service's connections, however many files the process may open.
const MaxConnections = 16384

// ConnectionShare is one service's part of so many files, or of an unknown number if 0. It leaves most to the node's disks, without which it stops.
func ConnectionShare(files int) int {
	if files > 0 {
		return min(MaxConnections, files/4)
	}
	return MaxConnections
}

// ClientLimits are those of a node's clients.
func ClientLimits() Limits {
	connections := ConnectionShare(platform.MaxOpenFiles())
	return Limits{
		Connections: connections, Idle: time.Minute, Handshakes: connections / 4,
		Calls: 1024, LargeBytes: 4 * MaxMessage, FrameTime: time.Minute,
	}
}

func (s *Server) release(held int64) {
	if held > 0 {
		s.large.Release(held)
	}
}

// HangUp closes the connections that came over the network, so that their clients choose a server anew.
func (s *Server) HangUp() {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	for c, from := range s.census.served {
		if from.address.IsValid() {
			_ = c.conn.Close()
		}
	}
}

// origin is a client as far as it cannot choose. On a Unix socket it has no address.
type origin struct {
	address netip.Addr
	account string
}

// census counts a server's connections.
type census struct {
	limits Limits
	began  time.Time

	mu       sync.Mutex
	greeting map[netip.Addr]*list.List // of *serverConn, oldest first
	new      int
	served   map[*serverConn]origin
	from     map[origin]int
	sweptAt  time.Duration
}

func newCensus(limits Limits) *census {
	return &census{limits: limits, began: time.Now(), greeting: map[netip.Addr]*list.List{}, served: map[*serverConn]origin{}, from: map[origin]int{}}
}

// clock never jumps.
func (s *census) clock() time.Duration { return time.Since(s.began) }

// greet counts a connection as new until done is called.
func (s *census) greet(c *serverConn) (done func()) {
	address := platform.AddrPort(c.conn.RemoteAddr()).Addr()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.new >= s.limits.Handshakes {
		s.dropOldestNew()
	}
	queue := s.greeting[address]
	if queue == nil {
		queue = list.New()
		s.greeting[address] = queue
	}
	place := queue.PushBack(c)
	s.new++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unqueue(address, place)
	}
}

func (s *census) dropOldestNew() {
	var crowded netip.Addr
	most := 0
	for address, queue := range s.greeting {
		if queue.Len() > most {
			crowded, most = address, queue.Len()
		}
	}
	if most > 0 {
		oldest := s.greeting[crowded].Front()
		_ = oldest.Value.(*serverConn).conn.Close()
		s.unqueue(crowded, oldest)
	}
}

func (s *census) unqueue(address netip.Addr, place *list.Element) {
	if place.Value == nil {
		return
	}
	queue := s.greeting[address]
	queue.Remove(place)
	place.Value = nil
	if s.new--; queue.Len() == 0 {
		delete(s.greeting, address)
	}
}

// admit counts a connection as served until it is released, or refuses it.
func (s *census) admit(c *serverConn, from origin) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	share, now := s.limits.Connections/4, s.clock()
	if len(s.served) >= share && now-s.sweptAt >= s.limits.Idle/60 {
		s.closeIdle(now)
	}
	switch {
	case s.from[from] >= share:
		return Errorf(ClassRetriable, "this address and account have %d connections to the node, which is the limit: close some, or share one", share)
	case len(s.served) >= s.limits.Connections:
		return Errorf(ClassRetriable, "the node has %d connections, which is its limit: use another node, or try again later", len(s.served))
	}
	c.lastUsed.Store(int64(now))
	s.served[c] = from
	s.from[from]++
	return nil
}

// closeIdle spares the Unix socket, whose clients keep an embedded node alive.
func (s *census) closeIdle(now time.Duration) {
	s.sweptAt = now
	for c, from := range s.served {
		if from.address.IsValid() && len(c.slots) == 0 && now-time.Duration(c.lastUsed.Load()) >= s.limits.Idle {
			_ = c.conn.Close()
			s.forget(c)
		}
	}
}

func (s *census) release(c *serverConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(c)
}

func (s *census) forget(c *serverConn) {
	if from, counted := s.served[c]; counted {
		delete(s.served, c)
		if s.from[from]--; s.from[from] == 0 {
			delete(s.from, from)
		}
	}
}
