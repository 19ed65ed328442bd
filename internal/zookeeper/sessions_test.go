package zookeeper

import (
	"testing"
	"time"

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
	live.do(create("/live", wire.Ephemeral))
	silent.do(create("/silent", wire.Ephemeral))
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
