package zookeeper

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

func TestAPipelineKeepsItsOrderThroughAnElection(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 3, Config{})
	c := connect(t, e.members[1])
	c.do(create("/n", wire.Ephemeral))
	const rounds = 300
	xid := func(i int) int32 { return int32(int64(i) + math.MaxInt32 - rounds) } // which passes the largest
	for i := range rounds {
		write, read := set("/n", strconv.Itoa(i)), wire.Request{Xid: xid(3*i + 2), Op: wire.OpGetData, Path: "/n"}
		again := write
		write.Xid, again.Xid = xid(3*i), xid(3*i+1)
		c.send(write, again, read)
	}
	for i := range rounds {
		if i == 10 {
			e.network.Isolate(e.members[0].id)
		}
		first, second, read := c.next(), c.next(), c.next()
		got := fmt.Sprint(first.xid, second.xid, read.xid, second.Stat().Version, string(read.Buffer()))
		if want := fmt.Sprint(xid(3*i), xid(3*i+1), xid(3*i+2), 2*i+2, strconv.Itoa(i)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

// Each read sets a watch. Its reply must come before that watch's event, and show no change whose event has not come.
func TestEventsAndRepliesAgreeWhileAnotherClientWrites(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 1, Config{})
	writer, reader := connect(t, e.members[0]), connect(t, e.members[0])
	writer.do(create("/dir", wire.Persistent), create("/dir/first", wire.Persistent))
	const children = 1500
	go func() {
		var w wire.Writer
		for range children {
			w = w[:0]
			w.Request(new(create("/dir/", wire.PersistentSequential)))
			_, _ = writer.Write(w) // the reader would wait in vain
		}
	}()
	for armed, seen := false, int32(0); seen < 1+children; {
		reader.send(watching(wire.OpGetChildren2, "/dir"))
		r := reader.next()
		if r.xid == wire.EventXid {
			if !armed {
				t.Fatal("an event came before the reply that set its watch")
			}
			armed, r = false, reader.next()
		}
		names, stat := r.Texts(), r.Stat()
		if r.xid != 0 || int(stat.NumChildren) != len(names) || armed && stat.NumChildren != seen {
			t.Fatalf("xid %d shows %d names and %d children, after %d and no event", r.xid, len(names), stat.NumChildren, seen)
		}
		armed, seen = true, stat.NumChildren
	}
}

func TestWatchesAreReplayedAfterAReconnect(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 2, Config{})
	old, other := connect(t, e.members[0]), connect(t, e.members[0])
	zxid := old.do(create("/same", 0), create("/changed", 0), create("/deleted", 0)).zxid
	other.do(set("/changed", "x"), remove("/deleted"), create("/changed/new", 0))
	c := dial(t, e.members[1].address).greet(old.session)
	old.wantEnd()
	c.send(wire.Request{Xid: -8, Op: wire.OpSetWatches2, Rearm: &wire.Rearm{
		Zxid: zxid, Data: []string{"/same", "/changed", "/deleted"}, Absent: []string{"/changed/new", "/later"},
		Children: []string{"/same", "/changed"}, Recursive: []string{"/changed"},
	}})
	c.wantEvent(wire.NodeDataChanged, "/changed")
	c.wantEvent(wire.NodeDeleted, "/deleted")
	c.wantEvent(wire.NodeCreated, "/changed/new")
	c.wantEvent(wire.NodeChildrenChanged, "/changed")
	if r := c.next(); r.xid != -8 {
		t.Fatalf("got xid %d", r.xid)
	}
	other.do(remove("/same"), create("/later", 0), set("/changed/new", "x"))
	c.wantEvent(wire.NodeDeleted, "/same")
	c.wantEvent(wire.NodeCreated, "/later")
	c.wantEvent(wire.NodeDataChanged, "/changed/new")
}

func TestASlowWatcherIsCutOffAndStallsNoOne(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{}).members[0]
	slow, writer := connect(t, m), connect(t, m)
	path := "/" + strings.Repeat("x", 16_000)
	slow.do(wire.Request{Op: wire.OpAddWatch, Path: "/", Recursive: true})
	writer.do(create(path, 0))
	sets := wire.Request{Op: wire.OpMulti}
	for range 60 {
		sets.Steps = append(sets.Steps, set(path, ""))
	}
	for sent := 0; len(m.connections()) > 1; sent++ {
		if writer.do(sets); sent > 200 || m.queued.Load() > 2*maxOutbox {
			t.Fatalf("%d bytes are queued after %d MB of events", m.queued.Load(), sent)
		}
	}
	eventually(t, "its events are dropped", func() bool { return m.queued.Load() == 0 })
}

