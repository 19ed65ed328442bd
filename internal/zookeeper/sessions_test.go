package zookeeper

import (
	"net"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

var ping = wire.Request{Xid: wire.PingXid, Op: wire.OpPing}

func TestOnlyASilentSessionExpires(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	e := startEnsemble(t, 3, Config{Tick: timeout / 2})
	live, began := dial(t, e.members[1].address).greet(wire.Greeting{}), time.Now()
	silent := dial(t, e.members[2].address).greet(wire.Greeting{Timeout: 1})
	if silent.session.Timeout != int32(timeout.Milliseconds()) {
		t.Errorf("the timeout is %d", silent.session.Timeout)
	}
	silent.do(create("/silent", wire.Ephemeral))
	live.do(create("/live", wire.Ephemeral)) // last, so that its node has both
	e.network.Isolate(e.members[0].id)
	eventually(t, "the silent session expires", func() bool { return !live.has("/silent") })
	if time.Since(began) < timeout {
		t.Errorf("it expired after %v", time.Since(began))
	}
	silent.wantEnd()
	if again := dial(t, e.members[1].address).greet(silent.session); again.session.Timeout != 0 || again.session.Session != 0 {
		t.Errorf("it came back as %+v", again.session)
	}
	e.network.Heal() // the old leader has heard from neither
	for healed := time.Now(); time.Since(healed) < timeout; time.Sleep(timeout / 10) {
		live.do(ping)
	}
	if !live.has("/live") {
		t.Error("a session that was in touch lost its node")
	}
}

func TestASessionWithManyNodesEndsInSteps(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 3, Config{MinSessionTimeout: 2 * time.Second})
	watcher := connect(t, e.members[1])
	fill := func(c *rawClient) {
		nodes := wire.Request{Op: wire.OpMulti}
		for range 2*tree.DrainStep + 1 {
			nodes.Steps = append(nodes.Steps, create("/dir/", wire.EphemeralSequential))
		}
		c.do(nodes)
	}
	children := func() int {
		return len(watcher.do(wire.Request{Op: wire.OpSync, Path: "/"}, wire.Request{Op: wire.OpGetChildren, Path: "/dir"}).Texts())
	}
	before := watcher.do(create("/dir", 0), create("/dir/lasting", 0)).zxid
	closing := connect(t, e.members[2])
	fill(closing)
	if steps := closing.do(wire.Request{Op: wire.OpCloseSession}).zxid - before - 2; steps != 3 || children() != 1 {
		t.Errorf("after %d steps there are %d nodes", steps, children())
	}
	fill(dial(t, e.members[2].address).greet(wire.Greeting{}))
	eventually(t, "a silent one's nodes go", func() bool { return children() == 1 })

	halfway := connect(t, e.members[2])
	fill(halfway)
	var step command
	must(t, e.members[2].config.Group.ReadLocal(func(r replog.Reader) error {
		step.kind = drainSession
		(&tree.View{Reader: r}).LoadSession(halfway.session.Session, &step.session)
		return nil
	}))
	_, err := e.members[2].config.Group.Propose(t.Context(), step.proposal(true))
	if must(t, err); dial(t, e.members[1].address).greet(halfway.session).session.Timeout != 0 {
		t.Error("a session that has lost some of its nodes came back")
	}
	e.network.Isolate(e.members[0].id)
	eventually(t, "a new leader finishes the work", func() bool { return children() == 1 })
}

func TestAGreetingThatWasAbandonedTakesNoSession(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("only Linux tells that a client has hung up")
	}
	var frozen sync.Mutex
	m := startEnsemble(t, 1, Config{Admit: func(net.Conn) error {
		frozen.Lock()
		defer frozen.Unlock()
		return nil
	}}).members[0]
	c := connect(t, m)
	var hello wire.Writer
	hello.Greeting(&c.session, true)
	frozen.Lock()
	abandoned := dial(t, m.address)
	abandoned.write(hello)
	must(t, abandoned.Conn.(*net.TCPConn).CloseWrite())
	frozen.Unlock()
	abandoned.wantEnd()
	c.do(create("/still-mine", wire.Ephemeral))
}

