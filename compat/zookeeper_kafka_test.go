//go:build compat

package compat

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
)

func TestKafkaOutlivesAZooKeeperLeader(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts six JVMs")
	}
	nodes, err := harness.StartEnsemble(t.TempDir(), len(ensemble))
	for _, node := range nodes {
		keep(t, node, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(t.TempDir(), "kafka")
	broker, err := harness.Start(dir, exec.Command(harness.Peer("kafka/up"), dir, strings.Join(ensemble, ",")+"/kafka"))
	keep(t, broker, err)
	kafka := func(input, tool string, args ...string) string {
		cmd := exec.Command(harness.Peer("kafka/run"), append([]string{tool, "--bootstrap-server", "127.0.0.1:19092"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		return run(t, cmd)
	}
	kafka("", "topics", "--create", "--topic", "before")
	kafka("one\ntwo\n", "console-producer", "--topic", "before")

	leader, err := harness.ZooKeeperLeader(ensemble)
	if err != nil {
		t.Fatal(err)
	}
	nodes[leader].Kill()
	kafka("", "topics", "--create", "--topic", "after", "--partitions", "3")
	kafka("three\n", "console-producer", "--topic", "before")
	if got := kafka("", "console-consumer", "--topic", "before", "--from-beginning", "--max-messages", "3", "--timeout-ms", "60000"); got != "one\ntwo\nthree\n" {
		t.Errorf("consumed %q", got)
	}
	survivor := connectZooKeeper(t, ensemble[(leader+1)%len(ensemble)])
	partitions, _, err := survivor.Children("/kafka/brokers/topics/after/partitions")
	epoch, _, epochErr := survivor.Get("/kafka/controller_epoch")
	if got := fmt.Sprint(partitions, " ", string(epoch), " ", err, epochErr); got != "[0 1 2] 1 <nil> <nil>" { // so the broker kept its session
		t.Errorf("the partitions and the controller's epoch are %s", got)
	}
}
