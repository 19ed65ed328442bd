//go:build compat

package compat

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/compat/harness"
)

// hostCluster is three nodes, each on a host of its own, that can run Apache's programs.
type hostCluster struct {
	t       *testing.T
	hosts   []host
	servers []*harness.Server
	home    string
	flags   []string
	conf    string
}

func startHostCluster(t *testing.T, flags ...string) *hostCluster {
	home, err := harness.HadoopHome(t.TempDir())
	succeed(t, err)
	c := &hostCluster{t: t, hosts: newHosts(t, 3), servers: make([]*harness.Server, 3), home: home, conf: t.TempDir()}
	c.flags = slices.Concat(flags, []string{"--trust", "192.0.2.0/24"})
	c.start(0)
	for i := 1; i < len(c.hosts); i++ {
		c.start(i, "--join", run(t, c.hosts[0].hyrax("token")))
	}
	run(t, c.hosts[0].hyrax("env", "--out", c.conf))
	return c
}

func (c *hostCluster) start(i int, more ...string) {
	h := c.hosts[i]
	cmd := h.hyrax(slices.Concat([]string{"up", "--listen", h.address}, c.flags, more)...)
	cmd.Env = append(cmd.Env, "HADOOP_HOME="+c.home)
	server, err := harness.Start(h.dir, cmd)
	c.servers[i] = keep(c.t, server, err)
}

// command runs on the first host, as the nodes' owner, with settings that name every node.
func (c *hostCluster) command(program string, args ...string) *exec.Cmd {
	cmd := c.hosts[0].command(program, args...)
	cmd.Env = append(cmd.Env, "HADOOP_CONF_DIR="+c.conf, "HADOOP_HOME="+c.home)
	return cmd
}

func (c *hostCluster) hyrax(args ...string) *exec.Cmd { return c.command(harness.Binary(), args...) }

// hostIn returns the first host whose address is in the text.
func (c *hostCluster) hostIn(text string) int {
	i := slices.IndexFunc(c.hosts, func(h host) bool { return strings.Contains(text, h.address+":") })
	if i < 0 {
		c.t.Fatalf("no host is named in %q", text)
	}
	return i
}

// background starts a command, and returns the channel that gets its outcome.
func background(cmd *exec.Cmd) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := harness.Output(cmd)
		done <- err
	}()
	return done
}

// awaitWhile polls until a condition holds, and fails the test if a command ends first.
func awaitWhile(t *testing.T, done <-chan error, what string, holds func() bool) {
	t.Helper()
	for deadline := time.After(5 * time.Minute); !holds(); {
		select {
		case err := <-done:
			t.Fatalf("it ended before %s: %v", what, err)
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func yarnFixture(name string) string { return hdfsFixture(filepath.Join("yarn", name)) }