func TestACrowdedNodeTakesFewWatches(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{}).members[0]
	table, greedy, modest := &m.config.Machine.watches, connect(t, m), connect(t, m)
	table.mu.Lock()
	table.bytes = maxAllWatchBytes
	table.mu.Unlock()
	var watches []wire.Request
	for i := range crowdedWatchBytes / watchOverhead {
		watches = append(watches, watching(wire.OpExists, fmt.Sprint("/absent", i)))
	}
	greedy.send(watches...)
	greedy.wantEnd()
	modest.want(wire.NoNode, watches[0])
	modest.send(create(watches[0].Path, 0))
	modest.wantEvent(wire.NodeCreated, watches[0].Path)
	eventually(t, "no watch is counted", func() bool {
		table.mu.Lock()
		defer table.mu.Unlock()
		return table.bytes == maxAllWatchBytes
	})
}

func TestALongListingStallsNoOne(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{}).members[0]
	c := connect(t, m)
	c.do(create("/dir", 0))
	children := wire.Request{Op: wire.OpMulti}
	for range 10_000 {
		children.Steps = append(children.Steps, create("/dir/", wire.PersistentSequential))
	}
	const multis = 30
	for range multis {
		c.do(children)
	}
	lister := connect(t, m)
	listing := func() (found bool) {
		for _, c := range m.connections() {
			c.out.mu.Lock()
			found = found || c.out.holding
			c.out.mu.Unlock()
		}
		return found
	}
	eventually(t, "a write is answered during a listing", func() bool {
		lister.send(wire.Request{Op: wire.OpGetChildren, Path: "/dir"})
		c.do(set("/dir", "x"))
		during := listing()
		c.do(set("/dir", "y"))
		during = during && listing()
		if names := lister.next().Texts(); len(names) != multis*10_000 {
			t.Fatalf("listed %d", len(names))
		}
		return during
	})
}

func TestBadRequestsCreateNothingAndKeepTheSession(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{}).members[0]
	c, large := connect(t, m), create("/large", 0)
	large.Data = make([]byte, 2<<20)
	c.want(wire.BadArguments, large)
	for _, path := range []string{"", "relative", "//x", "/.", "/\x00", "/\x7f", "/\xff", "/😀", "/" + strings.Repeat("x", wire.MaxPath)} {
		c.want(wire.BadArguments, create(path, 0))
	}
	c.want(wire.BadArguments, create("/mode", 9))
	c.want(wire.BadArguments, create("/ttl", wire.WithTTL))
	c.want(wire.MarshallingError, wire.Request{Op: wire.OpMulti, Steps: []wire.Request{create("/first", 0), {Op: wire.OpGetData}}})
	c.want(wire.Unimplemented, wire.Request{Op: 77})
	c.want(wire.ReconfigDisabled, wire.Request{Op: wire.OpReconfig})
	if c.write([]byte("\x00\x00\x00\x0e\x00\x00\x00\x00\x00\x00\x00\x01\x7f\xff\xff\xff/x")); c.next().code != wire.MarshallingError {
		t.Error("a path that runs past its packet was taken")
	}
	if names := c.do(wire.Request{Op: wire.OpGetChildren, Path: "/"}).Texts(); fmt.Sprint(names) != "[zookeeper]" {
		t.Errorf("the root has %q", names)
	}
	c.write([]byte("\xff\xff\xff\xff"))
	c.wantEnd()
}

func FuzzConnection(f *testing.F) {
	var seed wire.Writer
	for _, q := range []wire.Request{
		create("/a", 0), watching(wire.OpGetChildren, "/a"), {Op: wire.OpMulti, Steps: []wire.Request{create("/a/", wire.EphemeralSequential), set("/a", "x"), remove("/a")}},
		{Op: wire.OpSetWatches2, Rearm: &wire.Rearm{Data: []string{"/a"}, Recursive: []string{"/"}}}, {Op: wire.OpAuth, Path: "digest", Data: []byte("a:b")},
		create(wire.QuotaRoot+"/a", 0), create(wire.QuotaRoot+"/a/"+wire.QuotaLimits, 0), create(wire.QuotaRoot+"/a/"+wire.QuotaStats, 0), {Op: wire.OpSASL}, {Op: wire.OpCloseSession},
	} {
		seed.Request(&q)
	}
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, packets []byte) {
		var log panicLog
		m := startEnsemble(t, 1, Config{Logger: log.logger()}).members[0]
		c := connect(t, m)
		_, _ = c.Write(packets) // it may be cut off meanwhile
		_ = c.Conn.(interface{ CloseWrite() error }).CloseWrite()
		c.wantEnd()
		if !connect(t, m).has("/zookeeper") || log.Load() {
			t.Error("the server is harmed")
		}
	})
}
