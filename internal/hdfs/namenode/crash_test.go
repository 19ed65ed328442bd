package namenode_test

import (
	"fmt"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/hdfs/crashtest"
)

func TestClosedFilesSurvivePowerCuts(t *testing.T) {
	t.Parallel()
	for nodes, cuts := range map[int]int{1: 5, 3: 2} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			cluster := hyraxtest.Start(t, hyraxtest.Options{Nodes: nodes, SimulatedDisk: true})
			client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: cluster.Address()})
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			all := []int{0, 1, 2}[:nodes]
			var ledger crashtest.Ledger
			for cut := range cuts {
				ledger.WriteUntil(t, client, 10+3*cut, func() { cluster.Kill(all...) })
				cluster.Restart(all...)
				ledger.Check(t, client)
			}
		})
	}
}
