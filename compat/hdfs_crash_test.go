//go:build compat

package compat

import (
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/hdfs/crashtest"
)

func TestClosedFilesSurviveKill9(t *testing.T) {
	rounds := 10
	if testing.Short() {
		rounds = 2
	}
	for _, nodes := range []string{"1", "3"} {
		t.Run(nodes+" nodes", func(t *testing.T) {
			dir := t.TempDir()
			var ledger crashtest.Ledger
			for round := range rounds + 1 {
				server, err := harness.StartHyrax(dir, "--nodes", nodes)
				server = keep(t, server, err)
				client := connectHDFS(t, "127.0.0.1")
				if files := ledger.Check(t, client); round == rounds {
					t.Logf("%d closed files are whole after %d kills", files, rounds)
					return
				}
				ledger.WriteUntil(t, client, 20+7*round, server.Kill)
			}
		})
	}
}
