package yarncli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
)

// The commands' output is compared with Apache's in compat.

func TestFlags(t *testing.T) {
	for line, want := range map[string]string{
		"app -appStates a,b c -list":       "map[appStates:[a,b c] list:[]]",
		"app --kill a b":                   "map[kill:[a b]]",
		"logs -am -1,2 -size=-9":           "map[am:[-1,2] size:[-9]]",
		"node -list -ALL":                  "map[all:[] list:[]]",
		"container -signal c":              "map[signal:[c]]",
		"top":                              "map[]",
		"app":                              "Invalid Command Usage",
		"app list":                         `"list" belongs to no flag`,
		"app -status":                      "Missing argument for option -status",
		"app -status a b":                  "-status has too many values",
		"app -status a -kill b":            "-kill is not known, or does not go with the other flags",
		"app -updatePriority 1":            "-appId is missing",
		"app -appId a -updateLifetime 100": "-updateLifetime is not supported by Hyrax",
	} {
		words := strings.Fields(line)
		_, given, err := commands[words[0]].parse(words[1:])
		if got := fmt.Sprint(given); err != nil && err.Error() != want || err == nil && got != want {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestMistakesNeedNoCluster(t *testing.T) {
	for line, want := range map[string]int{"": 1, "-help": 0, "logs -help": 0, "node -bogus": 255, "rmadmin -refreshNodes": 255, "app -kill x": 1, "logs": 255, "top -delay 0": 255} {
		var output strings.Builder
		env := tool.Env{Stdout: &output, Stderr: &output, Cluster: "unix:" + t.TempDir() + "/none"}
		if code := Run(t.Context(), env, strings.Fields(line)); code != want || output.Len() == 0 || strings.Contains(output.String(), "/none") {
			t.Errorf("%s: exit %d, want %d: %s", line, code, want, &output)
		}
	}
}

func TestNamesCannotSteerTheTerminal(t *testing.T) {
	var output strings.Builder
	(&session{env: tool.Env{Stdout: &output}}).fields("Name", "a\033[2J\rb")
	if output.String() != "\tName : a?[2J?b\n" {
		t.Errorf("%q", &output)
	}
}

func FuzzFlags(f *testing.F) {
	f.Add("-status a -appTypes=x")
	f.Add("-am -1 -- - -=")
	f.Fuzz(func(t *testing.T, line string) {
		for name, c := range commands {
			if chosen, _, err := c.parse(strings.Split(line, " ")); err == nil && chosen.run == nil {
				t.Errorf("%s chose nothing", name)
			}
		}
	})
}
