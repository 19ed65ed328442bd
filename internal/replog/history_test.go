package replog

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/hyrax-data/hyrax/internal/mesh"
)

var seeds = flag.Uint64("seeds", 2, "how many seeded fault runs to make")

// operation appends text to a key, or reads the key if text is empty.
type operation struct{ key, text string }

var listModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(operation).key
			byKey[key] = append(byKey[key], op)
		}
		for _, part := range byKey {
			parts = append(parts, part)
		}
		return parts
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		next := state.(string) + input.(operation).text
		return next == output, next
	},
}

// Clients repeat each call on random nodes until it is answered, so a command
// that was lost, doubled or read stale makes the history impossible.
func TestHistoriesAreLinearizableUnderFaults(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, seed, 3)
			working, stop := context.WithCancel(c.ctx)
			defer stop()
			answers := make(chan porcupine.Operation)
			var clients sync.WaitGroup
			for client := range 4 {
				clients.Go(func() { runClient(working, c, rand.New(rand.NewPCG(seed, uint64(client))), client, answers) })
			}
			var history []porcupine.Operation
			work := func() {
				for range 150 {
					select {
					case op := <-answers:
						history = append(history, op)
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
			go func() { clients.Wait(); close(answers) }()
			for op := range answers {
				history = append(history, op)
			}
			if !porcupine.CheckOperations(listModel, history) {
				t.Fatalf("the history of %d operations is not linearizable", len(history))
			}
		})
	}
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

var testStart = time.Now()

func runClient(working context.Context, c *cluster, random *rand.Rand, client int, answers chan<- porcupine.Operation) {
	for id := int32(0); working.Err() == nil; id++ {
		op := operation{key: fmt.Sprint("k", random.IntN(2))}
		if random.IntN(2) == 0 {
			op.text = fmt.Sprintf("%d.%d,", client, id)
		}
		record := porcupine.Operation{ClientId: client, Input: op, Call: int64(time.Since(testStart))}
		node := mesh.ID(1 + (client+int(id)/50)%3)
		for ; record.Output == nil && c.ctx.Err() == nil; node = node%3 + 1 {
			ctx, cancel := context.WithTimeout(c.ctx, 100*time.Millisecond)
			if op.text == "" {
				if value, err := c.read(ctx, node, op.key); err == nil {
					record.Output = value
				}
			} else {
				p := Proposal{Command: []byte(op.key + "=" + op.text), Call: Call{[]byte{byte(client)}, id}}
				if value, err := c.group(node).Propose(ctx, p); err == nil {
					record.Output = string(value)
				}
			}
			cancel()
		}
		record.Return = int64(time.Since(testStart))
		select {
		case answers <- record:
		case <-c.ctx.Done():
		}
	}
}
