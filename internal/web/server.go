// Package web is what a node's HTTP services share: limits on connections, the
// identity rules, and the checks that keep a browser's pages from borrowing its user's identity.
package web

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	maxConnections = 4096
	maxHeaderBytes = 256 << 10 // room for two of the longest paths, escaped
	headerTimeout  = 30 * time.Second
	idleTimeout    = time.Minute
	// stallTimeout is how long a body may go without a byte, in either direction.
	stallTimeout = 10 * time.Minute
)

// Config configures a Server.
type Config struct {
	Gate rpc.Authenticator
	// Hosts are names of this node, beside those that no stranger can register.
	Hosts   []string
	Handler http.Handler // calls Authenticate before it does anything
	Logger  *slog.Logger
}

// A Server serves one listener.
type Server struct {
	cfg         Config
	http        http.Server
	connections atomic.Int32
	open        sync.WaitGroup // the accept loop, and every connection
	stop        context.CancelFunc
}

// peer is what is known of a connection.
type peer struct {
	server *Server
	conn   net.Conn
	claim  auth.Claim
}

type peerKey struct{}

// Serve takes connections until Close.
func Serve(listener net.Listener, cfg Config) *Server {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{cfg: cfg, stop: stop}
	s.http = http.Server{
		Handler: http.HandlerFunc(s.serve), MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog:    slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, &peer{server: s, conn: conn, claim: cfg.Gate.Accept(conn)})
		},
		ConnState: s.count,
	}
	s.open.Go(func() { _ = s.http.Serve(listener) }) // it ends only when the listener is closed
	return s
}

func (s *Server) count(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.open.Add(1)
		if s.connections.Add(1) > maxConnections {
			_, _ = io.WriteString(conn, "HTTP/1.1 503 Too Many Connections\r\nConnection: close\r\nContent-Length: 0\r\n\r\n") // fits any socket's buffer
			_ = conn.Close()
		}
	case http.StateClosed, http.StateHijacked:
		s.connections.Add(-1)
		s.open.Done()
	}
}

// Close ends every connection and waits for its handler.
func (s *Server) Close() {
	s.stop()
	_ = s.http.Close() // the listener may be closed already
	s.open.Wait()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	steady := &steadyExchange{ResponseWriter: w, conn: r.Context().Value(peerKey{}).(*peer).conn, body: r.Body}
	w.Header()["X-Content-Type-Options"] = noSniff // a user's file must never run as a page
	if r.ContentLength != 0 {
		steady.awaitBody() // also for what the handler leaves unread
		r = r.WithContext(r.Context())
		r.Body = steady
	}
	s.cfg.Handler.ServeHTTP(steady, r)
	steady.awaitReader()
}

var noSniff = []string{"nosniff"}

// A steadyExchange lets a request and its response take any time, for as long as bytes move.
type steadyExchange struct {
	http.ResponseWriter
	conn net.Conn
	body io.ReadCloser
}

// A deadline can only fail to be set on a closed connection, which the read or write then reports.
func (e *steadyExchange) awaitBody()   { _ = e.conn.SetReadDeadline(time.Now().Add(stallTimeout)) }
func (e *steadyExchange) awaitReader() { _ = e.conn.SetWriteDeadline(time.Now().Add(stallTimeout)) }

func (e *steadyExchange) Read(p []byte) (int, error) {
	e.awaitBody()
	return e.body.Read(p)
}

func (e *steadyExchange) Close() error { return e.body.Close() }

func (e *steadyExchange) Write(p []byte) (int, error) {
	e.awaitReader()
	return e.ResponseWriter.Write(p)
}

func (e *steadyExchange) Flush() { e.ResponseWriter.(http.Flusher).Flush() }
