// Package faults makes disks, networks and clocks misbehave in tests, and checks what clients saw meanwhile.
// It knows no service: storm applies it to whole nodes, and each service brings a workload such as hdfsload.
package faults

import (
	"flag"
	"fmt"
	"testing"
)

var (
	seeds     = flag.Uint64("fault-runs", 0, "how many seeded fault runs to make, in place of each test's few")
	firstSeed = flag.Uint64("fault-seed", 1, "the seed of the first fault run")
)

// EachSeed makes parallel runs: few of them, or as many as -fault-runs says. A seed fixes the faults
// and the operations, but not their timing, so repeat one that failed with -count.
func EachSeed(t *testing.T, few uint64, run func(t *testing.T, seed uint64)) {
	if *seeds > 0 {
		few = *seeds
	}
	for i := range few {
		t.Run(fmt.Sprint("seed=", *firstSeed+i), func(t *testing.T) {
			t.Parallel()
			// A parallel test is kept until its parent ends, and with it all that its cleanups refer to.
			t.Run("run", func(t *testing.T) { run(t, *firstSeed+i) })
		})
	}
}
