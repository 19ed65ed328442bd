package job

import (
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func FuzzArguments(f *testing.F) {
	f.Add("-input a,{b,c} d -output out -mapper cat -cmdenv a=b -D x=y -file f")
	f.Add("-r 2 -totalOrder 0.1 10 0 in out")
	f.Add("10k out")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "-conf") {
			t.Skip("it would read a file")
		}
		for _, c := range commands() {
			config := mapreduce.Config{Settings: mapreduce.Settings{}}
			if c.parse(strings.Split(line, " "), &config) == nil && (slices.Contains(config.Inputs, "") || strings.HasPrefix(config.Output, "--")) {
				t.Fatalf("%s took %q as %+v", c.name, line, config)
			}
		}
	})
}
