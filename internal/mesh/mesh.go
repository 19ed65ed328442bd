// Package mesh connects the nodes of a cluster. A service names a node by its ID and gets
// either a stream to the same service there, or calls. Both ends have proved to be nodes.
package mesh

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const callService = "calls"

// StandingService tells a node whether it is still a member. So it alone takes streams from removed nodes and from other epochs.
const StandingService = "standing"

// Transport opens streams to other nodes, where they reach Node.Deliver.
type Transport interface {
	Dial(ctx context.Context, to Member, service string) (net.Conn, error)
}

// Node is one node's end of the mesh. It is safe for concurrent use.
type Node struct {
	self      Member
	transport Transport
	server    *rpc.Server

	mu        sync.RWMutex
	members   map[ID]Member
	heard     map[ID]Member // where nodes last said they were, which the member list may not know yet
	removed   map[ID]bool
	listeners map[string]*listener
	clients   map[ID]*rpc.Client
	closed    bool
}

// New returns the mesh of a node that knows only itself. Start makes it serve calls.
func New(self Member, transport Transport, log *slog.Logger) *Node {
	return &Node{
		self: self, transport: transport, server: rpc.NewServer(log),
		members: map[ID]Member{self.ID: self}, heard: map[ID]Member{}, removed: map[ID]bool{},
		listeners: map[string]*listener{}, clients: map[ID]*rpc.Client{},
	}
}

// Start lets other nodes' calls through. Until then they wait, so none meets a half-built node.
func (n *Node) Start() { go n.server.Serve(n.Listen(callService), peers{}) }

// Self returns this node's id.
func (n *Node) Self() ID { return n.self.ID }

// Server is where services handle calls from nodes.
func (n *Node) Server() *rpc.Server { return n.server }

// Member returns a node of the cluster.
func (n *Node) Member(id ID) (Member, bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	member, known := n.members[id]
	return member, known
}

// Members returns every node, live or not, in order of id.
func (n *Node) Members() []Member {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return slices.SortedFunc(maps.Values(n.members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
}

// Learn adds nodes to the member list, or moves them.
func (n *Node) Learn(members ...Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, member := range members {
		if member.ID == n.self.ID || n.removed[member.ID] {
			continue
		}
		if old, known := n.members[member.ID]; known && old.Address(Peer) != member.Address(Peer) {
			delete(n.heard, member.ID)
		}
		n.members[member.ID] = member
	}
}

// Forget drops nodes that were removed from the cluster, for good. They may open no stream but to StandingService.
func (n *Node) Forget(ids ...ID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, id := range ids {
		if id == n.self.ID {
			continue
		}
		if client := n.clients[id]; client != nil {
			_ = client.Close()
		}
		n.removed[id] = true
		delete(n.members, id)
		delete(n.heard, id)
		delete(n.clients, id)
	}
}

// Removed reports whether a node was given to Forget.
func (n *Node) Removed(id ID) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.removed[id]
}

// Dial opens a stream to a service on a node. A stream to this node itself is an unbuffered pipe.
func (n *Node) Dial(ctx context.Context, to ID, service string) (net.Conn, error) {
	if to == n.self.ID {
		near, far := net.Pipe()
		go n.Deliver(n.self, service, selfPipe{far})
		return selfPipe{near}, nil
	}
	n.mu.RLock()
	member, known := n.heard[to]
	if !known {
		member, known = n.members[to]
	}
	n.mu.RUnlock()
	if !known {
		return nil, fmt.Errorf("node %s is not a known member of the cluster", to)
	}
	return n.transport.Dial(ctx, member, service)
}

// Listen returns the streams that other nodes open to a service. After its Close, Listen starts anew.
func (n *Node) Listen(service string) net.Listener { return n.listener(service) }

func (n *Node) listener(service string) *listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[service]
	if l == nil || l.ctx.Err() != nil {
		l = newListener(service)
		n.listeners[service] = l
	}
	if n.closed {
		l.cancel()
	}
	return l
}

// Deliver is how a Transport hands over a stream from a node that has proved its id.
func (n *Node) Deliver(from Member, service string, conn net.Conn) {
	if service != StandingService {
		if n.Removed(from.ID) {
			_ = conn.Close()
			return
		}
		n.mu.Lock()
		n.heard[from.ID] = from
		n.mu.Unlock()
	}
	n.listener(service).offer(&peerConn{Conn: conn, peer: from.ID})
}

// To returns the caller for a node's Server. It never sends a call twice.
func (n *Node) To(id ID) rpc.Caller {
	if id == n.self.ID {
		return rpc.CallerFunc(n.invokeSelf)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	client := n.clients[id]
	if client == nil {
		client = rpc.NewClient(rpc.ClientConfig{
			Addresses: []string{"node " + id.String()},
			Dial:      func(ctx context.Context, _ string) (net.Conn, error) { return n.Dial(ctx, id, callService) },
		})
		n.clients[id] = client
	}
	if n.closed {
		_ = client.Close()
	}
	return client
}

func (n *Node) invokeSelf(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
	response, err := n.server.Invoke(rpc.WithCall(ctx, rpc.Call{Principal: principalOf(n.self.ID)}), protocol, method, request)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx) // as a remote call reports it
	}
	return response, err
}

// Close ends calls in both directions and closes the listeners. Services close their own streams.
func (n *Node) Close() {
	n.mu.Lock()
	n.closed = true
	for _, client := range n.clients {
		_ = client.Close()
	}
	for _, l := range n.listeners {
		l.cancel()
	}
	n.mu.Unlock()
	n.server.Close()
}

// CallerOf returns the node whose call a handler on Server is serving.
func CallerOf(ctx context.Context) ID {
	id, _ := ParseID(rpc.CallFrom(ctx).Principal.User)
	return id
}

func principalOf(id ID) auth.Principal { return auth.Principal{User: id.String(), Proof: auth.Node} }

// peers authenticates calls by what the transport has proved.
type peers struct{}

func (peers) Accept(conn net.Conn) auth.Claim {
	return func(string) (auth.Principal, error) { return principalOf(PeerOf(conn)), nil }
}

func (peers) Token([]byte) (auth.Principal, []byte, error) {
	return auth.Principal{}, nil, auth.Denied("nodes do not use tokens")
}
