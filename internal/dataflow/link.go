package dataflow

import (
	"context"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/agent"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// redialPause keeps a job from spinning on a dead node that the scheduler has yet to notice.
	redialPause = 500 * time.Millisecond
	endLimit    = 10 * time.Second
)

// A link is a job's session with the agent of one node.
type link struct {
	node    string
	shuffle string
	orders  mesh.Outbox[agent.Order]
	hangUp  context.CancelFunc
	done    chan struct{}
}

// linkTo runs inside job.update.
func (j *job) linkTo(node string) *link {
	if l := j.links[node]; l != nil {
		return l
	}
	id, _ := mesh.ParseID(node) // it came from the scheduler
	member, _ := j.service.config.Mesh.Member(id)
	ctx, hangUp := context.WithCancel(context.Background())
	l := &link{node: node, shuffle: member.Address(mesh.Shuffle).String(), hangUp: hangUp, done: make(chan struct{})}
	l.orders.Push(agent.Order{Begin: &j.begin})
	j.links[node] = l
	go func() {
		defer close(l.done)
		defer hangUp()
		err := j.converse(ctx, id, l)
		j.update(func() { j.loseNode(l, err) })
	}()
	return l
}

func (j *job) converse(ctx context.Context, node mesh.ID, l *link) error {
	nodes := j.service.config.Mesh
	conn, err := nodes.Dial(ctx, node, agent.Service)
	if err != nil {
		wait.Sleep(ctx, redialPause)
		return err
	}
	defer conn.Close()
	return mesh.Converse(ctx, conn, &l.orders, func(reports []agent.Report) bool {
		j.update(func() {
			for i := range reports {
				j.onReport(&reports[i])
			}
		})
		return true
	})
}

// endAll tells the agents to clean up, and waits for a while until they have.
func endAll(ctx context.Context, links map[string]*link) {
	for _, l := range links {
		l.orders.Push(agent.Order{End: true})
	}
	ctx, cancel := jobclient.Linger(ctx, endLimit)
	defer cancel()
	for _, l := range links {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
		l.hangUp()
		<-l.done
	}
}
