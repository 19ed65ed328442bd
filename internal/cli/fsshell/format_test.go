package fsshell

import (
	"strings"
	"testing"
)

func TestFormatSize(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0", 1023: "1023", 1024: "1 K", 1025: "1.0 K", 1280: "1.3 K", 1<<20 - 1: "1.0 M", 3 << 30: "3 G", 1<<63 - 1: "8.0 E",
	} {
		if got := formatSize(n, true); got != want {
			t.Errorf("%d: got %q, want %q", n, got, want)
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
		if l, err := parseLocation(line); err == nil && !strings.HasSuffix(line, strings.TrimSuffix(l.path, "/")) && !strings.HasSuffix(line, l.path) {
			t.Errorf("%q has the path %q", line, l.path)
		}
	})
}
