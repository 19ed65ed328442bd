package replog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/faults"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// operation appends text to one of two keys, or reads the key if text is empty.
type operation struct {
	key  int
	text string
}

func afterOperation(lists [2]string, op operation) ([2]string, string) {
	lists[op.key] += op.text
	return lists, lists[op.key]
}

// Clients repeat each call on random nodes until it is answered, so a command
// that was lost, doubled or read stale makes the history impossible.
func TestHistoriesAreLinearizableUnderFaults(t *testing.T) {
	t.Parallel()
	faults.EachSeed(t, 2, func(t *testing.T, seed uint64) {
		c := newCluster(t, seed, 3)
		working, stop := context.WithCancel(c.ctx)
		defer stop()
		var history faults.History[operation, string]
		answered := make(chan struct{})
		var clients sync.WaitGroup
		for client := range 4 {
			clients.Go(func() { runClient(working, c, rand.New(rand.NewPCG(seed, uint64(client))), client, &history, answered) })
		}
		work := func() {
			for range 150 {
				select {
				case <-answered:
				case <-c.ctx.Done():
					t.Fatal("the clients are stuck")
				}
			}
		}
		for _, fault := range c.random.Perm(4) {
			work()
			injectFault(c, fault, work)
		}
		work()
		stop()
		clients.Wait()
		must(t, faults.Linearizable(&history, [2]string{}, afterOperation))
	})
}

func injectFault(c *cluster, fault int, work func()) {
	leader := c.leader(1, 2, 3)
	victims := []mesh.ID{leader}
	switch fault {
	case 0:
		c.network.Isolate(leader)
		work()
		c.network.Heal()
		return
	case 1:
		victims = others(leader)[:1]
	case 2:
		victims = []mesh.ID{1, 2, 3}
	}
	if c.crash(victims...); len(victims) == 1 {
		work()
	}
	for _, id := range victims {
		c.start(id)
	}
}

func runClient(working context.Context, c *cluster, random *rand.Rand, client int, history *faults.History[operation, string], answered chan<- struct{}) {
	for id := int32(0); working.Err() == nil; id++ {
		op := operation{key: random.IntN(2)}
		if random.IntN(2) == 0 {
			op.text = fmt.Sprintf("%d.%d,", client, id)
		}
		try := func(node mesh.ID) (string, error) {
			ctx, cancel := context.WithTimeout(c.ctx, 100*time.Millisecond)
			defer cancel()
			if op.text == "" {
				return c.read(ctx, node, fmt.Sprint(op.key))
			}
			value, err := c.group(node).Propose(ctx, Proposal{Command: fmt.Appendf(nil, "%d=%s", op.key, op.text), Call: Call{[]byte{byte(client)}, id}})
			return string(value), err
		}
		answer := history.Begin(op)
		for node := mesh.ID(1 + (client+int(id)/50)%3); c.ctx.Err() == nil; node = node%3 + 1 {
			if value, err := try(node); err == nil {
				answer(value)
				break
			}
		}
		select {
		case answered <- struct{}{}:
		case <-working.Done():
		}
	}
}
