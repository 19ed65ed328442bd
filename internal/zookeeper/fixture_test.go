package zookeeper

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/mesh/meshtest"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

type member struct {
	*Server
	id      mesh.ID
	address string
	hung    *sync.RWMutex // its disk waits while this is locked
}

type ensemble struct {
	network *meshtest.Network
	members []member
}

func startEnsemble(t testing.TB, size int, config Config) *ensemble {
	e := &ensemble{network: meshtest.New(t)}
	var ids []mesh.ID
	for id := mesh.ID(1); int(id) <= size; id++ {
		config.Machine, config.Mesh, ids = new(Machine), e.network.Add(id), append(ids, id)
		hung := new(sync.RWMutex)
		disk := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(errorfs.Op) error {
			hung.RLock()
			defer hung.RUnlock()
			return nil
		}))
		group, err := replog.Open(replog.Config{Name: "zk", Dir: "/zk", FS: disk, Net: config.Mesh, Bootstrap: id == 1, Machine: config.Machine, Version: CommandVersion})
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		must(t, err, listenErr)
		config.Group = group
		server := Start(config)
		t.Cleanup(func() {
			server.Close()
			must(t, group.Close())
		})
		go server.Serve(listener)
		e.members = append(e.members, member{server, id, listener.Addr().String(), hung})
	}
	first := e.members[0].config.Group
	eventually(t, "every member votes", func() bool {
		return first.SetMembers(t.Context(), ids, nil) == nil && len(first.Status().Voters) == size
	})
	return e
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

// rawClient shows every packet, in the order in which it came.
type rawClient struct {
	t testing.TB
	net.Conn
	session wire.Greeting
}

func dial(t testing.TB, address string) *rawClient {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return &rawClient{t: t, Conn: conn}
}

func connect(t testing.TB, m member) *rawClient {
	return dial(t, m.address).greet(wire.Greeting{Timeout: 30_000})
}

func (c *rawClient) greet(hello wire.Greeting) *rawClient {
	c.t.Helper()
	var w wire.Writer
	w.Greeting(&hello, true)
	c.write(w)
	c.session = c.packet().Greeting(false)
	return c
}

func (c *rawClient) write(packets []byte) {
	c.t.Helper()
	_, err := c.Write(packets)
	must(c.t, err)
}

func (c *rawClient) send(requests ...wire.Request) {
	c.t.Helper()
	var w wire.Writer
	for i := range requests {
		w.Request(&requests[i])
	}
	c.write(w)
}

func (c *rawClient) packet() *wire.Reader {
	c.t.Helper()
	r, err := wire.ReadPacket(c, 1<<30)
	must(c.t, err)
	return &r
}

type reply struct {
	xid  int32
	zxid int64
	code wire.Code
	*wire.Reader
}

func (c *rawClient) next() reply {
	c.t.Helper()
	r := c.packet()
	return reply{r.Int32(), r.Int64(), wire.Code(r.Int32()), r}
}

func (c *rawClient) want(code wire.Code, q wire.Request) reply {
	c.t.Helper()
	c.send(q)
	r := c.next()
	if r.xid != q.Xid || r.code != code {
		c.t.Fatalf("op %d on %.40q gives xid %d and code %d, want %d", q.Op, q.Path, r.xid, r.code, code)
	}
	return r
}

func (c *rawClient) do(requests ...wire.Request) (last reply) {
	c.t.Helper()
	for _, q := range requests {
		last = c.want(wire.OK, q)
	}
	return last
}

func (c *rawClient) has(path string) bool {
	c.send(wire.Request{Op: wire.OpExists, Path: path})
	return c.next().code == wire.OK
}

func (c *rawClient) wantEvent(kind wire.EventType, path string) {
	c.t.Helper()
	r := c.next()
	if got, want := fmt.Sprint(r.xid, r.Int32(), r.Int32(), r.Text()), fmt.Sprint(wire.EventXid, kind, 3, path); got != want {
		c.t.Fatalf("got the event %s, want %s", got, want)
	}
}

// wantEnd passes over any packets that are left.
func (c *rawClient) wantEnd() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c); err != nil {
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			c.t.Fatal("the connection stayed open")
		}
	}
}

func create(path string, mode wire.Mode) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, Mode: mode, ACL: wire.OpenACL}
}

func set(path, data string) wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: path, Data: []byte(data), Version: wire.AnyVersion}
}

func remove(path string) wire.Request {
	return wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion}
}

func watching(op wire.Op, path string) wire.Request {
	return wire.Request{Op: op, Path: path, Watch: true}
}

func word(t testing.TB, address, word string) string {
	c := dial(t, address)
	c.write([]byte(word + "\n"))
	answer, err := io.ReadAll(c)
	must(t, err)
	return string(answer)
}

// panicLog is set by anything that is logged as an error.
type panicLog struct{ atomic.Bool }

func (l *panicLog) Write(line []byte) (int, error) {
	l.Store(true)
	return len(line), nil
}

func (l *panicLog) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelError}))
}
