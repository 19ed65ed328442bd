// Package client talks to a ZooKeeper ensemble, Hyrax's or Apache's.
//
// Invariants:
//   - Calls are sent in the order in which they were started, and none is sent twice.
//   - A client has one session. It follows that from server to server, with its identities and watches, and ends with it.
//   - Watchers and OnState run one at a time, in the server's order, on a goroutine of their own. They may make calls.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// DefaultTimeout is the session timeout that a client asks for unless told otherwise.
const DefaultTimeout = 30 * time.Second

const (
	maxQueued          = 1024 // calls that are not yet sent
	minPause, maxPause = 10 * time.Millisecond, time.Second
)

// Any other error of a call is a wire.Code, its context's, or says why the request was not sent.
var (
	// ErrConnectionLoss ends the calls that a lost connection had not answered. The session goes on.
	ErrConnectionLoss = errors.New("the connection was lost, and the call may or may not have taken effect")
	ErrClosed         = errors.New("the client is closed")
)

// State is that of a client's session.
type State int

// The states. The last three are final.
const (
	Disconnected State = iota
	Connected
	Expired
	AuthFailed
	Closed
)

// Config says how to reach an ensemble.
type Config struct {
	// Servers is HOST[:PORT],... and then, optionally, the path that the client takes for its root.
	Servers string
	Timeout time.Duration // of the session; the server may choose another
	// User and Password, if set, are proved by SASL's DIGEST-MD5.
	User, Password string
	TLS            func(host string) *tls.Config // nil for none
	// Dial defaults to platform.Dial.
	Dial    func(ctx context.Context, address string) (net.Conn, error)
	OnState func(State)
}

// Client is a session. It is safe for concurrent use.
type Client struct {
	config  Config
	servers []string
	root    string // "" for the tree's own
	queue   chan *Call
	notices notices

	ctx     context.Context // ends, with the cause, when the session does
	end     context.CancelCauseFunc
	stopped chan struct{}

	// Only the goroutine that reads replies touches these.
	next        int // in servers
	password    []byte
	zxid        int64
	heard       time.Time
	watches     watchTable
	credentials []wire.Request

	mu      sync.Mutex
	state   State
	session int64
	timeout time.Duration
}

// Connect tries each server once, and returns a client with a new session.
func Connect(ctx context.Context, config Config) (*Client, error) {
	servers, root, err := ParseServers(config.Servers)
	if err != nil {
		return nil, err
	}
	if config.Dial == nil {
		config.Dial = platform.Dial
	}
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	c := &Client{
		config: config, servers: servers, root: root, queue: make(chan *Call, maxQueued), stopped: make(chan struct{}),
		password: make([]byte, wire.PasswordSize), watches: watchTable{}, timeout: cmp.Or(config.Timeout, DefaultTimeout),
	}
	first, err := c.tryEach(ctx)
	if err != nil {
		return nil, err
	}
	c.ctx, c.end = context.WithCancelCause(context.Background())
	c.setState(Connected)
	go c.run(first)
	return c, nil
}

// ParseServers returns the addresses in Config.Servers, and its root or "".
func ParseServers(text string) (addresses []string, root string, err error) {
	hosts := text
	if slash := strings.IndexByte(text, '/'); slash >= 0 {
		if hosts, root = text[:slash], text[slash:]; root == "/" {
			root = ""
		} else if err := wire.CheckPath(root); err != nil {
			return nil, "", err
		}
	}
	for address := range strings.FieldsFuncSeq(hosts, func(c rune) bool { return c == ',' || c == ' ' }) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host, port = strings.Trim(address, "[]"), strconv.Itoa(wire.DefaultPort)
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" {
			return nil, "", fmt.Errorf("%q is not a server: give HOST or HOST:PORT", address)
		}
		addresses = append(addresses, net.JoinHostPort(host, port))
	}
	if len(addresses) == 0 {
		return nil, "", fmt.Errorf("%q names no server: give HOST or HOST:PORT", text)
	}
	return addresses, root, nil
}

func (c *Client) run(current *conn) {
	defer close(c.stopped)
	for current != nil {
		if current.serve(); c.ctx.Err() == nil {
			c.setState(Disconnected)
		}
		current = c.reconnect()
	}
	switch err := c.Err(); {
	case errors.Is(err, ErrClosed):
		c.setState(Closed)
	case errors.Is(err, wire.SessionExpired):
		c.setState(Expired)
	default:
		c.setState(AuthFailed)
	}
}

// reconnect returns nil once the session has ended.
func (c *Client) reconnect() *conn {
	// By then the ensemble has ended the session, unless it is down as a whole.
	ctx, cancel := context.WithDeadline(c.ctx, c.heard.Add(c.Timeout()*4/3))
	defer cancel()
	for pause := minPause; wait.Sleep(ctx, rand.N(pause)); pause = min(2*pause, maxPause) {
		next, err := c.tryEach(ctx)
		if err == nil {
			c.setState(Connected)
			return next
		} else if final(err) {
			c.end(err)
		}
	}
	c.end(wire.SessionExpired)
	return nil
}

// final reports whether no server would say otherwise.
func final(err error) bool {
	return errors.Is(err, wire.SessionExpired) || errors.Is(err, wire.AuthFailed) || errors.Is(err, wire.AuthRequired)
}

func (c *Client) tryEach(ctx context.Context) (*conn, error) {
	var failures []error
	for range c.servers {
		address := c.servers[c.next]
		c.next = (c.next + 1) % len(c.servers)
		opened, err := c.open(ctx, address)
		if err == nil {
			return opened, nil
		}
		if failures = append(failures, fmt.Errorf("%s: %w", address, err)); final(err) || ctx.Err() != nil {
			break
		}
	}
	return nil, errors.Join(failures...)
}

func (c *Client) setState(state State) {
	c.mu.Lock()
	c.state = state
	c.mu.Unlock()
	if c.config.OnState != nil {
		c.notices.add(func() { c.config.OnState(state) })
	}
}

// State returns the session's state. While that is Disconnected, calls wait.
func (c *Client) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Session returns the session's id.
func (c *Client) Session() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.session
}

// Timeout returns the one that the server chose.
func (c *Client) Timeout() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timeout
}

// Done is closed when the session has ended, and its watches with it.
func (c *Client) Done() <-chan struct{} { return c.stopped }

// Err returns why the session ended, or nil.
func (c *Client) Err() error { return context.Cause(c.ctx) }

// AwaitNotices waits until watchers and OnState have been told all that is known so far. They must not call it.
func (c *Client) AwaitNotices() {
	told := make(chan struct{})
	c.notices.add(func() { close(told) })
	<-told
}

// Close ends the session. If no server hears of that, its ephemeral nodes last until its timeout.
func (c *Client) Close() {
	if c.State() == Connected {
		ctx, cancel := context.WithTimeout(context.Background(), c.Timeout())
		defer cancel()
		_, _ = c.Do(ctx, wire.Request{Op: wire.OpCloseSession}, nil) // see above
	}
	c.end(ErrClosed)
	<-c.stopped
}
