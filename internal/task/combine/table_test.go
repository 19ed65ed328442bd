package combine

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/hyrax-data/hyrax/internal/task/memory"
)

func TestAgreesWithAMapWithinItsLimit(t *testing.T) {
	for _, limit := range []int{30 << 10, 200 << 10, 64 << 20} {
		budget := memory.NewBudget(1 << 30)
		table := NewTable[int](budget, limit)
		got, want := map[string]int{}, map[string]int{}
		drain := func() {
			if err := table.Drain(func(key []byte, value int) error { got[string(key)] += value; return nil }); err != nil {
				t.Fatal(err)
			}
		}
		random := rand.New(rand.NewPCG(1, 2))
		for range 100_000 {
			key := make([]byte, random.IntN(20))
			for i := range key {
				key[i] = byte(random.IntN(2)) * 0xFF
			}
			want[string(key)]++
			slot, found := table.Slot(key)
			if slot == nil {
				drain()
				slot, found = table.Slot(key)
			}
			if *slot++; found != (*slot > 1) || budget.Used() > limit {
				t.Fatalf("limit %d: %x was found %v with the count %d, and %d bytes are used", limit, key, found, *slot, budget.Used())
			}
		}
		drain()
		if table.Close(); !maps.Equal(got, want) || budget.Used() != 0 {
			t.Errorf("limit %d: got %d keys, want %d; %d bytes are still used", limit, len(got), len(want), budget.Used())
		}
	}
}
