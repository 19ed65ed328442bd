package mesh

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const handshakeTimeout = 5 * time.Second

// hello opens each stream, after TLS, behind a two-byte length.
type hello struct {
	Service string
	From    Endpoint // the dialer's peer port, so that a node that moved is found again
	Epoch   uint64   `cbor:",omitempty"`
}

// TLS is the Transport between real nodes: one mutually authenticated connection a stream.
type TLS struct {
	Self     Member
	Identity *auth.NodeTLS
	// Epoch changes when a cluster is restored or recovered. Nodes of different epochs do not work together.
	Epoch uint64
	// Connect replaces platform.Dial.
	Connect func(ctx context.Context, address string) (net.Conn, error)
}

// Dial implements Transport.
func (t TLS) Dial(ctx context.Context, to Member, service string) (net.Conn, error) {
	return t.greet(ctx, to.Address(Peer).String(), t.Identity.Client(to.ID.String()), service)
}

func (t TLS) greet(ctx context.Context, address string, config *tls.Config, service string) (net.Conn, error) {
	greeting, err := rpc.Encode(hello{Service: service, From: t.Self.Address(Peer), Epoch: t.Epoch})
	if err != nil {
		return nil, err
	}
	conn, err := t.DialTLS(ctx, address, config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(greeting))), greeting...)); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// DialTLS connects to a node's peer port. Of t it needs only Connect.
func (t TLS) DialTLS(ctx context.Context, address string, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if t.Connect == nil {
		t.Connect = platform.Dial
	}
	socket, err := t.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(platform.Direct(socket), config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("TLS with %s: %w", address, err)
	}
	return promptConn{conn}, nil
}

// Serve delivers streams to node until the listener is closed.
// A connection with no certificate goes to stranger instead, which must close it.
func (t TLS) Serve(listener net.Listener, node *Node, stranger func(net.Conn), log *slog.Logger) {
	config := t.Identity.Server()
	rpc.AcceptLoop(listener, log, func(socket net.Conn) {
		if err := t.admit(tls.Server(platform.Direct(socket), config), node, stranger); err != nil {
			log.Debug("refused a connection to the peer port", "from", socket.RemoteAddr().String(), "reason", err)
			_ = socket.Close()
		}
	})
}

func (t TLS) admit(conn *tls.Conn, node *Node, stranger func(net.Conn)) error {
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // the handshake reports a closed connection
	if err := conn.Handshake(); err != nil {
		return err
	}
	name, proved := auth.PeerName(conn.ConnectionState())
	if !proved {
		stranger(promptConn{conn})
		return nil
	}
	id, err := ParseID(name)
	if err != nil {
		return err
	}
	greeting, err := readHello(conn)
	if err != nil {
		return err
	}
	if greeting.Epoch != t.Epoch && greeting.Service != StandingService {
		return fmt.Errorf("node %s is of epoch %d, and this one of epoch %d", id, greeting.Epoch, t.Epoch)
	}
	_ = conn.SetDeadline(time.Time{})
	node.Deliver(Member{ID: id, Host: greeting.From.Host, Ports: map[Port]int{Peer: greeting.From.Port}}, greeting.Service, promptConn{conn})
	return nil
}

func readHello(r io.Reader) (hello, error) {
	var greeting hello
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return greeting, err
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(r, encoded); err != nil {
		return greeting, err
	}
	err := rpc.Decode(encoded, &greeting)
	return greeting, err
}

// promptConn closes without TLS's farewell, which would block for seconds on a frozen peer.
// Every protocol on the mesh frames its messages, so a cut is still noticed.
type promptConn struct{ *tls.Conn }

func (c promptConn) Close() error { return c.NetConn().Close() }

// MaxPrompt is the most that WritePromptly takes.
const MaxPrompt = 16 << 10

// WritePromptly writes p to a stream from Dial if that needs no waiting, and reports whether it did. It sets the write deadline.
func WritePromptly(stream net.Conn, p []byte) bool {
	const patience = 250 * time.Millisecond // a kernel that is short of memory can go back on its word, which ends the stream
	secure, isTLS := stream.(promptConn)
	if !isTLS || len(p) > MaxPrompt {
		return false
	}
	if socket, canTell := secure.NetConn().(interface{ HasRoom() bool }); !canTell || !socket.HasRoom() || secure.SetWriteDeadline(time.Now().Add(patience)) != nil {
		return false
	}
	_, err := secure.Write(p)
	return err == nil
}
