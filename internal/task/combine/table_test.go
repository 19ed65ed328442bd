package combine

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/hyrax-data/hyrax/internal/task/memory"
)

func TestAgreesWithAMapWithinItsLimit(t *testing.T) {
	for _, limit := range []int{0, 30 << 10, 200 << 10, 64 << 20} {
		budget := memory.NewBudget(1 << 30)
		got, want, passed := map[string]int{}, map[string]int{}, 0
		table := NewTable(budget, limit, func(a, b int) int { return a + b }, func(key []byte, value int) {
			got[string(key)] += value
			passed++
		})
		random := rand.New(rand.NewPCG(1, 2))
		for range 100_000 {
			key := make([]byte, random.IntN(20))
			for i := range key {
				key[i] = byte(random.IntN(2)) * 0xFF
			}
			want[string(key)]++
			if table.Add(key, 1); budget.Used() > limit {
				t.Fatalf("%d bytes of %d are used", budget.Used(), limit)
			}
		}
		if table.Flush(); limit == 64<<20 && passed != len(want) {
			t.Errorf("with room for all %d keys, %d records were passed on", len(want), passed)
		}
		if table.Close(); !maps.Equal(got, want) || budget.Used() != 0 {
			t.Errorf("limit %d: got %d keys, want %d; %d bytes are still used", limit, len(got), len(want), budget.Used())
		}
	}
}
