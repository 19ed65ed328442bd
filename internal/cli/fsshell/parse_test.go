package fsshell

import (
	"strings"
	"testing"
)

func TestSymbolicModesApplyInOrder(t *testing.T) {
	for text, want := range map[string]uint32{"u-w,u+x": 0o544, "a+x,o-r": 0o751, "go=X": 0o600, "u+x,g+X": 0o754, "+t": 0o1644, "u+t": 0o644} {
		if change, ok := parseMode(text); !ok || change(0o644, false) != want {
			t.Errorf("%s does not make 644 into %o", text, want)
		}
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("-f -t 3 -pto -- hdfs://host:1/a file:b //")
	f.Fuzz(func(t *testing.T, line string) {
		for _, cmd := range commands() {
			_, args, err := cmd.parse(strings.Split(line, " "))
			if err == nil && len(args) < cmd.minArgs {
				t.Errorf("-%s takes %q", cmd.name, args)
			}
		}
		if change, ok := parseMode(line); ok && change(0o1644, true) > 0o1777 {
			t.Errorf("the mode %q sets unknown bits", line)
		}
		_, _ = new(shell).parseExpression(strings.Fields(line))
		if l, err := parseLocation(line); err == nil && !strings.HasSuffix(line, strings.TrimSuffix(l.path, "/")) && !strings.HasSuffix(line, l.path) {
			t.Errorf("%q has the path %q", line, l.path)
		}
	})
}
