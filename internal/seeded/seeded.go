// Package seeded makes rapid's property tests repeatable. Tests import it for its effect.
// RAPID_SEED or -rapid.seed picks another seed, and 0 a random one.
package seeded

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if os.Getenv("RAPID_SEED") == "" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
}
