//go:build compat

package compat

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestAdminToolsOnThreeNodes gives Apache's tools the nameservice of `hyrax env`, and expects ours to say the same.
func TestAdminToolsOnThreeNodes(t *testing.T) {
	server := startHyrax(t, "--nodes", "3", "--rack", "/left,/right")
	script := newShellScript(t, server, t.TempDir())
	patterns := [][2]string{
		{"-put big /t", `^$`},
		{"dfsadmin -report", `(?s)Live datanodes \(N\)(.*Rack: /(left|right)\n){3}`},
		{"fsck /t -files", `(?s)data-nodes:\t3\n Number of racks:\t\t2\n.*Average block replication:\t3.0\n.*is HEALTHY\n$`},
		{"haadmin -getServiceState node1", `^active\n$`},
		{"haadmin -getServiceState node3", `^active\n$`},
		{"haadmin -checkHealth node2", `^$`},
		{"getconf -confKey dfs.nameservices", `^hyrax\n$`},
	}
	script.lines = nil
	for _, pattern := range patterns {
		script.lines = append(script.lines, pattern[0])
	}
	want := script.runApache(t)
	for i, outcome := range want {
		if outcome.Code != "0" || !regexp.MustCompile(patterns[i][1]).MatchString(outcome.Stdout) {
			t.Errorf("Apache's tool gave %+v", outcome)
		}
	}
	if diff := cmp.Diff(want, script.runHyrax(t)); diff != "" {
		t.Errorf("(-Apache +got):\n%s", diff)
	}

	run(t, server.Hyrax("down", "--data", filepath.Join(server.Dir, "data", "1")))
	script.lines = []string{"-put small /t", "-appendToFile small /t", "-cat /t", "-cat webhdfs://hyrax/t"}
	got := script.runApache(t)
	if both := "hello\nhello\n"; got[1].Code != "0" || got[2].Stdout != both || got[3].Stdout != both {
		t.Errorf("with a node lost, Apache's shell gave %+v", got)
	}
}
