//go:build compat

package compat

import (
	"flag"
	"strconv"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

var differentialSeed = flag.Int("differential-seed", 1, "where the differential test of HDFS starts")

func TestRandomOperationsMatchApache(t *testing.T) {
	seeds := 100
	if testing.Short() {
		seeds = 8
	}
	// Short heartbeats make Apache finish its recoveries and truncations soon.
	apache := startApache(t, harness.Apache{HDFSOnly: true, Settings: []string{"dfs.heartbeat.interval=50ms", "dfs.namenode.fs-limits.min-block-size=512"}})
	startHyrax(t, "--listen", "127.0.0.2")
	output := run(t, apache.Hadoop(hdfsFixture("Differential.java"), "hdfs://127.0.0.2:8020", "hdfs://127.0.0.1:8020", strconv.Itoa(*differentialSeed), strconv.Itoa(seeds), "150"))
	if t.Log(output); !strings.HasSuffix(output, " 0 seeds differ\n") {
		t.Fail()
	}
}
