//go:build compat

package compat

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/platform"
)

// host is a network namespace on a bridge in the tests' own namespace. It lasts as long as the process that holds it.
type host struct {
	address string
	dir     string
	pid     string
}

func newHosts(t *testing.T, count int) []host {
	ip := func(args string) { run(t, exec.Command("ip", strings.Fields(args)...)) }
	ip("link add hosts up type bridge")
	ip("address add 192.0.2.254/24 dev hosts")
	t.Cleanup(func() { ip("link delete hosts") })
	var hosts []host
	for i := range count {
		holder := exec.Command("unshare", "--net", "sh", "-c", "echo made; exec sleep 3600")
		made, err := holder.StdoutPipe()
		if err == nil {
			err = platform.StartChild(holder, nil)
		}
		if err != nil || !bufio.NewScanner(made).Scan() {
			t.Fatalf("cannot make a network namespace: %v", err)
		}
		t.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
		h := host{address: fmt.Sprintf("192.0.2.%d", i+1), dir: t.TempDir(), pid: strconv.Itoa(holder.Process.Pid)}
		ip(fmt.Sprintf("link add host%s master hosts up type veth peer name eth0 netns %[1]s", h.pid))
		run(t, h.command("sh", "-ec", "ip link set lo up; ip link set eth0 up; ip address add "+h.address+"/24 dev eth0"))
		hosts = append(hosts, h)
	}
	return hosts
}

// command runs on the host, where the default data directory is the host's own.
func (h host) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--net", "--target", h.pid, program}, args...)...)
	cmd.Env = harness.Environment("HYRAX_DATA=" + filepath.Join(h.dir, "data"))
	return cmd
}

func (h host) hyrax(args ...string) *exec.Cmd { return h.command(harness.Binary(), args...) }

func (h host) hadoop(confDir string, args ...string) *exec.Cmd {
	cmd := h.command(harness.Peer("hadoop/run"), args...)
	cmd.Env = append(cmd.Env, "HADOOP_CONF_DIR="+confDir)
	return cmd
}

func (h host) up(t *testing.T, args ...string) *harness.Server {
	t.Helper()
	server, err := harness.Start(h.dir, h.hyrax(append([]string{"up"}, args...)...))
	return keep(t, server, err)
}

func TestUsersJobRunsOnThreeHosts(t *testing.T) {
	job := filepath.Join(t.TempDir(), "where")
	if err := harness.Build("compat/testdata/where", job); err != nil {
		t.Fatal(err)
	}
	hosts := newHosts(t, 4)
	nodes, outsider := hosts[:3], hosts[3]
	nodes[0].up(t, "--listen", nodes[0].address)
	for _, h := range nodes[1:] {
		h.up(t, "--join", run(t, nodes[0].hyrax("token")))
	}

	const lines = 600_000
	submitter := nodes[1]
	run(t, withInput(submitter.hyrax("fs", "-D", "dfs.blocksize=1m", "-D", "dfs.replication=1", "-put", "-", "in"), strings.Repeat("nineteen characters\n", lines)))
	run(t, submitter.command(job, "-D", "mapreduce.job.reduces=3", "-D", "mapreduce.input.fileinputformat.split.maxsize=1048576", "in", "out"))
	counts, total := run(t, nodes[2].hyrax("fs", "-cat", "out/part-*")), 0
	for _, h := range nodes {
		_, rest, _ := strings.Cut(counts, h.address+"\t")
		var count int
		if _, err := fmt.Sscan(rest, &count); err != nil {
			t.Errorf("no mapper ran on %s:\n%s", h.address, counts)
		}
		total += count
	}
	if total != lines {
		t.Errorf("the mappers saw %d lines of %d", total, lines)
	}

	refusedWith(t, outsider.hyrax("fs", "--cluster", nodes[0].address, "-ls", "/"), "--trust "+outsider.address)
	// The settings for a node's own users leave out the nodes that would refuse them.
	conf := filepath.Join(submitter.dir, "conf")
	run(t, submitter.hyrax("env", "--out", conf))
	if got := run(t, submitter.hadoop(conf, "fs", "-cat", "out/part-*")); got != counts {
		t.Errorf("Apache's client read %q", got)
	}
}

func TestTrustedNetwork(t *testing.T) {
	hosts := newHosts(t, 3)
	node, trusted, outsider := hosts[0], hosts[1], hosts[2]
	node.up(t, "--listen", "0.0.0.0", "--trust", trusted.address+"/32")
	remote := func(h host, args ...string) *exec.Cmd { return h.hyrax(append(args, "--cluster", node.address)...) }

	run(t, withInput(remote(trusted, "fs", "-put", "-", "/as-root"), "line\n"))
	run(t, remote(trusted, "job", "streaming", "-input", "/as-root", "-output", "/who", "-mapper", "id -un", "-reducer", "uniq"))
	if who := run(t, remote(trusted, "fs", "-cat", "/who/part-*")); strings.TrimSpace(who) != "nobody" {
		t.Errorf("the mapper of a client that claimed to be root ran as %q", who)
	}
	refusedWith(t, remote(trusted, "token"), "only the node's owner")
	conf := filepath.Join(trusted.dir, "conf")
	run(t, remote(trusted, "env", "--out", conf))
	if got := run(t, trusted.hadoop(conf, "fs", "-cat", "/as-root")); got != "line\n" {
		t.Errorf("Apache's client read %q", got)
	}
	refusedWith(t, outsider.hadoop(conf, "fs", "-ls", "/"), "cannot prove who it is")
}

func TestTheTutorialsPort(t *testing.T) {
	answers := func(args ...string) bool {
		server := startHyrax(t, args...)
		defer server.Stop()
		_, err := harness.Output(server.Hyrax("fs", "-ls", "hdfs://localhost:9000/"))
		return err == nil
	}
	if !answers() || answers("--port", "hdfs=8021") {
		t.Error("port 9000 should answer beside the usual port, and only then")
	}
	taken, err := platform.Listen(t.Context(), "127.0.0.1:9000")
	succeed(t, err)
	defer taken.Close()
	run(t, startHyrax(t).Hyrax("fs", "-ls", "/"))
}
