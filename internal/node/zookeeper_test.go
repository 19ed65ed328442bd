package node

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// session is a ZooKeeper session that makes one call at a time.
type session struct {
	t    *testing.T
	conn net.Conn
	zxid int64
}

func openSession(t *testing.T, n *Node) *session {
	t.Helper()
	conn, err := net.Dial("tcp", n.Status().ZooKeeper[0].String())
	must(t, err)
	return greet(t, conn)
}

func greet(t *testing.T, conn net.Conn) *session {
	t.Cleanup(func() { _ = conn.Close() })
	s, packet := &session{t: t, conn: conn}, wire.Writer{}
	packet.Greeting(&wire.Greeting{Timeout: 40_000, Password: make([]byte, wire.PasswordSize)}, true)
	s.exchange(packet)
	return s
}

func (s *session) exchange(packet []byte) wire.Reader {
	s.t.Helper()
	must(s.t, s.conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := s.conn.Write(packet)
	must(s.t, err)
	var length uint32
	must(s.t, binary.Read(s.conn, binary.BigEndian, &length))
	body := make([]byte, length)
	_, err = io.ReadFull(s.conn, body)
	must(s.t, err)
	return wire.NewReader(body)
}

func (s *session) call(q wire.Request) wire.Code {
	s.t.Helper()
	var packet wire.Writer
	packet.Request(&q)
	reply := s.exchange(packet)
	_, s.zxid = reply.Int32(), reply.Int64()
	return wire.Code(reply.Int32())
}

func (s *session) create(path string, mode wire.Mode) *session {
	s.t.Helper()
	if code := s.call(wire.Request{Op: wire.OpCreate, Path: path, ACL: wire.OpenACL, Mode: mode}); code != wire.OK {
		s.t.Fatalf("create %s: %v", path, code)
	}
	return s
}

func (s *session) expect(want wire.Code, paths ...string) *session {
	s.t.Helper()
	for _, path := range paths {
		if code := s.call(wire.Request{Op: wire.OpExists, Path: path}); code != want {
			s.t.Fatalf("%s gives %d, want %d", path, code, want)
		}
	}
	return s
}

func TestRestoreAndRecoveryEndSessionsAndRaiseZxids(t *testing.T) {
	t.Parallel()
	for _, only := range []string{"", OnlyZooKeeper} {
		config := Config{Dir: t.TempDir(), Only: only}
		n := start(t, config)
		s := openSession(t, n).create("/before", wire.Persistent).create("/ephemeral", wire.Ephemeral)
		file, err := n.Backup(t.Context(), t.TempDir())
		must(t, err)
		s.create("/after", wire.Persistent)
		for _, step := range []struct {
			dir, backup string
			after       wire.Code
		}{{config.Dir, "", wire.OK}, {t.TempDir(), file, wire.NoNode}} {
			n.Close()
			done, err := Recover(t.Context(), Config{Dir: step.dir}, Recovery{Backup: step.backup})
			must(t, err)
			n = start(t, Config{Dir: step.dir})
			now := openSession(t, n).expect(wire.OK, "/before").expect(step.after, "/after").expect(wire.NoNode, "/ephemeral")
			if now.zxid <= s.zxid+1<<20 || n.Status().Only != only || done.Only != only {
				t.Errorf("the zxid went from %#x to %#x, and the node is %+v", s.zxid, now.zxid, n.Status())
			}
		}
	}
}

func TestRecoveryMindsANewerTree(t *testing.T) {
	t.Parallel()
	first := start(t, Config{Dir: t.TempDir(), Only: OnlyZooKeeper})
	nodes, join := []*Node{first}, joinToken(t, first, 2, time.Hour)
	for range 2 {
		nodes = append(nodes, start(t, Config{Dir: t.TempDir(), Only: OnlyZooKeeper, Join: join}))
	}
	nodes[2].Close()
	openSession(t, first).create("/later", wire.Persistent)
	nodes[1].Close()
	eventually(t, func() bool { return first.tree.Status().Leader == 0 })
	if _, err := Recover(t.Context(), nodes[2].config, Recovery{}); err == nil || !strings.Contains(err.Error(), "newer metadata") {
		t.Fatalf("a recovery on the node that lags gave %v", err)
	}
	first.Close()
	_, err := Recover(t.Context(), first.config, Recovery{})
	must(t, err)
	first = start(t, first.config)
	rejoined := start(t, Config{Dir: nodes[2].config.Dir, Join: joinToken(t, first, 1, time.Hour)})
	openSession(t, rejoined).expect(wire.OK, "/later")
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("waited in vain")
		}
	}
}

func TestUnlikeNodesAreRefused(t *testing.T) {
	t.Parallel()
	full, alone := start(t, Config{Dir: t.TempDir()}), start(t, Config{Dir: t.TempDir(), Only: OnlyZooKeeper})
	if ports := slices.Sorted(maps.Keys(alone.listeners)); !slices.Equal(ports, []mesh.Port{mesh.Peer, mesh.ZooKeeper}) {
		t.Errorf("an ensemble alone opens %v", ports)
	}
	for _, unwanted := range []string{scratchFolder, "store/namespace", "store/blocks"} {
		if _, err := os.Stat(filepath.Join(alone.config.Dir, unwanted)); err == nil {
			t.Errorf("an ensemble alone has %s", unwanted)
		}
	}
	refused(t, Config{Dir: t.TempDir(), Only: "hdfs"}, "Give --only zookeeper")
	toFull, toAlone := joinToken(t, full, 1, time.Hour), joinToken(t, alone, 1, time.Hour)
	refused(t, Config{Dir: t.TempDir(), Join: toFull, Only: OnlyZooKeeper}, "Leave out --only")
	refused(t, Config{Dir: t.TempDir(), Join: toAlone}, "Add --only zookeeper")
	start(t, Config{Dir: t.TempDir(), Join: toAlone, Only: OnlyZooKeeper}) // the refusal did not spend the token

	full.Close()
	before := contents(t, full.config.Dir)
	refused(t, Config{Dir: full.config.Dir, Only: OnlyZooKeeper}, "Leave out --only")
	if !maps.Equal(before, contents(t, full.config.Dir)) {
		t.Error("the directory was changed")
	}
}

func TestZooKeeperOverTLSAlone(t *testing.T) {
	source := httptest.NewTLSServer(nil) // of a certificate, and of a client's trust in it
	source.Close()
	n := start(t, Config{Dir: t.TempDir(), Only: OnlyZooKeeper, ZooKeeper: ZooKeeperConfig{
		TLS: &tls.Config{Certificates: source.TLS.Certificates}, TLSOnly: true,
	}})
	status := n.Status()
	if len(status.ZooKeeper) != 0 || len(status.SecureZooKeeper) != 1 {
		t.Fatalf("got %+v", status)
	}
	conn, err := tls.Dial("tcp", status.SecureZooKeeper[0].String(), source.Client().Transport.(*http.Transport).TLSClientConfig)
	must(t, err)
	greet(t, conn).create("/secure", wire.Persistent)
}
