package fsshell

import "testing"

// SetPlainGroup changes how many lines a plain listing holds, until the test ends.
func SetPlainGroup(t *testing.T, lines int) {
	usual := plainGroup
	plainGroup = lines
	t.Cleanup(func() { plainGroup = usual })
}
