package placement

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// inRacks returns live nodes 1, 2... with one letter for the rack of each.
func inRacks(racks string) *Census {
	c := &Census{Shuffle: rand.New(rand.NewPCG(1, 1)).Shuffle}
	for i, rack := range racks {
		c.Nodes = append(c.Nodes, Node{ID: ID(i + 1), Rack: string(rack), Presence: Alive, Capacity: 1 << 40, Free: 1 << 40})
	}
	return c
}

func TestPipelineLeavesTheWritersRackOnce(t *testing.T) {
	c := inRacks("aaabbbccc")
	for range 50 {
		nodes, _ := c.Choose(Request{Count: 4, Writer: Client{2, "a"}})
		rack := func(i int) string { return c.Node(nodes[i]).Rack }
		if nodes[0] != 2 || rack(1) == "a" || rack(2) != rack(1) || c.racks(nodes) != 3 {
			t.Fatalf("got %v", nodes)
		}
	}
}

func TestChoicePassesOverNodesThatCannotTakeABlock(t *testing.T) {
	c := inRacks("aaaaaaaa")
	c.Nodes[0].Presence, c.Nodes[1].Retiring, c.Nodes[2].Free, c.Nodes[3].Free = Silent, true, 100, 50<<20
	nodes, full := c.Choose(Request{Count: 8, Size: 128 << 20, Writer: Client{4, "a"}, Excluded: []ID{5}, Shunned: []ID{6}, Favored: []ID{8}})
	if !slices.Equal(nodes, []ID{8, 7, 6, 4}) || full != 1 {
		t.Fatalf("got %v, and %d full", nodes, full)
	}
}

func TestTheSameSeedGivesTheSameChoices(t *testing.T) {
	choices := func(c *Census) []ID {
		nodes, _ := c.Choose(Request{Count: len(c.Nodes)})
		return append(nodes, c.ReadOrder(&namespace.Block{Nodes: nodes}, Client{})...)
	}
	c, twin := inRacks("aaaaaaaa"), inRacks("aaaaaaaa")
	if first, again, next := choices(c), choices(twin), choices(c); !slices.Equal(first, again) || slices.Equal(first, next) {
		t.Errorf("got %v, then %v from the same seed, and %v from what follows it", first, again, next)
	}
}

func TestReadOrder(t *testing.T) {
	c := inRacks("abbbbb")
	c.Nodes[3].Presence, c.Nodes[4].Presence = Silent, Gone
	block := &namespace.Block{Nodes: []ID{1, 2, 3, 4, 5, 6}, Suspects: []ID{6}}
	if got := c.ReadOrder(block, Client{3, "b"}); !slices.Equal(got, []ID{3, 2, 1, 4}) {
		t.Errorf("a reader tries %v", got)
	}
	if block.Nodes = []ID{6, 5}; !slices.Equal(c.ReadOrder(block, Client{}), []ID{5, 6}) {
		t.Error("with nothing better, a reader must get the doubtful replicas")
	}
}

// Whatever state a block is in, the remedies end, never cost it a needed replica, and leave it as healthy as the cluster allows.
func TestRemediesConverge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := inRacks(rapid.StringMatching("[abc]{1,7}").Draw(t, "racks"))
		block := &namespace.Block{Length: 1, Replication: uint16(rapid.IntRange(1, 4).Draw(t, "replication"))}
		for i := range c.Nodes {
			n := &c.Nodes[i]
			n.Presence, n.Retiring = rapid.SampledFrom([]Presence{Alive, Alive, Gone}).Draw(t, "presence"), rapid.IntRange(0, 4).Draw(t, "retiring") == 4
			switch rapid.IntRange(0, 3).Draw(t, "replica") {
			case 3:
				block.Suspects = append(block.Suspects, n.ID)
				fallthrough
			case 1, 2:
				block.Nodes = append(block.Nodes, n.ID)
			}
		}
		h, want := c.Assess(block), int(block.Replication)
		readable := len(h.Sources()) > 0 || len(h.Damaged) > 1
		for steps := 0; c.Prescribe(block, &h, nil).Needed(); steps++ {
			remedy := c.Prescribe(block, &h, nil)
			changed := append(remedy.CopyTo, remedy.Evict)[0]
			block.Suspects = slices.DeleteFunc(block.Suspects, func(id ID) bool { return id == changed })
			if block.Nodes = slices.DeleteFunc(block.Nodes, func(id ID) bool { return id == changed }); remedy.Evict == 0 {
				block.Nodes = append(block.Nodes, changed)
			}
			if h = c.Assess(block); steps > 12 || remedy.Evict != 0 && len(h.Live) < want {
				t.Fatalf("step %d, %+v, left %+v", steps, remedy, h)
			}
		}
		usable := c.Select((*Node).takesBlocks)
		if readable && (len(h.Live) != min(want, len(usable)) || c.racks(h.Live) < min(2, want, c.racks(usable))) {
			t.Fatalf("it ended as %+v", h)
		}
	})
}

func TestBalancingEndsWithinTheThreshold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := inRacks(rapid.StringMatching("a{2}[ab]{1,4}").Draw(t, "racks"))
		var blocks []namespace.Block
		for i := range c.Nodes {
			c.Nodes[i].Capacity = rapid.Int64Range(5000, 20_000).Draw(t, "capacity")
		}
		for range 200 {
			blocks = append(blocks, namespace.Block{Length: 10, Replication: 1, Nodes: []ID{ID(rapid.IntRange(1, 2).Draw(t, "node"))}})
			c.Node(blocks[len(blocks)-1].Nodes[0]).Used += 10
		}
		for rounds := 0; c.NewLedger(0.01, 1).Left > 0; rounds++ {
			ledger, moved := c.NewLedger(0.01, 100), false
			for i := range blocks {
				if from, to, ok := ledger.Move(&blocks[i]); ok {
					blocks[i].Nodes, c.Node(from).Used, c.Node(to).Used, moved = []ID{to}, c.Node(from).Used-10, c.Node(to).Used+10, true
				}
			}
			if !moved || rounds > 40 || ledger.Busiest() > 100 {
				t.Fatalf("round %d moved up to %d bytes a node, and left %+v", rounds, ledger.Busiest(), c.Nodes)
			}
		}
	})
}
