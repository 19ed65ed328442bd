package rpc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc/rpcpb"
)

// A call may take any time, but a server that answers neither it nor a probe is given up.
const (
	probeInterval = 5 * time.Second
	// A client with somewhere else to go starts less patient, and doubles this each time that it gives up.
	failoverProbeInterval = 400 * time.Millisecond
	maxSilentProbes       = 3
	probeProtocol         = "hyrax.Probe" // any server answers, if only that it does not know it
)

type reply struct {
	response []byte
	err      error
}

type clientConn struct {
	client  *Client
	address string
	conn    net.Conn
	reader  *bufio.Reader
	writer  *frameWriter
	heard   atomic.Bool // a frame came since the last look

	ctx    context.Context // ends, with the cause, when the connection does
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	waiting map[int32]chan reply
}

func (c *Client) connect(ctx context.Context, address string) (*clientConn, error) {
	socket, err := c.config.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := &clientConn{
		client: c, address: address, conn: socket, waiting: map[int32]chan reply{},
		reader: bufio.NewReaderSize(platform.Direct(socket), readBufferSize), writer: newFrameWriter(platform.Direct(socket)),
	}
	conn.ctx, conn.cancel = context.WithCancelCause(c.ctx)
	context.AfterFunc(conn.ctx, func() { _ = socket.Close() })
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.fail(context.Cause(ctx)) })()
	if err := conn.handshake(); err != nil {
		conn.fail(err)
		return nil, err
	}
	go conn.readReplies()
	go conn.watch()
	return conn, nil
}

func (c *clientConn) handshake() error {
	config := c.client.config
	opening := append([]byte(magic), version, 0, authPlain)
	context := &rpcpb.IpcConnectionContextProto{Protocol: &config.Protocol, UserInfo: &rpcpb.UserInformationProto{}}
	if config.Token == nil {
		context.UserInfo.EffectiveUser = &config.User
	} else {
		opening[len(opening)-1] = authSASL
	}
	c.writer.queued = opening
	if config.Token != nil {
		if err := c.proveToken(); err != nil {
			return err
		}
	}
	// The context needs no answer, so it leaves with the first call.
	c.writer.queued = appendFrame(c.writer.queued, mustEncode(c.client.header(callIDContext)), mustEncode(context))
	return nil
}

func (c *clientConn) proveToken() error {
	offer, err := c.exchangeSASL(&rpcpb.RpcSaslProto{State: rpcpb.RpcSaslProto_NEGOTIATE.Enum()})
	if err != nil {
		return err
	}
	i := slices.IndexFunc(offer.Auths, func(a *rpcpb.RpcSaslProto_SaslAuth) bool { return a.GetMethod() == methodToken })
	if i < 0 {
		return Errorf(ClassAccessControl, "the server at %s does not take tokens: connect without one", c.address)
	}
	method := offer.Auths[i]
	response, serverProof, err := answerDigest(method.Challenge, *c.client.config.Token)
	if err != nil {
		return err
	}
	method.Challenge = nil
	outcome, err := c.exchangeSASL(&rpcpb.RpcSaslProto{State: rpcpb.RpcSaslProto_INITIATE.Enum(), Token: response, Auths: offer.Auths[i : i+1]})
	if err == nil && string(outcome.Token) != serverProof {
		return Errorf(ClassAccessControl, "the server at %s is not the cluster that issued the token", c.address)
	}
	return err
}

func (c *clientConn) exchangeSASL(message *rpcpb.RpcSaslProto) (*rpcpb.RpcSaslProto, error) {
	if err := c.writer.send(mustEncode(c.client.header(callIDSASL)), mustEncode(message)); err != nil {
		return nil, err
	}
	_, answer, err := c.readReply()
	if err = errors.Join(err, answer.err); err != nil {
		return nil, err
	}
	decoded := new(rpcpb.RpcSaslProto)
	return decoded, decoded.UnmarshalVT(answer.response)
}

// readReply returns an error if the connection is at its end.
func (c *clientConn) readReply() (callID int32, answer reply, err error) {
	frame, err := readFrame(c.reader, MaxMessage)
	if err != nil {
		return 0, reply{}, err
	}
	var header rpcpb.RpcResponseHeaderProto
	rest, err := decodePart(frame, &header)
	if err != nil {
		return 0, reply{}, err
	}
	if header.GetStatus() == rpcpb.RpcResponseHeaderProto_SUCCESS {
		answer.response, _, err = nextPart(rest)
	} else {
		answer.err = &RemoteError{Class: header.GetExceptionClassName(), Message: header.GetErrorMsg()}
	}
	if header.GetStatus() == rpcpb.RpcResponseHeaderProto_FATAL {
		return 0, reply{}, answer.err
	}
	return int32(header.GetCallId()), answer, err
}

func (c *clientConn) readReplies() {
	for {
		callID, answer, err := c.readReply()
		if err != nil {
			c.fail(err)
			return
		}
		c.heard.Store(true)
		if waiter := c.forget(callID); waiter != nil {
			waiter <- answer
		}
	}
}

func (c *clientConn) forget(callID int32) chan reply {
	c.mu.Lock()
	defer c.mu.Unlock()
	waiter := c.waiting[callID]
	delete(c.waiting, callID)
	return waiter
}

func (c *clientConn) call(ctx context.Context, header *rpcpb.RpcRequestHeaderProto, protocol, method string, request []byte) ([]byte, error) {
	waiter := make(chan reply, 1)
	c.mu.Lock()
	c.waiting[header.GetCallId()] = waiter
	c.mu.Unlock()
	target := &rpcpb.RequestHeaderProto{MethodName: &method, DeclaringClassProtocolName: &protocol, ClientProtocolVersion: new(uint64(1))}
	_ = c.writer.send(mustEncode(header), mustEncode(target), request) // the reader reports a failed connection
	select {
	case answer := <-waiter:
		return answer.response, answer.err
	case <-ctx.Done():
		c.forget(header.GetCallId())
		return nil, context.Cause(ctx)
	case <-c.ctx.Done():
		if c.forget(header.GetCallId()) == nil { // answered just before the end
			answer := <-waiter
			return answer.response, answer.err
		}
		if c.client.ctx.Err() != nil {
			return nil, net.ErrClosed
		}
		return nil, context.Cause(c.ctx)
	}
}

// watch probes a server that is silent while calls wait, and gives up on one that stays so.
func (c *clientConn) watch() {
	interval := probeInterval
	if config := c.client.config; config.Retry && len(config.Addresses) > 1 {
		interval = min(interval, failoverProbeInterval<<min(c.client.silences.Load(), 4))
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for silent := 0; ; {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		c.mu.Lock()
		idle := len(c.waiting) == 0
		c.mu.Unlock()
		if silent++; c.heard.Swap(false) || idle {
			silent = 0
		} else if silent > maxSilentProbes {
			c.client.silences.Add(1)
			c.fail(fmt.Errorf("no answer for %v", maxSilentProbes*interval))
		} else {
			go func() { _, _ = c.call(c.ctx, c.client.header(c.client.nextCallID()), probeProtocol, "probe", nil) }()
		}
	}
}

func (c *clientConn) alive() bool { return c.ctx.Err() == nil }

func (c *clientConn) fail(cause error) {
	if ClassOf(cause) == "" {
		cause = fmt.Errorf("lost the connection to %s: %s", c.address, cause.Error())
	}
	c.cancel(cause)
}
