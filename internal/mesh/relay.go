package mesh

import (
	"context"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

// relayed is a client's call on its way from the node that took it to the one that can answer.
type relayed struct {
	Call             rpc.Call
	Protocol, Method string
	Request          []byte
}

// entryKey holds, in a context, the node that took a call, if that is another.
type entryKey struct{}

// A Relay takes clients' calls to a service's handlers on any node, with all that the first node knew of the caller.
type Relay struct {
	node     *Node
	handlers *rpc.Server
	method   rpc.Method[relayed, []byte]
}

// NewRelay opens handlers to the same service's relays on other nodes.
func NewRelay(node *Node, service string, handlers *rpc.Server) *Relay {
	r := &Relay{node, handlers, rpc.Native[relayed, []byte](service, "forward")}
	r.method.Handle(node.Server(), func(ctx context.Context, call *relayed) (*[]byte, error) {
		ctx = context.WithValue(ctx, entryKey{}, CallerOf(ctx))
		response, err := handlers.Invoke(rpc.WithCall(ctx, call.Call), call.Protocol, call.Method, call.Request)
		return &response, err
	})
	return r
}

// Invoke runs the call in ctx on a node, which may be this one.
func (r *Relay) Invoke(ctx context.Context, on ID, protocol, method string, request []byte) ([]byte, error) {
	if on == r.node.Self() {
		return r.handlers.Invoke(ctx, protocol, method, request)
	}
	response, err := r.method.Call(ctx, r.node.To(on), &relayed{rpc.CallFrom(ctx), protocol, method, request})
	if err != nil {
		return nil, err
	}
	return *response, nil
}

// EntryOf returns the node that took the call in ctx from its client.
func (n *Node) EntryOf(ctx context.Context) ID {
	if entry, relayed := ctx.Value(entryKey{}).(ID); relayed {
		return entry
	}
	return n.Self()
}
