package masters

import (
	"context"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const linkService = "yarn.containers/1"

// An order goes from an attempt's home to a node's agent. One field is set.
type order struct {
	Begin *yarnpb.AttemptID `cbor:",omitempty"`
	Stop  *report           `cbor:",omitempty"` // how the container is to end
	// End asks the agent to stop all of the attempt's containers, and to hang up once they have ended.
	End bool `cbor:",omitempty"`
}

// A report says that a container has been accepted by its node, or has ended.
type report struct {
	ID          yarnpb.ContainerID
	Ended       bool   `cbor:",omitempty"`
	ExitStatus  int    `cbor:",omitempty"`
	Diagnostics string `cbor:",omitempty"`
}

type link struct {
	node   mesh.ID
	orders mesh.Outbox[order]
	hangUp context.CancelFunc
	done   chan struct{}
}

// linkTo is called with mu held.
func (m *master) linkTo(node mesh.ID) {
	if m.links[node] != nil {
		return
	}
	ctx, hangUp := context.WithCancel(m.ctx)
	l := &link{node: node, hangUp: hangUp, done: make(chan struct{})}
	l.orders.Push(order{Begin: &m.app.ID})
	m.links[node] = l
	go func() {
		defer close(l.done)
		err := m.converse(ctx, l)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.loseNode(l, err)
	}()
}

func (m *master) converse(ctx context.Context, l *link) error {
	stream, err := m.Mesh.Dial(ctx, l.node, linkService)
	if err != nil {
		return err
	}
	defer stream.Close()
	return mesh.Converse(ctx, stream, &l.orders, func(reports []report) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		for i := range reports {
			m.onReport(l, &reports[i])
		}
		return true
	})
}

func endLinks(ctx context.Context, links map[mesh.ID]*link) {
	for _, l := range links {
		l.orders.Push(order{End: true})
	}
	for _, l := range links {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
		l.hangUp()
	}
}
