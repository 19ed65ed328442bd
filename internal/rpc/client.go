package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// retryPeriod stays far below the ten minutes for which servers remember answered calls.
	retryPeriod   = 15 * time.Second
	maxRetryPause = 500 * time.Millisecond
)

// ClientConfig says where a client connects, and as whom.
type ClientConfig struct {
	Addresses []string // in the form that platform.Dial takes, tried in order
	Protocol  string   // announced when connecting; Hyrax serves any protocol on any connection
	User      string
	Token     *auth.Token // if set, it says who the caller is instead of User

	// Retry sends a call again, with the same ids, if its connection fails or its server is a standby.
	Retry bool
	// Remedy ends the message of an UnreachableError.
	Remedy string
	// Dial replaces platform.Dial.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Client shares one connection among concurrent calls, and connects again when it must.
type Client struct {
	config   ClientConfig
	id       []byte
	calls    atomic.Uint32
	silences atomic.Uint32   // connections given up for want of an answer
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc

	current atomic.Pointer[clientConn]
	dialing chan struct{} // a lock that a context can give up on; guards next
	next    int           // index of the address to try first
}

// UnreachableError means that no address took the connection. Like a lost connection's error it wraps
// nothing, so that a missing socket never passes for a missing file, nor a closed one for the end of a file.
type UnreachableError struct {
	Addresses []string
	Cause     error
	Remedy    string
}

func (e *UnreachableError) Error() string {
	message := fmt.Sprintf("cannot reach %s: %v", strings.Join(e.Addresses, ", "), e.Cause)
	if e.Remedy != "" {
		message += ". " + e.Remedy
	}
	return message
}

// NewClient returns a client that connects on its first call.
func NewClient(config ClientConfig) *Client {
	if config.Dial == nil {
		config.Dial = platform.Dial
	}
	c := &Client{config: config, id: make([]byte, 16), dialing: make(chan struct{}, 1)}
	_, _ = rand.Read(c.id) // never fails
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Invoke implements Caller.
func (c *Client) Invoke(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
	if len(request) > MaxMessage-maxReplyHeader {
		return nil, fmt.Errorf("the request to %s has %d bytes, over the limit of %d", method, len(request), MaxMessage)
	}
	header := c.header(c.nextCallID())
	var giveUp time.Time
	for attempt := int32(0); ; attempt++ {
		header.RetryCount = new(attempt)
		conn, err := c.connection(ctx)
		if err == nil {
			var response []byte
			if response, err = conn.call(ctx, header, protocol, method, request); err == nil {
				return response, nil
			}
		}
		if attempt == 0 {
			giveUp = time.Now().Add(retryPeriod)
		}
		if !c.worthRetrying(ctx, err) || time.Now().After(giveUp) {
			return nil, err
		}
		if conn != nil && ClassOf(err) == ClassStandby && len(c.config.Addresses) > 1 {
			conn.fail(errors.New("the server is a standby"))
		}
		if !wait.Sleep(ctx, min(time.Duration(attempt)*25*time.Millisecond, maxRetryPause)) {
			return nil, context.Cause(ctx)
		}
	}
}

// worthRetrying is false for a cluster that never answered: one that is down is an error at once.
func (c *Client) worthRetrying(ctx context.Context, err error) bool {
	if !c.config.Retry || ctx.Err() != nil || c.ctx.Err() != nil || c.current.Load() == nil {
		return false
	}
	class := ClassOf(err)
	return class == "" || class == ClassStandby || class == ClassRetriable
}

func (c *Client) nextCallID() int32 { return int32(c.calls.Add(1) & math.MaxInt32) }

func (c *Client) header(callID int32) *rpcpb.RpcRequestHeaderProto {
	return &rpcpb.RpcRequestHeaderProto{
		RpcKind:  rpcpb.RpcKindProto_RPC_PROTOCOL_BUFFER.Enum(),
		RpcOp:    rpcpb.RpcRequestHeaderProto_RPC_FINAL_PACKET.Enum(),
		CallId:   &callID,
		ClientId: c.id,
	}
}

// connection returns the live connection, or makes one, starting after the address that failed last.
func (c *Client) connection(ctx context.Context) (*clientConn, error) {
	if conn := c.current.Load(); conn != nil && conn.alive() {
		return conn, nil
	}
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if conn := c.current.Load(); conn != nil && conn.alive() {
		return conn, nil
	}
	cause := errors.New("no address is known")
	for range c.config.Addresses {
		if c.ctx.Err() != nil {
			return nil, net.ErrClosed
		}
		address := c.config.Addresses[c.next]
		c.next = (c.next + 1) % len(c.config.Addresses)
		conn, err := c.connect(ctx, address)
		if err == nil {
			c.current.Store(conn)
			return conn, nil
		}
		if ClassOf(err) != "" {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		cause = err
	}
	return nil, &UnreachableError{Addresses: c.config.Addresses, Cause: cause, Remedy: c.config.Remedy}
}

// Close fails the calls under way and all later ones.
func (c *Client) Close() error {
	c.cancel()
	return nil
}
