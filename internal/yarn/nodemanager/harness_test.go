//go:build linux

package nodemanager_test

import (
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	nodeName    = "127.0.0.1:8041"
	shufflePort = 13562
	patience    = time.Minute
)

var keys = auth.NewKeys([]byte("test"))

// user returns a submitter whose containers run under an account of their own, if the test may switch user.
func user(name, uid string) auth.Principal {
	if os.Geteuid() != 0 {
		return auth.Principal{User: name, Proof: auth.Trusted}
	}
	return auth.Principal{User: name, Proof: auth.Local, Account: uid}
}

var alice, bob = user("alice", "3000011"), user("bob", "3000012")

// A fixture is a node manager beside a cluster that gives it HDFS.
type fixture struct {
	*nodemanager.Manager
	t       testing.TB
	config  nodemanager.Config
	server  *rpc.Server
	address func() string
	health  chan string

	mu     sync.Mutex
	next   int64
	status map[yarnpb.ContainerID]nodemanager.Status
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// localLogs is for tests that need no HDFS, which starts on first use.
var localLogs = conf.Settings{"yarn.log-aggregation-enable": "false"}

func start(t testing.TB, site conf.Settings) *fixture { return startIn(t, t.TempDir(), site) }

func startIn(t testing.TB, dir string, site conf.Settings) *fixture {
	f := &fixture{t: t, health: make(chan string, 100), status: map[yarnpb.ContainerID]nodemanager.Status{}}
	if site["yarn.log-aggregation-enable"] != "false" {
		f.address = nodetest.Start(t, nodetest.Options{}).Address
	}
	launcher, err := launch.New(filepath.Join(dir, "scratch"))
	must(t, err)
	f.config = nodemanager.Config{
		Launcher: launcher, Keys: keys, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)), Dir: filepath.Join(dir, "containers"),
		Host: "127.0.0.1", Port: 8041, HTTPPort: 8042, ShufflePort: shufflePort, Site: site, HDFS: f.connect,
		IsOurs:      func(authority string) bool { return authority == "ours:8020" },
		Tokens:      func(p auth.Principal) []auth.Token { return []auth.Token{{Kind: "ours", Service: p.User}} },
		ClientFiles: func() map[string][]byte { return map[string][]byte{"core-site.xml": []byte("settings")} },
		Health:      func(problem string) { f.health <- problem },
		Report: func(s nodemanager.Status) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if before, known := f.status[s.Grant.ID]; known != s.Ended || before.Ended {
				t.Errorf("%+v was reported after %+v", s, before)
			}
			f.status[s.Grant.ID] = s
		},
	}
	f.open()
	t.Cleanup(func() {
		f.Close()
		must(t, launcher.Close())
		if annex, err := os.Readlink(filepath.Join(f.config.Dir, "annex")); err == nil {
			must(t, os.RemoveAll(annex))
		}
	})
	return f
}

func (f *fixture) open() {
	var err error
	f.Manager, err = nodemanager.Start(f.config)
	must(f.t, err)
	f.server = rpc.NewServer(nil)
	f.Serve(f.server)
	f.ServeLogs(f.server)
}

func (f *fixture) connect(p auth.Principal) *hdfs.Client {
	client, err := hdfs.Connect(context.Background(), hdfs.Options{Cluster: f.address(), User: p.User})
	if err != nil {
		panic(err)
	}
	return client
}

func (f *fixture) files(p auth.Principal) *hdfs.Client {
	client := f.connect(p)
	f.t.Cleanup(func() { _ = client.Close() })
	return client
}

func appID(number int32) yarnpb.AppID { return yarnpb.AppID{Stamp: 1700000000000, Number: number} }

func (f *fixture) grant(p auth.Principal, app int32) token.Grant {
	f.next++
	id := yarnpb.ContainerID{Attempt: yarnpb.AttemptID{App: appID(app), Number: 1}, Number: f.next}
	return token.Grant{ID: id, Node: nodeName, MemoryMB: 512, VCores: 1, Submitter: p, Expires: time.Now().Add(time.Hour)}
}

// script returns a launch context that runs text, escaped as a master must, with its output in the logs.
func script(text string, resources ...*yarnpb.StringLocalResourceMapProto) *yarnpb.ContainerLaunchContextProto {
	escaped := strings.NewReplacer(`\`, `\\`, `$`, `\$`, `"`, `\"`).Replace(text)
	return &yarnpb.ContainerLaunchContextProto{Command: []string{"exec", "1><LOG_DIR>/stdout", "2><LOG_DIR>/stderr;", escaped}, LocalResources: resources}
}

func (f *fixture) until(what string, done func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fixture) await(id yarnpb.ContainerID) (status nodemanager.Status) {
	f.t.Helper()
	f.until("the end of "+id.String(), func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		status = f.status[id]
		return status.Ended
	})
	return status
}

func (f *fixture) as(p auth.Principal) context.Context {
	return rpc.WithCall(f.t.Context(), rpc.Call{Principal: p})
}

func (f *fixture) stdout(grant token.Grant) string {
	text, _ := io.ReadAll(logs.OpenLive(f.as(grant.Submitter), f.server, logs.File{Container: grant.ID, Name: "stdout"}, 0))
	return string(text)
}

// begin returns a container's first output.
func (f *fixture) begin(grant token.Grant, launchContext *yarnpb.ContainerLaunchContextProto) (output string) {
	f.t.Helper()
	must(f.t, f.Launch(grant, launchContext))
	f.until("output", func() bool {
		output = f.stdout(grant)
		return strings.HasSuffix(output, "\n")
	})
	return output
}

// run returns the output of a container that must succeed.
func (f *fixture) run(grant token.Grant, launchContext *yarnpb.ContainerLaunchContextProto) string {
	f.t.Helper()
	must(f.t, f.Launch(grant, launchContext))
	if status := f.await(grant.ID); status.ExitStatus != 0 {
		f.t.Fatalf("exit status %d: %s", status.ExitStatus, status.Diagnostics)
	}
	return strings.TrimSpace(f.stdout(grant))
}

// refusal returns why a container was refused, or failed.
func (f *fixture) refusal(grant token.Grant, launchContext *yarnpb.ContainerLaunchContextProto) string {
	f.t.Helper()
	if err := f.Launch(grant, launchContext); err != nil {
		return err.Error()
	}
	return f.await(grant.ID).Diagnostics
}

func contains(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func missing(path string) func() bool {
	return func() bool {
		_, err := os.Lstat(path)
		return os.IsNotExist(err)
	}
}
