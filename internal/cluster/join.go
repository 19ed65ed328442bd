package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	tokenPrefix       = "hyrax1_"
	maxTokenAddresses = 3
	ticketSize        = 16

	// A machine that has proved nothing gets this long, and may send this much.
	strangerTimeout = 15 * time.Second
	strangerBytes   = 4 << 10
)

var joinMethod = rpc.Native[joinRequest, Welcome](protocol, "join")

type joinRequest struct {
	Ticket [ticketSize]byte
	Only   string `cbor:",omitempty"` // see Config
}

// Welcome is what a machine needs to be a member.
type Welcome struct {
	Secret  []byte
	Members []mesh.Member
	Epoch   uint64
	Only    string `cbor:",omitempty"`
}

// JoinToken lets a machine find a cluster, recognise it, and be let in.
type JoinToken struct {
	_         struct{} `cbor:",toarray"`
	Addresses []string // of members' peer ports
	Pin       auth.Pin
	Ticket    [ticketSize]byte
	Epoch     uint64 `cbor:"-"` // it follows the array, unless it is zero
}

// String returns the token as one word: a prefix, then base64 of its CBOR and a CRC-32.
func (t JoinToken) String() string {
	encoded, _ := rpc.Encode(t) // plain data always encodes
	if t.Epoch != 0 {
		epoch, _ := rpc.Encode(t.Epoch)
		encoded = append(encoded, epoch...)
	}
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(encoded, crc32.ChecksumIEEE(encoded)))
}

// ParseJoinToken reverses String. It ignores the space and line breaks that copying adds.
func ParseJoinToken(text string) (JoinToken, error) {
	var t JoinToken
	body, prefixed := strings.CutPrefix(strings.Join(strings.Fields(text), ""), tokenPrefix)
	raw, err := base64.RawURLEncoding.DecodeString(body)
	end := len(raw) - crc32.Size
	if !prefixed || err != nil || end < 0 || binary.BigEndian.Uint32(raw[end:]) != crc32.ChecksumIEEE(raw[:end]) ||
		!t.decode(raw[:end]) {
		return JoinToken{}, errors.New("that is not a whole join token.\nRun `hyrax token` on a member, and copy all of the word that starts with " + tokenPrefix)
	}
	return t, nil
}

func (t *JoinToken) decode(encoded []byte) bool {
	decoder := rpc.NewDecoder(bytes.NewReader(encoded))
	return decoder.Decode(t) == nil && len(t.Addresses) > 0 && (decoder.NumBytesRead() == len(encoded) || decoder.Decode(&t.Epoch) == nil)
}

// IssueToken returns a token that admits the given number of machines within its lifetime.
func (c *Cluster) IssueToken(ctx context.Context, uses int, lifetime time.Duration) (JoinToken, error) {
	if uses < 1 || lifetime <= 0 {
		return JoinToken{}, errors.New("a join token needs at least one use and some time: raise --uses or --ttl")
	}
	t := JoinToken{Pin: c.config.Pin, Epoch: c.config.Epoch, Addresses: []string{c.self.Address(mesh.Peer).String()}}
	_, _ = rand.Read(t.Ticket[:]) // never fails
	roster, _ := c.Roster()
	for _, member := range roster.Members {
		if member.ID != c.self.ID && slices.Contains(roster.Voters, member.ID) && len(t.Addresses) < maxTokenAddresses {
			t.Addresses = append(t.Addresses, member.Address(mesh.Peer).String())
		}
	}
	return t, c.propose(ctx, command{Issue: &issue{Ticket: sha256.Sum256(t.Ticket[:]), Uses: uses, Lifetime: lifetime}})
}

// Join spends the token. The machine becomes a member when its node announces itself.
func (t JoinToken) Join(ctx context.Context, only string) (*Welcome, error) {
	client := rpc.NewClient(rpc.ClientConfig{
		Addresses: t.Addresses,
		Remedy:    "Check that the member runs, and that its --listen is an address that this machine can reach",
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return mesh.TLS{}.DialTLS(ctx, address, t.Pin.Client())
		},
	})
	defer client.Close()
	welcome, err := joinMethod.Call(ctx, client, &joinRequest{Ticket: t.Ticket, Only: only})
	if err != nil {
		return nil, err
	}
	return welcome, checkAlike(welcome.Only, only) // an older member does not
}

func checkAlike(cluster, machine string) error {
	switch cluster {
	case machine:
		return nil
	case "":
		return errors.New("its nodes run every service, and all must be alike.\nLeave out --only")
	}
	return fmt.Errorf("its nodes run only %s, and all must be alike.\nAdd --only %[1]s", cluster)
}

// ServeStranger serves a connection to the peer port that came with no certificate. All that it can do is join.
func (c *Cluster) ServeStranger(conn net.Conn) {
	defer time.AfterFunc(strangerTimeout, func() { _ = conn.Close() }).Stop()
	c.strangers.ServeConn(limitedConn{conn, io.LimitReader(conn, strangerBytes)}, anyone{})
}

func (c *Cluster) admit(ctx context.Context, request *joinRequest) (*Welcome, error) {
	ticket := ticketHash(sha256.Sum256(request.Ticket[:]))
	// Reading first keeps wrong tickets out of the log.
	err := c.config.Control.Read(ctx, func(r replog.Reader) error {
		_, err := validTicket(r, ticket, time.Now())
		return err
	})
	if err == nil {
		err = checkAlike(c.config.Only, request.Only)
	}
	if err == nil {
		err = c.propose(ctx, command{Redeem: &ticket})
	}
	if err != nil {
		return nil, err
	}
	c.config.Logger.Info("let a machine join", "from", rpc.CallFrom(ctx).Remote.String())
	return &Welcome{Secret: c.config.Secret, Members: c.config.Mesh.Members(), Epoch: c.config.Epoch, Only: c.config.Only}, nil
}

type limitedConn struct {
	net.Conn
	limited io.Reader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }

// anyone admits a caller as nobody in particular.
type anyone struct{}

func (anyone) Accept(net.Conn) auth.Claim {
	return func(string) (auth.Principal, error) { return auth.Principal{}, nil }
}

func (anyone) Token([]byte) (auth.Principal, []byte, error) {
	return auth.Principal{}, nil, auth.Denied("joining takes a join token")
}
