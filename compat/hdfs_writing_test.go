//go:build compat

package compat

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
)

// checkChecksums holds Apache's client, and then Hyrax's, to the checksums that Apache's cluster gives.
func checkChecksums(t *testing.T, server *harness.Server, client *hdfs.Client, record bool) {
	java := marked(run(t, server.Hadoop(hdfsFixture("Checksums.java"))))
	checkAnswers(t, "checksums.txt", java, record)
	var ours []string
	for _, line := range java {
		words := strings.Fields(line)
		length, _ := strconv.ParseInt(words[1], 10, 64)
		sum, err := client.ChecksumWith(words[0], hdfs.ChecksumOptions{Composite: words[2] == "COMPOSITE_CRC", Length: length})
		succeed(t, err)
		ours = append(ours, fmt.Sprintf("%s %s %x", strings.Join(words[:3], " "), sum.Algorithm, sum.Bytes))
	}
	checkAnswers(t, "checksums.txt", ours, false)
}

// Each of three nodes dies in turn, so as the first, middle and last of a pipeline. With a fourth, the writer replaces it.
func TestJavaWritersOutliveKill9AtEveryStage(t *testing.T) {
	var nodes []*harness.Server
	start := func(dir string, i int, args ...string) *harness.Server {
		server, err := harness.StartHyrax(dir, append(args, "--listen", fmt.Sprint("127.0.0.", i+1))...)
		return keep(t, server, err)
	}
	join := func() {
		token := strings.TrimSpace(run(t, nodes[0].Hyrax("token")))
		nodes = append(nodes, start(t.TempDir(), len(nodes), "--join", token))
	}
	nodes = append(nodes, start(t.TempDir(), 0))
	join()
	join()

	java := nodes[2].Hadoop(hdfsFixture("Pipelines.java"))
	log, logErr := os.Create(t.TempDir() + "/java.log")
	input, inputErr := java.StdinPipe()
	output, err := java.StdoutPipe()
	java.Stderr = log
	succeed(t, logErr, inputErr, err, java.Start())
	defer func() { _, _, _ = input.Close(), java.Wait(), log.Close() }()
	lines := bufio.NewScanner(output)
	tell := func(line any, want string) string {
		fmt.Fprintln(input, line)
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), want) {
			t.Fatalf("the client said %q, not %q:\n%s", lines.Text(), want, readText(t, log.Name()))
		}
		return lines.Text()
	}
	for round, victim := range []int{0, 1, 2, 1} {
		if round == 3 {
			join()
		}
		tell(round, "> poised")
		nodes[victim].Kill()
		report := tell("killed", "> whole")
		if t.Log(report); round == 3 && strings.Count(report, "=3") < 4 {
			t.Errorf("writers that had flushed or appended should have replaced the node: %s", report)
		}
		nodes[victim] = start(nodes[victim].Dir, victim)
	}
}
