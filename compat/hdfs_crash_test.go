//go:build compat

package compat

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/faults/hdfsload"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
	"github.com/hyrax-data/hyrax/internal/platform"
)

var kills = flag.Int("kills", 0, "how many nodes TestRealFaults kills; with this flag it also fails on a stall of 2 s")

const (
	maxStall = 2 * time.Second
	// outage is long enough for an election, and for a node to give up on finding a leader.
	outage = 4 * time.Second
)

func startLoad(t *testing.T, addresses ...string) *hdfsload.Load {
	load, err := hdfsload.Start(t.Context(), hdfsload.Config{Addresses: addresses, Seed: 1, PowerCuts: func() int64 { return 0 }})
	succeed(t, err)
	t.Cleanup(load.Close)
	return load
}

func checkLoad(t *testing.T, load *hdfsload.Load) {
	t.Helper()
	succeed(t, load.Stop())
	succeed(t, load.CheckFiles(), load.AwaitReplicas(t.Context(), len(load.Addresses)))
	t.Logf("the Go client's %d calls are accounted for", load.Calls())
}

func TestKill9OfEveryNodeAtOnce(t *testing.T) {
	rounds := 10
	if testing.Short() {
		rounds = 2
	}
	for _, addresses := range [][]string{{"127.0.0.1"}, {"127.0.0.1", "127.0.0.2", "127.0.0.3"}} {
		t.Run(fmt.Sprint(len(addresses), " nodes"), func(t *testing.T) {
			dir := t.TempDir()
			up := func() *harness.Server {
				server, err := harness.StartHyrax(dir, "--nodes", fmt.Sprint(len(addresses)))
				return keep(t, server, err)
			}
			server, load := up(), startLoad(t, addresses...)
			for range rounds {
				succeed(t, load.Work(t.Context(), 20))
				server.Kill()
				server = up()
			}
			checkLoad(t, load)
		})
	}
}

// javaWriters runs testdata/Writers.java.
type javaWriters struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
	log    bytes.Buffer
}

func startJavaWriters(t *testing.T, confDir string) *javaWriters {
	w := &javaWriters{t: t, cmd: exec.Command(harness.Peer("hadoop/run"), filepath.Join("testdata", "Writers.java"))}
	w.cmd.Env, w.cmd.Stderr = harness.Environment("HADOOP_CONF_DIR="+confDir), &w.log
	input, inputErr := w.cmd.StdinPipe()
	output, outputErr := w.cmd.StdoutPipe()
	succeed(t, inputErr, outputErr, platform.StartChild(w.cmd, nil))
	w.input, w.output = input, bufio.NewReader(output)
	t.Cleanup(func() {
		if _, _ = w.cmd.Process.Kill(), w.cmd.Wait(); t.Failed() {
			t.Logf("Apache's client said:\n%s", w.log.Bytes()[max(w.log.Len()-12<<10, 0):])
		}
	})
	return w
}

func (w *javaWriters) answer() (number int) {
	w.t.Helper()
	defer time.AfterFunc(3*storm.Patience, func() { _ = w.cmd.Process.Kill() }).Stop()
	if _, err := fmt.Fscanln(w.output, &number); err != nil {
		w.t.Fatalf("Apache's client has failed or is stuck: %v", err)
	}
	return number
}

// progress waits until each writer has got further, and returns the longest call since last time.
func (w *javaWriters) progress() time.Duration {
	w.t.Helper()
	_, _ = io.WriteString(w.input, "\n") // the answer shows a failure
	return time.Duration(w.answer()) * time.Millisecond
}

// realCluster is three nodes, each in a network namespace of its own.
type realCluster struct {
	t       *testing.T
	hosts   []host
	servers []*harness.Server
	random  *rand.Rand
}

func (c *realCluster) start(i int, args ...string) {
	h := c.hosts[i]
	server, err := harness.Start(h.dir, h.hyrax(append([]string{"up", "--listen", h.address, "--trust", "192.0.2.0/24"}, args...)...))
	succeed(c.t, err)
	c.servers[i] = server
}

// victim is the leader, or else any node.
func (c *realCluster) victim(leader bool) int {
	if !leader {
		return c.random.IntN(len(c.hosts))
	}
	victim := -1
	succeed(c.t, storm.Eventually(c.t.Context(), func(context.Context) error {
		nodes, err := harness.Output(c.hosts[0].hyrax("admin", "nodes"))
		victim = slices.IndexFunc(c.hosts, func(h host) bool { return regexp.MustCompile(h.address + `:.* leader `).MatchString(nodes) })
		if victim < 0 {
			return errors.Join(err, errors.New("there is no leader: "+nodes))
		}
		return nil
	}))
	return victim
}

