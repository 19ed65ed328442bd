package streaming

import (
	"slices"
	"strings"
	"testing"
)

func FuzzSplitArguments(f *testing.F) {
	f.Add(`sh -c 'cut -f1 | uniq' "a b"c  '`)
	f.Fuzz(func(t *testing.T, line string) {
		bare := strings.NewReplacer(" ", "", `"`, "", "'", "").Replace
		if args := splitArguments(line); slices.Contains(args, "") || bare(strings.Join(args, "")) != bare(line) {
			t.Fatalf("%q became %q", line, args)
		}
	})
}
