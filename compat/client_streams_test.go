//go:build compat

package compat

import (
	"path/filepath"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

func TestJavaClientFlushesAndSeeks(t *testing.T) {
	server := startHyrax(t, "--nodes", "3")
	run(t, server.Hadoop(filepath.Join(harness.Root(), "compat/testdata/Streams.java")))
	for _, name := range []string{"CRC32C-512", "CRC32-100", "CRC32C-4096"} {
		if got := run(t, server.Hyrax("fs", "-cat", "/streams/"+name)); len(got) != 5_000_003 {
			t.Errorf("Hyrax's client reads %d bytes of %s", len(got), name)
		}
	}
}