func (c *realCluster) freeze(i int) {
	succeed(c.t, syscall.Kill(c.servers[i].PID(), syscall.SIGSTOP))
	time.Sleep(outage)
	succeed(c.t, syscall.Kill(c.servers[i].PID(), syscall.SIGCONT))
}

// unplug drops every packet to and from a node.
func (c *realCluster) unplug(i int) {
	run(c.t, exec.Command("ip", "link", "set", "host"+c.hosts[i].pid, "nomaster"))
	time.Sleep(outage)
	run(c.t, exec.Command("ip", "link", "set", "host"+c.hosts[i].pid, "master", "hosts"))
}

// partition drops the packets between a node and the other nodes. Clients still reach it.
func (c *realCluster) partition(i int) {
	eachLink := func(format string) {
		for j := range c.hosts {
			if j != i {
				run(c.t, c.hosts[i].command("ip", strings.Fields(fmt.Sprintf(format, c.hosts[j].address))...))
				run(c.t, c.hosts[j].command("ip", strings.Fields(fmt.Sprintf(format, c.hosts[i].address))...))
			}
		}
	}
	eachLink("neighbour replace %s dev eth0 lladdr 02:00:00:00:00:01 nud permanent")
	time.Sleep(outage)
	eachLink("neighbour delete %s dev eth0")
}

// Apache's client writes through hdfs://hyrax, with the settings from `hyrax env`, and the Go client beside it.
func TestRealFaults(t *testing.T) {
	rounds := 30
	if *kills > 0 {
		rounds = *kills
	} else if testing.Short() {
		rounds = 6
	}
	c := &realCluster{t: t, hosts: newHosts(t, 3), servers: make([]*harness.Server, 3), random: rand.New(rand.NewPCG(1, 0))}
	t.Cleanup(func() {
		for i, server := range slices.DeleteFunc(c.servers, func(s *harness.Server) bool { return s == nil }) {
			if server.Kill(); t.Failed() {
				t.Logf("node %d said:\n%s", i, server.Log())
			}
		}
	})
	c.start(0)
	c.start(1, "--join", run(t, c.hosts[0].hyrax("token")))
	c.start(2, "--join", run(t, c.hosts[0].hyrax("token")))
	conf := t.TempDir()
	env := exec.Command(harness.Binary(), "env", "--cluster", c.hosts[0].address, "--out", conf)
	env.Env = harness.Environment()
	run(t, env)
	java, load := startJavaWriters(t, conf), startLoad(t, c.hosts[0].address, c.hosts[1].address, c.hosts[2].address)
	java.progress()
	java.progress() // a new JVM is slow

	var afterKill, afterStart, afterOutage []time.Duration
	outages := []func(int){c.freeze, c.unplug, c.partition}
	for round := range rounds {
		victim := c.victim(round%2 == 0)
		time.Sleep(time.Duration(c.random.IntN(100)) * time.Millisecond)
		c.servers[victim].Kill()
		afterKill = append(afterKill, java.progress())
		c.start(victim)
		afterStart = append(afterStart, java.progress())
		if stall := max(afterKill[round], afterStart[round]); stall >= maxStall && *kills > 0 {
			t.Errorf("at %s, kill %d of node %d stalled a write for %v", time.Now().Format(time.TimeOnly), round, victim, stall)
		}
		if every := min(rounds/len(outages), 20); every > 0 && round%every == every-1 {
			outages[len(afterOutage)%len(outages)](c.victim(len(afterOutage)%4 < 3))
			afterOutage = append(afterOutage, java.progress())
		}
	}
	report := func(what string, stalls []time.Duration) {
		if slices.Sort(stalls); len(stalls) > 0 {
			t.Logf("the longest call after each of %d %s: median %v, worst %v", len(stalls), what, stalls[len(stalls)/2], stalls[len(stalls)-1])
		}
	}
	report("kills", afterKill)
	report("restarts", afterStart)
	report(fmt.Sprint("freezes and partitions of ", outage), afterOutage)
	succeed(t, java.input.Close())
	t.Logf("Apache's client read its %d files back", java.answer())
	checkLoad(t, load)
}
