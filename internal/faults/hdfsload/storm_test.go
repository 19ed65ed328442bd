package hdfsload

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hyrax-data/hyrax/internal/faults"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
	"github.com/hyrax-data/hyrax/internal/node"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, seed uint64, nodes int) (*storm.Cluster, *Load) {
	c := storm.Start(t, seed, nodes)
	load, err := Start(t.Context(), Config{Addresses: strings.Split(c.Address(), ","), Seed: seed, PowerCuts: c.PowerCuts})
	must(t, err)
	t.Cleanup(load.Close)
	return c, load
}

func TestStorms(t *testing.T) {
	t.Parallel()
	var calls, bytes, cuts atomic.Int64
	t.Cleanup(func() {
		t.Logf("checked %d calls and %d MB, through %d power cuts", calls.Load(), bytes.Load()>>20, cuts.Load())
	})
	faults.EachSeed(t, 3, func(t *testing.T, seed uint64) {
		nodes := []int{3, 3, 1, 4, 3, 3, 3, 3}[seed%8]
		c, load := start(t, seed, nodes)
		must(t, c.Rage(5, func() error { return load.Work(t.Context(), 12) }))
		must(t, c.Settle())
		must(t, load.Work(t.Context(), 5))
		must(t, load.Stop())
		must(t, c.Settle())
		must(t, load.AwaitReplicas(t.Context(), nodes))
		if nodes > 3 {
			lost := int(seed / 8 % 4)
			c.Lose(lost)
			must(t, load.AwaitReplicas(t.Context(), nodes-1))
			must(t, storm.Eventually(t.Context(), func(ctx context.Context) error {
				return c.Node(c.Present()[0]).Remove(ctx, node.Removal{Node: c.ID(lost)})
			}))
		}
		// All that the checks find must be on the disks.
		c.CutPower(c.Present()...)
		must(t, c.Settle())
		must(t, load.CheckFiles())
		must(t, c.Agree())
		calls.Add(load.Calls())
		bytes.Add(load.Bytes.Load())
		cuts.Add(c.PowerCuts() / 2)
	})
}

func TestClosedFilesSurviveOnlyIfSyncsAreReal(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		for _, lying := range []bool{false, true} {
			t.Run(fmt.Sprintf("nodes=%d,lying=%v", nodes, lying), func(t *testing.T) {
				t.Parallel()
				c, load := start(t, 1, nodes)
				for _, machine := range c.Machines {
					if lying {
						machine.Disk.Lie()
					}
				}
				must(t, load.Work(t.Context(), 20))
				must(t, load.Stop())
				c.CutPower(c.Present()...)
				must(t, c.Heal())
				if err := load.CheckFiles(); (err != nil) != lying || lying && !strings.Contains(err.Error(), "were acknowledged") {
					t.Errorf("the check gave %v", err)
				}
			})
		}
	}
}
