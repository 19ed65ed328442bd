package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error          { return err }
func errorOf2[T, U any](_ T, _ U, err error) error { return err }

func startCluster(t *testing.T, nodes int) *nodetest.Cluster {
	return nodetest.Start(t, nodetest.Options{Nodes: nodes, SimulatedDisk: true, Configure: func(_ int, config *node.Config) {
		config.Only = node.OnlyZooKeeper
		config.ZooKeeper.MinSessionTimeout, config.ZooKeeper.Passwords = time.Second, map[string]string{"ann": "secret"}
	}})
}

func connect(t *testing.T, config Config) *Client {
	t.Helper()
	c, err := Connect(t.Context(), config)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

func create(t *testing.T, c *Client, paths ...string) {
	t.Helper()
	for _, path := range paths {
		must(t, errorOf(c.Create(t.Context(), path, nil, wire.OpenACL, wire.Persistent)))
	}
}

// cable is a Config.Dial that can be pulled out.
type cable struct {
	mu      sync.Mutex
	pulled  bool
	current net.Conn
}

func (c *cable) dial(ctx context.Context, address string) (_ net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulled {
		return nil, errors.New("the cable is out")
	}
	c.current, err = platform.Dial(ctx, address)
	return c.current, err
}

func (c *cable) pull(out bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulled = out; out {
		_ = c.current.Close()
	}
}

type recorder struct {
	Watcher
	events []string
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Notify = func(e Event) { r.events = append(r.events, fmt.Sprint(e.Type, " ", e.Path)) }
	return r
}

// want takes the events so far, in any order.
func (r *recorder) want(t *testing.T, c *Client, want ...string) {
	t.Helper()
	must(t, c.Sync(t.Context(), "/"))
	c.AwaitNotices()
	if slices.Sort(r.events); !slices.Equal(r.events, want) {
		t.Errorf("got the events %q, want %q", r.events, want)
	}
	r.events = nil
}

func TestClient(t *testing.T) {
	servers := startCluster(t, 1).ZooKeeper()
	ctx, top := t.Context(), connect(t, Config{Servers: servers})
	// Each test has a root of its own.
	rooted := func(t *testing.T, config Config) *Client {
		root := "/" + strings.ReplaceAll(t.Name(), "/", "-")
		if _, found, _ := top.Exists(ctx, root, nil); !found {
			create(t, top, root)
		}
		config.Servers = servers + root
		return connect(t, config)
	}

	t.Run("paths are relative to the root", func(t *testing.T) {
		c := rooted(t, Config{})
		path, err := c.Create(ctx, "/", []byte("x"), wire.OpenACL, wire.EphemeralSequential)
		owned, ownedErr := c.Ephemerals(ctx, "/")
		names, _, namesErr := c.Children(ctx, "/", nil)
		count, countErr := c.Descendants(ctx, "/")
		must(t, err, ownedErr, namesErr, countErr)
		if got := fmt.Sprint(path, owned, names, count); got != "/0000000000[/0000000000] [0000000000] 1" {
			t.Error(got)
		}
	})
	t.Run("multi", func(t *testing.T) {
		c := rooted(t, Config{})
		steps := []wire.Request{Create("/a", []byte("1"), wire.OpenACL, wire.WithTTL, time.Hour), {Op: wire.OpCheck, Path: "/a", Version: 3}, {Op: wire.OpSetData, Path: "/a", Data: []byte("2")}}
		if results, err := c.Multi(ctx, steps...); !errors.Is(err, wire.BadVersion) || results[0].Code != wire.OK || results[2].Code != wire.RuntimeInconsistency {
			t.Errorf("a failed multi gave %v, %v", results, err)
		}
		steps[1].Version = 0
		if results, err := c.Multi(ctx, steps...); err != nil || results[0].Path != "/a" || results[2].Stat.Version != 1 {
			t.Errorf("a multi gave %v, %v", results, err)
		}
		results, err := c.MultiRead(ctx, wire.Request{Op: wire.OpGetChildren, Path: "/b"}, wire.Request{Op: wire.OpGetData, Path: "/a"})
		if err != nil || results[0].Code != wire.NoNode || string(results[1].Data) != "2" {
			t.Errorf("a multiRead gave %v, %v", results, err)
		}
	})
	t.Run("pipelined calls keep their order", func(t *testing.T) {
		c := rooted(t, Config{})
		var calls []*Call
		for version := range int32(3 * maxQueued) {
			calls = append(calls, c.Start(ctx, wire.Request{Op: wire.OpSetData, Path: "/", Version: version}, nil))
		}
		for _, call := range calls {
			must(t, errorOf(call.Wait()))
		}
	})
	t.Run("bad requests are not sent", func(t *testing.T) {
		c := rooted(t, Config{})
		ended, cancel := context.WithCancel(ctx)
		cancel()
		for want, err := range map[string]error{
			"does not start with /": errorOf(c.Create(ctx, "a", nil, wire.OpenACL, wire.Persistent)),
			"over the limit":        errorOf(c.Create(ctx, "/a", make([]byte, 2<<20), wire.OpenACL, wire.Persistent)),
			"canceled":              errorOf(c.Create(ended, "/a", nil, wire.OpenACL, wire.Persistent)),
			"own use":               errorOf(c.Do(ctx, wire.Request{Op: wire.OpSetWatches}, nil)),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if count, err := c.Descendants(ctx, "/"); count != 0 || err != nil {
			t.Errorf("there are %d nodes: %v", count, err)
		}
	})
	t.Run("watches", func(t *testing.T) {
		c, once, always := rooted(t, Config{}), newRecorder(), newRecorder()
		create(t, c, "/a")
		must(t, errorOf2(c.Get(ctx, "/a", &once.Watcher)), errorOf2(c.Children(ctx, "/a", &once.Watcher)), c.AddWatch(ctx, "/", true, &always.Watcher))
		must(t, c.Delete(ctx, "/a", 0))
		create(t, c, "/a")
		must(t, c.RemoveWatches(ctx, "/", wire.RecursiveWatch))
		create(t, c, "/b")
		once.want(t, c, "2 /a")
		always.want(t, c, "1 /a", "2 /a", "7 /")
	})
	t.Run("a new connection has the watches and identities", func(t *testing.T) {
		var link cable
		states := make(chan State, 10)
		c, other, r := rooted(t, Config{Dial: link.dial, OnState: func(s State) { states <- s }}), rooted(t, Config{}), newRecorder()
		must(t, c.AddAuth(ctx, "digest", []byte("bo:pw")), other.AddAuth(ctx, "digest", []byte("bo:pw")))
		must(t, errorOf(c.Create(ctx, "/private", nil, []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}}, wire.Ephemeral)))
		create(t, c, "/tree")
		must(t, errorOf2(c.Get(ctx, "/private", &r.Watcher)), errorOf2(c.Children(ctx, "/", &r.Watcher)), c.AddWatch(ctx, "/tree", true, &r.Watcher))
		long := strings.Repeat("x", 10_000)
		for i := range 120 { // more than one packet holds
			must(t, errorOf2(c.Exists(ctx, fmt.Sprint("/", long, i), &r.Watcher)))
		}
		must(t, errorOf2(c.Exists(ctx, "/new", &r.Watcher)))
		link.pull(true)
		if got := []State{<-states, <-states}; got[1] != Disconnected {
			t.Fatal(got)
		}
		must(t, errorOf(other.Set(ctx, "/private", nil, 0)))
		create(t, other, "/new")
		link.pull(false)
		create(t, c, "/tree/leaf")
		r.want(t, c, "1 /new", "1 /tree/leaf", "3 /private", "4 /")
	})
	t.Run("pings keep a session, and silence ends it", func(t *testing.T) {
		var link cable
		c := rooted(t, Config{Dial: link.dial, Timeout: time.Second})
		time.Sleep(1500 * time.Millisecond)
		create(t, c, "/alive")
		link.pull(true)
		<-c.Done()
		if err := c.Sync(ctx, "/"); !errors.Is(err, wire.SessionExpired) || c.State() != Expired {
			t.Errorf("got %v in state %d", err, c.State())
		}
	})
	t.Run("closing deletes ephemeral nodes", func(t *testing.T) {
		c := rooted(t, Config{})
		must(t, errorOf(c.Create(ctx, "/e", nil, wire.OpenACL, wire.Ephemeral)))
		c.Close()
		if _, found, err := rooted(t, Config{}).Exists(ctx, "/e", nil); found || err != nil || !errors.Is(c.Sync(ctx, "/"), ErrClosed) {
			t.Error(found, err, c.Err())
		}
	})
	t.Run("SASL", func(t *testing.T) {
		c := rooted(t, Config{User: "ann", Password: "secret"})
		if ids, err := c.WhoAmI(ctx); !slices.Contains(ids, wire.ID{Scheme: "sasl", Name: "ann"}) {
			t.Error(ids, err)
		}
		if _, err := Connect(ctx, Config{Servers: servers, User: "ann", Password: "wrong"}); !errors.Is(err, wire.AuthFailed) {
			t.Errorf("a wrong password gave %v", err)
		}
	})
}

