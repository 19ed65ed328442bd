// Package zkload checks ZooKeeper under the fault harness, through a client that we did not write.
package zkload

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/hyrax-data/hyrax/internal/faults"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	register, fence, lockDir = "/register", "/fence", "/lock"
	pause                    = 10 * time.Millisecond
)

var open = zk.WorldACL(zk.PermAll)

// attempt is a read if it has no value, and otherwise a write that expects a version.
type attempt struct {
	value    string
	expected int32
}

// content is the register's state, and what an attempt is told of it. A write that fails is told nothing.
type content struct {
	value   string
	version int32
}

func step(now content, a attempt) (next, answer content) {
	switch {
	case a.value == "":
		return now, now
	case a.expected != now.version:
		return now, content{}
	}
	return content{a.value, now.version + 1}, content{a.value, now.version + 1}
}

type load struct {
	t             *testing.T
	ctx           context.Context
	addresses     []string
	history       faults.History[attempt, content]
	writes, holds atomic.Int64
	abandoned     atomic.Int64 // sessions
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

// connect returns a client, and the function that ends it as a crash would: its session is left to expire.
func (l *load) connect() (conn *zk.Conn, crash func()) {
	alive, end := context.WithCancel(l.t.Context())
	conn, _, err := zk.Connect(l.addresses, 4*time.Second, zk.WithLogger(quiet{}), zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(alive, network, address)
		if err == nil {
			context.AfterFunc(alive, func() { _ = socket.Close() })
		}
		return socket, err
	}))
	if err != nil {
		panic(err) // the addresses are numbers
	}
	return conn, func() {
		end()
		time.Sleep(pause)
		conn.Close()
	}
}

func (l *load) race(name string) {
	conn, crash := l.connect()
	defer crash()
	for i := 0; wait.Sleep(l.ctx, pause); i++ {
		answer := l.history.Observe(attempt{})
		_, syncErr := conn.Sync(register)
		data, stat, err := conn.Get(register)
		if syncErr != nil || err != nil {
			continue
		}
		answer(content{string(data), stat.Version})
		write := attempt{fmt.Sprint(name, "-", i), stat.Version}
		answer = l.history.Begin(write)
		if stat, err = conn.Set(register, []byte(write.value), write.expected); err == nil {
			answer(content{write.value, stat.Version})
			l.writes.Add(1)
		} else if errors.Is(err, zk.ErrBadVersion) {
			answer(content{})
		}
	}
}

// contend takes the lock again and again, and now and then crashes with it.
func (l *load) contend() {
	const turns = 60
	for l.ctx.Err() == nil {
		conn, crash := l.connect()
		for turn := 1; turn <= turns && l.ctx.Err() == nil; {
			if l.hold(conn, turn < turns) == nil {
				turn++
			} else {
				for l.ctx.Err() == nil && withdraw(conn) != nil {
					wait.Sleep(l.ctx, pause)
				}
			}
		}
		l.abandoned.Add(1)
		crash()
	}
}

// withdraw deletes any node that a call with no answer has left in the queue.
func withdraw(conn *zk.Conn) error {
	names, _, err := conn.Children(lockDir)
	for _, name := range names {
		found, stat, statErr := conn.Exists(lockDir + "/" + name)
		if err = errors.Join(err, statErr); found && stat.EphemeralOwner == conn.SessionID() {
			err = errors.Join(err, conn.Delete(lockDir+"/"+name, -1))
		}
	}
	return err
}

// hold's fencing number is the zxid that made its node. It stores that only if the node is still there.
func (l *load) hold(conn *zk.Conn, release bool) error {
	own, err := conn.Create(lockDir+"/", nil, zk.FlagEphemeral|zk.FlagSequence, open)
	for first := false; err == nil && !first; {
		var names []string
		if names, _, err = conn.Children(lockDir); err == nil && !slices.Contains(names, own[len(lockDir)+1:]) || !wait.Sleep(l.ctx, pause) {
			return zk.ErrSessionExpired
		}
		first = err == nil && lockDir+"/"+slices.Min(names) == own
	}
	if err != nil {
		return err
	}
	_, node, nodeErr := conn.Get(own)
	data, stat, err := conn.Get(fence)
	if err = errors.Join(nodeErr, err); err != nil {
		return err
	}
	results, err := conn.Multi(&zk.CheckVersionRequest{Path: own}, &zk.SetDataRequest{Path: fence, Data: fmt.Append(nil, node.Czxid), Version: stat.Version})
	if last, _ := strconv.ParseInt(string(data), 10, 64); err == nil && last >= node.Czxid || len(results) == 2 && errors.Is(results[1].Error, zk.ErrBadVersion) {
		l.t.Errorf("the holder with the number %d came after %d, or beside another: %v", node.Czxid, last, err)
	}
	if err == nil && release {
		l.holds.Add(1)
		err = conn.Delete(own, -1)
	}
	return err
}

func (l *load) work() error {
	writes := l.writes.Load() + 10
	return storm.Eventually(l.ctx, func(context.Context) error {
		if l.writes.Load() < writes {
			return errors.New("no writes are answered")
		}
		return nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStorms(t *testing.T) {
	t.Parallel()
	faults.EachSeed(t, 2, func(t *testing.T, seed uint64) {
		nodes := []int{3, 3, 1, 4}[seed%4]
		c := storm.Start(t, seed, nodes)
		c.Target = "zookeeper"
		ctx, stop := context.WithCancel(t.Context())
		l := &load{t: t, ctx: ctx}
		for i := range nodes {
			l.addresses = append(l.addresses, c.ZooKeeperAddress(i))
		}
		conn, crash := l.connect()
		for _, path := range []string{register, fence, lockDir} {
			_, err := conn.Create(path, []byte("0"), 0, open)
			must(t, err)
		}
		crash()
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop()
		for i := range 3 {
			clients.Go(func() { l.race(strconv.Itoa(i)) })
			clients.Go(l.contend)
		}
		must(t, c.Rage(5, l.work))
		must(t, c.Settle())
		must(t, l.work())
		stop()
		clients.Wait()

		c.CutPower(c.Present()...)
		must(t, c.Settle())
		conn, crash = l.connect()
		must(t, storm.Eventually(t.Context(), func(context.Context) error {
			answer := l.history.Observe(attempt{})
			data, stat, err := conn.Get(register)
			names, _, listErr := conn.Children(lockDir)
			if err = errors.Join(err, listErr); err != nil || len(names) > 0 {
				return errors.Join(err, fmt.Errorf("%q have outlived their sessions", names))
			}
			answer(content{string(data), stat.Version})
			return nil
		}))
		crash()
		must(t, faults.Linearizable(&l.history, content{value: "0"}, step))
		must(t, c.Agree())
		if t.Logf("%d writes, %d turns with the lock, %d crashed clients", l.writes.Load(), l.holds.Load(), l.abandoned.Load()); l.holds.Load() == 0 {
			t.Error("no one held the lock")
		}
	})
}
