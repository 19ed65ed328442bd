package rpc

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/hyrax-data/hyrax/internal/auth"
)

// Authenticator decides who is at the other end of a connection. auth.Gate is the one for clients.
type Authenticator interface {
	// Accept is called before the first byte is read.
	Accept(net.Conn) auth.Claim
	// Token returns whom a token stands for, and the password that the client must prove.
	Token(identifier []byte) (auth.Principal, []byte, error)
}

// Handler serves encoded requests. Its context ends when the caller's connection does.
type Handler func(ctx context.Context, method string, request []byte) ([]byte, error)

// route with an empty method stands for the rest of its protocol.
type route struct{ protocol, method string }

// Server runs handlers for the calls that arrive on its listeners.
type Server struct {
	log     *slog.Logger
	ctx     context.Context
	cancel  context.CancelFunc
	workers workers
	limits  Limits
	large   *semaphore.Weighted // the bytes of large requests that are being read or served
	census  *census
	quick   atomic.Pointer[func(protocol, method string) bool]

	mu       sync.RWMutex
	routes   map[route]Handler
	starters map[route]starter
	running  sync.WaitGroup // connections, with their calls; added to under mu, while ctx lives
}

// NewServer returns a server with no handlers, for callers that are trusted not to swamp it. A nil log discards.
func NewServer(log *slog.Logger) *Server { return NewLimitedServer(log, noLimits) }

// NewLimitedServer is NewServer for any callers.
func NewLimitedServer(log *slog.Logger, limits Limits) *Server {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{
		log: log, ctx: ctx, cancel: cancel, routes: map[route]Handler{}, starters: map[route]starter{},
		workers: workers{make(chan func()), ctx.Done()},
		limits:  limits, large: semaphore.NewWeighted(limits.LargeBytes),
		census: newCensus(limits),
	}
}

// HandleProtocol serves every method of a protocol that has no handler of its own.
func (s *Server) HandleProtocol(protocol string, handler Handler) {
	s.handle(route{protocol: protocol}, handler)
}

// SetQuick takes a test for the calls that, just now, would wait for nothing. A connection answers those in turn.
func (s *Server) SetQuick(quick func(protocol, method string) bool) { s.quick.Store(&quick) }

func (s *Server) handle(r route, handler Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes[r] = handler
	if rest := (route{protocol: r.protocol}); s.routes[rest] == nil {
		s.routes[rest] = func(_ context.Context, method string, _ []byte) ([]byte, error) {
			return nil, Errorf(ClassNoSuchMethod, "Unknown method %.100s called on %s protocol: Hyrax does not serve it", method, r.protocol)
		}
	}
}

// Invoke runs a handler in this process, as the call in ctx. Every error is a *RemoteError, as over a connection.
func (s *Server) Invoke(ctx context.Context, protocol, method string, request []byte) (response []byte, err error) {
	s.mu.RLock()
	handler := s.routes[route{protocol, method}]
	if handler == nil {
		handler = s.routes[route{protocol: protocol}]
	}
	s.mu.RUnlock()
	if handler == nil {
		return nil, Errorf(ClassNoSuchProtocol, "Unknown protocol: %.200s", protocol)
	}
	defer s.contain(route{protocol, method}, &err)
	if response, err = handler(ctx, method, request); err != nil {
		return nil, toRemote(err)
	}
	return response, nil
}

// contain, when deferred, turns a panic into an error.
func (s *Server) contain(r route, err *error) {
	if cause := recover(); cause != nil {
		s.log.Error("a call panicked", "protocol", r.protocol, "method", r.method, "cause", cause, "stack", string(debug.Stack()))
		*err = Errorf(classServer, "internal error in %s: %v. The node's log has the details", r.method, cause)
	}
}

// Serve takes connections until the listener or the server is closed. It closes the listener.
func (s *Server) Serve(listener net.Listener, authenticator Authenticator) {
	defer context.AfterFunc(s.ctx, func() { _ = listener.Close() })()
	AcceptLoop(listener, s.log, func(conn net.Conn) { s.ServeConn(conn, authenticator) })
}

// AcceptLoop runs serve in a new goroutine for each connection, until the listener is closed.
// It outlasts passing failures, such as a lack of file descriptors.
func AcceptLoop(listener net.Listener, log *slog.Logger, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			log.Warn("cannot accept a connection", "address", listener.Addr().String(), "error", err)
			time.Sleep(100 * time.Millisecond)
		default:
			go serve(conn)
		}
	}
}

// ServeConn serves one connection and closes it.
func (s *Server) ServeConn(conn net.Conn, authenticator Authenticator) {
	defer conn.Close()
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return
	}
	s.running.Add(1)
	s.mu.Unlock()
	defer s.running.Done()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	newServerConn(s, conn).serve(authenticator)
}

// Close ends every listener and connection, and waits for their handlers.
func (s *Server) Close() {
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.running.Wait()
}

// workers reuses goroutines, because growing a new stack costs as much as a small call.
type workers struct {
	idle chan func()
	done <-chan struct{}
}

const workerLinger = time.Second

func (w workers) run(task func()) {
	select {
	case w.idle <- task:
	default:
		go w.work(task)
	}
}

func (w workers) work(task func()) {
	linger := time.NewTicker(workerLinger)
	defer linger.Stop()
	task()
	for used := true; ; {
		select {
		case task = <-w.idle:
			task()
			used = true
		case <-w.done:
			return
		case <-linger.C:
			if !used {
				return
			}
			used = false
		}
	}
}
