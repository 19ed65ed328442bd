//go:build compat

package compat

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/compat/harness"
)

func TestMain(m *testing.M) {
	harness.Isolate(func() error {
		flag.Parse()
		var fetches errgroup.Group
		fetches.Go(func() (err error) { // one at a time, since they share Maven's folder
			peers := []string{"hadoop", "zookeeper"}
			if !testing.Short() {
				peers = append(peers, "kafka")
			}
			for _, peer := range peers {
				_, failure := harness.Jars(peer)
				err = errors.Join(err, failure)
			}
			return err
		})
		for _, peer := range []string{"spark", "mrjob", "kazoo", "webhdfs", "yarn-rest"} {
			fetches.Go(func() error {
				_, err := harness.PythonWith(peer)
				return err
			})
		}
		return fetches.Wait()
	})
	os.Exit(m.Run())
}

// startHyrax runs `hyrax up` on the usual ports until the test ends. Tests therefore do not run in parallel.
func startHyrax(t *testing.T, args ...string) *harness.Server {
	t.Helper()
	server, err := harness.StartHyrax(t.TempDir(), args...)
	return keep(t, server, err)
}

// startApache runs Apache Hadoop on the usual ports until the test ends.
func startApache(t *testing.T, options harness.Apache) *harness.Server {
	t.Helper()
	server, err := harness.StartApache(t.TempDir(), options)
	return keep(t, server, err)
}

func keep(t *testing.T, server *harness.Server, err error) *harness.Server {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		server.Stop()
		if t.Failed() {
			t.Logf("the server's output:\n%s", server.Log())
		}
	})
	return server
}

// run returns a command's standard output, and fails the test if the command fails.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := harness.Output(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return output
}
