package platform

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func connectedPair(t *testing.T, address string) (client, server net.Conn) {
	t.Helper()
	listener, err := Listen(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if !strings.HasPrefix(address, UnixPrefix) {
		address = listener.Addr().String()
	}
	if client, err = Dial(t.Context(), address); err != nil {
		t.Fatal(err)
	}
	if server, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return client, server
}

func TestSocketOwner(t *testing.T) {
	deep := filepath.Join(t.TempDir(), strings.Repeat("d", 200))
	if err := os.Mkdir(deep, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{"127.0.0.1:0", "127.0.0.2:0", UnixPrefix + filepath.Join(deep, "socket")} {
		_, server := connectedPair(t, address)
		if uid, err := SocketOwner(server); err != nil || int(uid) != os.Geteuid() {
			t.Errorf("%s: got uid %d, %v", address, uid, err)
		}
	}
}

// The kernel reports root as the owner of a closed socket.
func TestClosedSocketHasNoOwner(t *testing.T) {
	client, server := connectedPair(t, "127.0.0.1:0")
	_ = client.Close()
	_, _ = io.Copy(io.Discard, server)
	if uid, err := SocketOwner(server); !errors.Is(err, ErrNotLocal) {
		t.Errorf("got uid %d, %v", uid, err)
	}
}

// A look-up that finds no connection falls back to a listener on the same port.
func TestListenerIsNotTakenForTheClient(t *testing.T) {
	listener, err := Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if uid, err := tcpOwner(AddrPort(listener.Addr()), netip.MustParseAddrPort("127.0.0.1:1")); !errors.Is(err, ErrNotLocal) {
		t.Errorf("got uid %d, %v", uid, err)
	}
}
