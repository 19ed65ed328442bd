// Package layers checks that imports point down the layers of docs/architecture.md.
package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/hyrax-data/hyrax/"

// layers run from the top down. A folder covers those below it, unless a longer one matches.
var layers = [][]string{
	{"bench", "compat", "examples", "cmd", "hyraxtest", "internal/tools", "internal/hdfs/clienttest", "internal/faults"},
	{"internal/cli", "internal/node"},
	{"internal/dataflow"},
	{"internal/yarn"},
	{"internal/hdfs", "internal/zookeeper"},
	{"internal/replog", "internal/cluster", "internal/durable"},
	// From here down nothing imports a server, so a user's program links neither Raft nor Pebble.
	{"internal/jobs"},
	{"mapreduce"},
	{"internal/dataflow/jobclient", "internal/dataflow/plan", "internal/dataflow/split"},
	{"internal/task", "internal/format"},
	{"hdfs", "internal/hdfs/hdfspb", "internal/hdfs/transfer", "internal/hdfs/checksum", "internal/hdfs/layout", "internal/hdfs/commit",
		"internal/hdfs/admin", "internal/hdfs/site", "internal/hdfs/trash", "internal/zookeeper/wire", "internal/zookeeper/client"},
	{"internal/mesh", "internal/locate", "internal/datadir", "internal/daemon"},
	{"internal/auth", "internal/rpc", "internal/conf", "internal/java", "internal/glob", "internal/platform", "internal/seeded", "internal/wait",
		"internal/hdfs/acl", "internal/topology", "internal/web", "internal/record"},
}

const firstClientLayer = 6

// cores hold rules, with no socket, process or file.
var cores = []string{"internal/yarn/scheduler", "internal/hdfs/namespace", "internal/hdfs/namenode/placement", "internal/dataflow/supervisor", "internal/zookeeper/tree"}

func layerOf(pkg string) (layer int, found bool) {
	longest := 0
	for i, folders := range layers {
		for _, folder := range folders {
			if strings.HasPrefix(pkg+"/", folder+"/") && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	return layer, longest > 0
}

// list maps each of the module's packages to a list from `go list`.
func list(t *testing.T, field string) map[string][]string {
	output, err := exec.Command("go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .`+field+` " "}}{{end}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	packages := list(t, "Imports")
	for pkg, imports := range packages {
		layer, found := layerOf(pkg)
		if !found {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, imported := range imports {
			if ours, ok := strings.CutPrefix(imported, module); ok {
				if theirs, _ := layerOf(ours); theirs < layer {
					t.Errorf("%s imports %s, which is above it", pkg, ours)
				}
			}
		}
	}
	for _, core := range cores {
		if packages[core] == nil {
			t.Errorf("there is no core %s", core)
		}
		for _, imported := range packages[core] {
			if slices.Contains([]string{"net", "net/http", "os", "os/exec"}, imported) {
				t.Errorf("the core %s imports %s", core, imported)
			}
		}
	}
}

func TestClientsLinkNoServer(t *testing.T) {
	for pkg, dependencies := range list(t, "Deps") {
		server := slices.IndexFunc(dependencies, func(dependency string) bool {
			return strings.HasPrefix(dependency, "go.etcd.io/raft") || strings.HasPrefix(dependency, "github.com/cockroachdb/pebble")
		})
		if layer, _ := layerOf(pkg); layer >= firstClientLayer && server >= 0 {
			t.Errorf("%s links %s", pkg, dependencies[server])
		}
	}
}