func TestSessionMovesToAnotherServer(t *testing.T) {
	cluster := startCluster(t, 3)
	var link cable
	c := connect(t, Config{Servers: cluster.ZooKeeper(), Dial: link.dial})
	must(t, errorOf(c.Create(t.Context(), "/e", nil, wire.OpenACL, wire.Ephemeral)))
	link.mu.Lock()
	first := link.current.RemoteAddr().String()
	link.mu.Unlock()
	cluster.Kill(slices.Index(strings.Split(cluster.ZooKeeper(), ","), first))
	stat, _, err := c.Exists(t.Context(), "/e", nil)
	for errors.Is(err, ErrConnectionLoss) {
		stat, _, err = c.Exists(t.Context(), "/e", nil)
	}
	if err != nil || stat.EphemeralOwner != c.Session() {
		t.Error(stat, err)
	}
}

func TestParseServers(t *testing.T) {
	for text, want := range map[string]string{
		"a":               "[a:2181] ",
		"a:1, [::1],/":    "[a:1 [::1]:2181] ",
		"[::1]:7,::2/x/y": "[[::1]:7 [::2]:2181] /x/y",
		"a:http":          `"a:http" is not a server`,
		"/x":              "names no server",
		"a/x/":            `has the name ""`,
	} {
		addresses, root, err := ParseServers(text)
		if got := fmt.Sprint(addresses, " ", root, err); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

// Whatever a server sends, a call is either answered or still waiting.
func FuzzReplies(f *testing.F) {
	var w wire.Writer
	w.Event(1, wire.NodeCreated, "/a/b")
	mark := w.BeginReply(1, 1, wire.OK)
	w.FailedStep(wire.NoNode)
	w.EndSteps()
	w.End(mark)
	f.Add(int32(wire.OpMulti), []byte(w))
	f.Fuzz(func(t *testing.T, op int32, packets []byte) {
		c := &Client{root: "/a", watches: watchTable{}, end: func(error) {}}
		n := &conn{client: c, in: bufio.NewReader(bytes.NewReader(packets))}
		call := newCall(t.Context(), &wire.Request{Op: wire.Op(op), Rearm: &wire.Rearm{}}, &Watcher{Notify: func(Event) {}})
		n.admit(call)
		for err := error(nil); err == nil; {
			err = n.receive()
		}
		if len(n.sent) == 0 {
			<-call.done
		}
	})
}
