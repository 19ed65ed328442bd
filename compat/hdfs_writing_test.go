//go:build compat

package compat

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/platform"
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

// With its defaults, Apache's client refuses to append through fewer nodes than the file's replication unless it can add one.
func TestJavaClientWithItsDefaultsAppendsOnOneNode(t *testing.T) {
	java := startHyrax(t).Hadoop(hdfsFixture("DefaultAppend.java"), "hdfs://127.0.0.1:8020/file")
	java.Env = append(java.Env, "HADOOP_CONF_DIR="+t.TempDir())
	if got, want := strings.Join(marked(run(t, java)), " "), "enable=true policy=DEFAULT best-effort=false replication=3"; got != want {
		t.Errorf("the client ran with %s, want %s", got, want)
	}
}

// growingCluster runs each node as a server of its own, so that a test can signal it.
type growingCluster struct {
	t     *testing.T
	nodes []*harness.Server
}

func startGrowing(t *testing.T, size int) *growingCluster {
	c := &growingCluster{t: t}
	for range size {
		c.add()
	}
	return c
}

func (c *growingCluster) start(i int, dir string, args ...string) *harness.Server {
	server, err := harness.StartHyrax(dir, append(args, "--listen", fmt.Sprint("127.0.0.", i+1))...)
	return keep(c.t, server, err)
}

func (c *growingCluster) add() {
	var args []string
	if len(c.nodes) > 0 {
		args = []string{"--join", strings.TrimSpace(run(c.t, c.nodes[0].Hyrax("token")))}
	}
	c.nodes = append(c.nodes, c.start(len(c.nodes), c.t.TempDir(), args...))
}

// startWriters runs Pipelines.java. Each round brings its writers to every stage, causes a fault, and returns their report.
func (c *growingCluster) startWriters(uri string) (round func(name any, fault func()) string) {
	t, java := c.t, c.nodes[len(c.nodes)-1].Hadoop(hdfsFixture("Pipelines.java"), uri)
	log, logErr := os.Create(t.TempDir() + "/java.log")
	input, inputErr := java.StdinPipe()
	output, err := java.StdoutPipe()
	java.Stderr = log
	succeed(t, logErr, inputErr, err, java.Start())
	t.Cleanup(func() { _, _, _ = input.Close(), java.Wait(), log.Close() })
	lines := bufio.NewScanner(output)
	tell := func(line any, want string) string {
		fmt.Fprintln(input, line)
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), want) {
			t.Fatalf("the client said %q, not %q:\n%s", lines.Text(), want, readText(t, log.Name()))
		}
		return lines.Text()
	}
	return func(name any, fault func()) string {
		tell(name, "> poised")
		fault()
		began := time.Now()
		report := tell("go on", "> whole")
		t.Logf("after %v: %s", time.Since(began).Round(time.Millisecond), report)
		return report
	}
}

// Each of three nodes dies in turn, so as the first, middle and last of a pipeline. With a fourth, the writer replaces it.
func TestJavaWritersOutliveKill9AtEveryStage(t *testing.T) {
	c := startGrowing(t, 3)
	round := c.startWriters("hdfs://hyrax")
	for victim, node := range c.nodes {
		round(victim, node.Kill)
		c.nodes[victim] = c.start(victim, node.Dir)
	}
	c.add()
	if report := round("spare", c.nodes[1].Kill); strings.Count(report, "=3") < 5 {
		t.Errorf("the five writers that had flushed or appended should have replaced the node: %s", report)
	}
}

// The node before a frozen one names it. If the client's own timeout came first, it would blame the first node, which is sound.
func TestWritersOutliveAFrozenNode(t *testing.T) {
	if testing.Short() {
		t.Skip("each writer waits ten seconds")
	}
	c, data := startGrowing(t, 3), clienttest.Data(20<<20)
	client := connectHDFS(t, "127.0.0.2,127.0.0.1") // whose pipelines start at the node that freezes
	w, err := client.Create("/go")
	succeed(t, err)
	_, err = w.Write(data[:1000])
	succeed(t, err, w.Flush())
	frozen, err := os.FindProcess(c.nodes[1].PID())
	succeed(t, err)
	defer c.nodes[1].Kill()
	written := make(chan error, 1)
	c.startWriters("hdfs://127.0.0.3:8020")("frozen", func() {
		succeed(t, frozen.Signal(syscall.SIGSTOP))
		go func() {
			began := time.Now()
			_, err := w.Write(data[1000:])
			err = errors.Join(err, w.Close())
			t.Logf("the Go client took %v", time.Since(began).Round(time.Millisecond))
			written <- err
		}()
	})
	succeed(t, <-written)
	if got, err := connectHDFS(t, "127.0.0.1").ReadFile("/go"); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes read back wrong: %v", len(got), err)
	}
}

// checkReconnects cuts the Go client's connection to its only node, in every stage of a write.
func checkReconnects(t *testing.T) {
	cluster, err := locate.Find(t.Context(), locate.Options{})
	succeed(t, err)
	var last net.Conn
	namenode, datanodes := cluster.NewClient(hdfspb.ClientProtocol), &transfer.Pool{Dial: func(ctx context.Context, address string) (_ net.Conn, err error) {
		last, err = platform.Dial(ctx, address)
		return last, err
	}}
	defer namenode.Close()
	defer datanodes.Close()
	client, data := hdfs.NewClientOver(cluster, namenode, datanodes), clienttest.Data(6<<20)
	succeed(t, client.WriteFile("/cut", data[:700]))
	w, err := client.Append("/cut")
	succeed(t, err)
	for i, ends := 1, []int{700, 800, 3 << 20, len(data)}; i < len(ends); i++ {
		if _, err = w.Write(data[ends[i-1]:ends[i]]); i != 2 {
			succeed(t, err, w.Flush())
		}
		succeed(t, err, last.Close())
	}
	succeed(t, w.Close())
	if got, err := client.ReadFile("/cut"); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes read back wrong: %v", len(got), err)
	}
}
