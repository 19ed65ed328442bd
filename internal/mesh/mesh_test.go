package mesh

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

var whoAmI = rpc.Native[struct{}, ID]("test", "whoAmI")

func startNode(t *testing.T, secret string, id ID) *Node {
	listener, err := platform.Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	identity, err := auth.NewKeys([]byte(secret)).NodeTLS(id.String())
	if err != nil {
		t.Fatal(err)
	}
	self := Member{ID: id, Host: "127.0.0.1", Ports: map[Port]int{Peer: int(platform.AddrPort(listener.Addr()).Port())}}
	transport := TLS{Self: self, Identity: identity}
	n := New(self, transport, nil)
	whoAmI.Handle(n.Server(), func(ctx context.Context, _ *struct{}) (*ID, error) { return new(CallerOf(ctx)), nil })
	n.Start()
	go transport.Serve(listener, n, func(conn net.Conn) { _ = conn.Close() }, slog.New(slog.DiscardHandler))
	t.Cleanup(func() {
		_ = listener.Close()
		n.Close()
	})
	return n
}

func TestNodesKnowWhoCalls(t *testing.T) {
	one, two := startNode(t, "secret", 1), startNode(t, "secret", 2)
	one.Learn(two.self) // two learns where one is only from being called
	for _, c := range []struct {
		from *Node
		to   ID
	}{{one, 2}, {two, 1}, {one, 1}} {
		if got, err := whoAmI.Call(t.Context(), c.from.To(c.to), &struct{}{}); err != nil || *got != c.from.Self() {
			t.Errorf("%s to %s: got %v, %v", c.from.Self(), c.to, got, err)
		}
	}
}

func TestOnlyTheRightNodeIsReached(t *testing.T) {
	one, two, foreign := startNode(t, "secret", 1), startNode(t, "secret", 2), startNode(t, "other", 3)
	misplaced := two.self
	misplaced.ID = 4
	one.Learn(foreign.self, misplaced)
	for _, to := range []ID{3, 4, 5} {
		if got, err := whoAmI.Call(t.Context(), one.To(to), &struct{}{}); err == nil {
			t.Errorf("a call to node %s was answered: %v", to, got)
		}
	}
}

func TestForeignCertificateGetsNoStream(t *testing.T) {
	member, foreign := startNode(t, "secret", 1), startNode(t, "other", 2)
	config := foreign.transport.(TLS).Identity.Client(member.Self().String())
	config.InsecureSkipVerify = true // this client does not mind whom it reaches
	client := rpc.NewClient(rpc.ClientConfig{
		Addresses: []string{member.self.Address(Peer).String()},
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return TLS{Self: foreign.self}.greet(ctx, address, config, callService)
		},
	})
	defer client.Close()
	if got, err := whoAmI.Call(t.Context(), client, &struct{}{}); err == nil {
		t.Errorf("a foreign node was served as %v", got)
	}
}

func TestPromptWritesStopShortOfWaitingAndLoseNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells whether a socket has room")
	}
	one, two := startNode(t, "secret", 1), startNode(t, "secret", 2)
	one.Learn(two.self)
	near, err := one.Dial(t.Context(), 2, "slow")
	if err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	far, err := two.Listen("slow").Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer far.Close()
	var want []byte
	for piece := make([]byte, MaxPrompt); WritePromptly(near, piece); piece[0]++ {
		want = append(want, piece...)
	}
	if len(want) == 0 {
		t.Fatal("an idle stream took nothing")
	}
	go func() {
		_ = near.SetWriteDeadline(time.Time{})
		_, _ = near.Write([]byte("end"))
		_ = near.Close()
	}()
	if got, _ := io.ReadAll(far); !bytes.Equal(got, append(want, "end"...)) {
		t.Errorf("got %d bytes after %d prompt ones", len(got), len(want))
	}
}

func FuzzHello(f *testing.F) {
	f.Add([]byte("\x00\x0b\xa1\x67Service\x61a"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if greeting, err := readHello(bytes.NewReader(stream)); err == nil && len(greeting.Service) > len(stream) {
			t.Fatalf("%q gave %+v", stream, greeting)
		}
	})
}

func TestAddressFor(t *testing.T) {
	plain := Member{ID: 1, Host: "192.0.2.1", Ports: map[Port]int{Data: 9866}}
	remapped := plain
	remapped.AdvertisedHost, remapped.AdvertisedPorts = "example.com", map[Port]int{Data: 19866}
	client := rpc.Call{Local: netip.MustParseAddrPort("127.0.0.1:8020")}
	task := rpc.Call{Local: client.Local, Principal: auth.Principal{Task: true}}
	for name, c := range map[string]struct {
		member Member
		call   rpc.Call
		entry  ID
		want   string
	}{
		"the entry node":  {plain, client, 1, "127.0.0.1:9866"},
		"another node":    {plain, client, 2, "192.0.2.1:9866"},
		"remapped":        {remapped, client, 1, "example.com:19866"},
		"a task":          {remapped, task, 1, "192.0.2.1:9866"},
		"the Unix socket": {remapped, rpc.Call{}, 1, "192.0.2.1:9866"},
	} {
		if got := c.member.AddressFor(Data, c.call, c.entry).String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
