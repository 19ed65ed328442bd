package fsshell_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/cli/fsshell"
)

// A line that is printed before the last entry is read cannot have room for that entry's owner.
func TestOnlyAHugeUnsortedListingIsPrintedInGroups(t *testing.T) {
	s := newSession(t)
	s.run(t.Context(), nil, "-mkdir -p /tmp/d/a /tmp/d/b /tmp/d/c")
	must(t, s.superuser(t).Chown("/tmp/d/c", "annabel", ""))
	for _, test := range []struct {
		group int
		line  string
		want  []string
	}{
		{3, "-ls /tmp/d", []string{"ann    ", "ann    ", "annabel"}},
		{2, "-ls /tmp/d", []string{"ann", "ann", "annabel"}},
		{2, "-ls /tmp/d*", []string{"ann", "ann", "annabel"}},
		{2, "-ls -S /tmp/d", []string{"ann    ", "ann    ", "annabel"}},
		{2, "-ls -r /tmp/d", []string{"annabel", "ann    ", "ann    "}},
	} {
		fsshell.SetPlainGroup(t, test.group)
		got := s.run(t.Context(), nil, test.line)
		lines := strings.Split(strings.TrimSpace(got), "\n")
		hasOwner := func(line, owner string) bool { return strings.Contains(line, "- "+owner+" supergroup") }
		if lines[0] != "Found 3 items" || !slices.EqualFunc(lines[1:], test.want, hasOwner) {
			t.Errorf("in groups of %d, %s gave\n%s", test.group, test.line, got)
		}
	}
}
