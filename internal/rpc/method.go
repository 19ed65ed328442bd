package rpc

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/hyrax-data/hyrax/internal/auth"
)

// Caller sends an encoded request and returns the encoded response.
// When ctx ends, the call returns at once; a remote handler may still run to its end.
type Caller interface {
	Invoke(ctx context.Context, protocol, method string, request []byte) ([]byte, error)
}

// CallerFunc makes a function a Caller.
type CallerFunc func(ctx context.Context, protocol, method string, request []byte) ([]byte, error)

// Invoke calls f.
func (f CallerFunc) Invoke(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
	return f(ctx, protocol, method, request)
}

// Call describes the call that a handler is serving. It is plain data, so it can be forwarded.
type Call struct {
	Principal auth.Principal
	// ClientID and ID stay the same when a client sends the call again.
	ClientID []byte
	ID       int32
	// Attempt rises each time that the client, or a node on the way, sends the call again.
	Attempt uint64 `cbor:",omitempty"`
	// Local is where the client reached the node. Both addresses are zero on a Unix socket.
	Local, Remote netip.AddrPort
}

type callKey struct{}

// WithCall returns a context in which CallFrom gives call.
func WithCall(ctx context.Context, call Call) context.Context {
	return &callContext{ctx, call}
}

// callContext is context.WithValue in one allocation.
type callContext struct {
	context.Context
	call Call
}

func (c *callContext) Value(key any) any {
	if key == (callKey{}) {
		return &c.call
	}
	return c.Context.Value(key)
}

// CallFrom returns the call being served. Outside a handler it is zero, which proves nothing.
func CallFrom(ctx context.Context) Call {
	if call, ok := ctx.Value(callKey{}).(*Call); ok {
		return *call
	}
	return Call{}
}

// NextAttempt returns the context in which to send ctx's call again.
func NextAttempt(ctx context.Context) context.Context {
	call := CallFrom(ctx)
	call.Attempt++
	return WithCall(ctx, call)
}

// Message is a protobuf message with vtprotobuf's methods.
type Message interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// Method is one call of a protocol, shared by its client and its server.
type Method[Req, Resp any] struct {
	Protocol, Name string

	encode func(any) ([]byte, error)
	decode func([]byte, any) error
}

// Proto describes a method whose request and response are protobuf messages.
func Proto[Req, Resp any, _ interface {
	*Req
	Message
}, _ interface {
	*Resp
	Message
}](protocol, name string) Method[Req, Resp] {
	return Method[Req, Resp]{
		Protocol: protocol, Name: name,
		encode: func(m any) ([]byte, error) { return m.(Message).MarshalVT() },
		decode: func(data []byte, m any) error { return m.(Message).UnmarshalVT(data) },
	}
}

// Native describes one of Hyrax's own methods, whose request and response are plain structs. See Encode.
func Native[Req, Resp any](protocol, name string) Method[Req, Resp] {
	return Method[Req, Resp]{Protocol: protocol, Name: name, encode: Encode, decode: Decode}
}

// Call sends the request and waits for the response.
func (m Method[Req, Resp]) Call(ctx context.Context, c Caller, request *Req) (*Resp, error) {
	encoded, err := m.encode(request)
	if err != nil {
		return nil, fmt.Errorf("encode the request to %s: %w", m.Name, err)
	}
	if encoded, err = c.Invoke(ctx, m.Protocol, m.Name, encoded); err != nil {
		return nil, err
	}
	response := new(Resp)
	if err := m.decode(encoded, response); err != nil {
		return nil, fmt.Errorf("decode the response to %s: %w", m.Name, err)
	}
	return response, nil
}

// Handle serves the method on s. A nil response counts as an empty one.
func (m Method[Req, Resp]) Handle(s *Server, handle func(context.Context, *Req) (*Resp, error)) {
	s.handle(route{m.Protocol, m.Name}, func(ctx context.Context, _ string, encoded []byte) ([]byte, error) {
		request := new(Req)
		if err := m.decode(encoded, request); err != nil {
			return nil, Errorf(classServer, "the request to %s is malformed: %v", m.Name, err)
		}
		return m.encodeResponse(handle(ctx, request))
	})
}

func (m Method[Req, Resp]) encodeResponse(response *Resp, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	if response == nil {
		response = new(Resp)
	}
	return m.encode(response)
}
