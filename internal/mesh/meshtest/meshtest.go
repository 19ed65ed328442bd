// Package meshtest is an in-memory mesh whose links a test can cut.
package meshtest

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

// Network joins nodes with in-memory pipes.
type Network struct {
	mu       sync.Mutex
	nodes    map[mesh.ID]*mesh.Node
	members  map[mesh.ID]mesh.Member
	isolated map[mesh.ID]bool
	pipes    map[mesh.ID][]net.Conn
}

// New returns an empty network, which closes when the test ends.
func New(t testing.TB) *Network {
	n := &Network{
		nodes: map[mesh.ID]*mesh.Node{}, members: map[mesh.ID]mesh.Member{},
		isolated: map[mesh.ID]bool{}, pipes: map[mesh.ID][]net.Conn{},
	}
	t.Cleanup(func() {
		for id := range n.members {
			n.Remove(id)
		}
	})
	return n
}

// Add starts a node that every other knows. An id that is in use is replaced, as by a restart.
func (n *Network) Add(id mesh.ID) *mesh.Node {
	return n.AddMember(mesh.Member{ID: id, Host: "127.0.0.1"})
}

// AddMember is Add for a node that also has real ports.
func (n *Network) AddMember(member mesh.Member) *mesh.Node {
	n.Remove(member.ID)
	node := mesh.New(member, link{n, member.ID}, nil)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nodes[member.ID], n.members[member.ID] = node, member
	for _, other := range n.members {
		node.Learn(other)
	}
	for _, other := range n.nodes {
		other.Learn(member)
	}
	node.Start()
	return node
}

// Remove stops a node. It stays in the others' member lists.
func (n *Network) Remove(id mesh.ID) {
	n.mu.Lock()
	node := n.nodes[id]
	delete(n.nodes, id)
	n.cut(id)
	n.mu.Unlock()
	if node != nil {
		node.Close()
	}
}

// Isolate breaks a node's streams and refuses new ones until Heal.
func (n *Network) Isolate(id mesh.ID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.isolated[id] = true
	n.cut(id)
}

// Heal ends every isolation.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.isolated)
}

func (n *Network) cut(id mesh.ID) {
	for _, pipe := range n.pipes[id] {
		_ = pipe.Close()
	}
	delete(n.pipes, id)
}

type link struct {
	network *Network
	from    mesh.ID
}

func (l link) Dial(_ context.Context, to mesh.Member, service string) (net.Conn, error) {
	n := l.network
	n.mu.Lock()
	defer n.mu.Unlock()
	target := n.nodes[to.ID]
	if target == nil || n.nodes[l.from] == nil || n.isolated[to.ID] || n.isolated[l.from] {
		return nil, fmt.Errorf("no route from node %s to node %s", l.from, to.ID)
	}
	near, far := net.Pipe()
	n.pipes[l.from], n.pipes[to.ID] = append(n.pipes[l.from], near), append(n.pipes[to.ID], far)
	go target.Deliver(n.members[l.from], service, far)
	return near, nil
}