func TestASessionNeedsItsPasswordAndItsEnsemble(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{}).members[0]
	c := connect(t, m)
	hello := c.session
	hello.LastZxid = c.do(create("/n", wire.Ephemeral)).zxid
	if empty := dial(t, startEnsemble(t, 1, Config{}).members[0].address).greet(hello); empty.session.Timeout != 0 {
		t.Errorf("an empty server gave %+v", empty.session)
	}
	hello.Password = make([]byte, wire.PasswordSize)
	if thief := dial(t, m.address).greet(hello); thief.session.Timeout != 0 || !c.has("/n") {
		t.Errorf("a wrong password gave %+v", thief.session)
	}
	c.do(wire.Request{Op: wire.OpCloseSession})
	if c.wantEnd(); connect(t, m).has("/n") {
		t.Error("a node outlived its session")
	}
}

func TestANodeThatIsCutOffTurnsClientsAway(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 3, Config{})
	staying, moving := connect(t, e.members[2]), connect(t, e.members[0])
	e.network.Isolate(e.members[2].id)
	hello := moving.session
	hello.LastZxid = moving.do(create("/n", 0)).zxid
	var w wire.Writer
	w.Greeting(&hello, true)
	turned := dial(t, e.members[2].address)
	turned.write(w)
	if n, _ := turned.Read(make([]byte, 1)); n > 0 {
		t.Error("a node that lags answered a client that is ahead")
	}
	staying.wantEnd()
	if got := word(t, e.members[2].address, "srvr"); got != "This ZooKeeper instance is not currently serving requests\n" {
		t.Error(got)
	}
}

func TestAClientThatIsCutOffKnowsBeforeItsSessionExpires(t *testing.T) {
	t.Parallel()
	const timeout = time.Second // shorter than it takes a node to miss its leader
	e := startEnsemble(t, 3, Config{MinSessionTimeout: timeout})
	holder, rival := dial(t, e.members[2].address).greet(wire.Greeting{}), connect(t, e.members[1])
	holder.do(create("/lock", wire.Ephemeral))
	rival.do(create("/other", 0)) // so that its node has the lock too
	e.network.Isolate(e.members[2].id)
	eventually(t, "the lock is free", func() bool { return !rival.has("/lock") })
	must(t, holder.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	holder.wantEnd()
}

func TestALeaderWhoseDiskHangsLetsGoOfItsClientsInTime(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 3, Config{})
	holder, rival := dial(t, e.members[0].address).greet(wire.Greeting{}), connect(t, e.members[1])
	holder.do(create("/lock", wire.Ephemeral))
	e.members[0].hung.Lock()
	defer e.members[0].hung.Unlock()
	rival.do(create("/other", 0))
	eventually(t, "the lock is free", func() bool { return !rival.has("/lock") })
	must(t, holder.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if holder.wantEnd(); word(t, e.members[0].address, "isro") != "null" {
		t.Error("it says that it serves")
	}
}

func TestContainersAndTimedNodesAreSwept(t *testing.T) {
	t.Parallel()
	c := connect(t, startEnsemble(t, 1, Config{SweepInterval: 10 * time.Millisecond}).members[0])
	timed := func(path string, ttl int64) wire.Request {
		return wire.Request{Op: wire.OpCreateTTL, Path: path, Mode: wire.WithTTL, TTL: ttl, ACL: wire.OpenACL}
	}
	c.do(create("/unused", wire.Container), create("/full", wire.Container), create("/full/child", 0), timed("/long", 1e6))
	c.do(create("/outer", wire.Container), create("/outer/inner", wire.Container), timed("/outer/inner/short", 1))
	eventually(t, "all three go", func() bool { return !c.has("/outer") })
	if !c.has("/unused") || !c.has("/full") || !c.has("/long") {
		t.Error("a node went too soon")
	}
}
