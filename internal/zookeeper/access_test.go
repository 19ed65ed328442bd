package zookeeper

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth/digestmd5"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

func admitNone(net.Conn) error { return errors.New("a stranger") }

func private(path string) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, ACL: []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}}}
}

func (c *rawClient) logIn(user, password string, want wire.Code) *rawClient {
	c.t.Helper()
	response, proof, err := digestmd5.Answer(c.do(wire.Request{Op: wire.OpSASL}).Buffer(), "zookeeper/"+saslRealm, user, password)
	must(c.t, err)
	if r := c.want(want, wire.Request{Op: wire.OpSASL, Data: response}); want == wire.OK && r.Text() != proof {
		c.t.Error("the server did not prove the password")
	}
	return c
}

func TestAStrangerNeedsSASL(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{Admit: admitNone, Passwords: map[string]string{"alice": "a", "bob": "b", "super": "s"}}).members[0]
	read := wire.Request{Op: wire.OpGetData, Path: "/alice"}
	connect(t, m).logIn("alice", "a", wire.OK).do(private("/alice"), read)
	connect(t, m).logIn("bob", "b", wire.OK).want(wire.NoAuth, read)
	connect(t, m).logIn("super", "s", wire.OK).do(read)
	connect(t, m).logIn("alice", "b", wire.AuthFailed).wantEnd()
	for _, q := range []wire.Request{read, create("/x", 0), {Op: wire.OpAuth, Path: tree.Digest, Data: []byte("a:b")}} {
		c := connect(t, m)
		c.want(wire.AuthRequired, q)
		c.wantEnd()
	}
	c := connect(t, m)
	c.write([]byte{0, 1, 0, 0})
	c.wantEnd() // without waiting for so long a packet
	if got := word(t, m.address, "cons") + word(t, m.address, "ruok"); got != "a stranger\nimok" {
		t.Error(got)
	}
}

func TestStrangersLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{Admit: admitNone, Passwords: map[string]string{"alice": "a"}}).members[0]
	m.barred.Add(int64(m.maxConnections/4 - 1))
	last := connect(t, m)
	turned := dial(t, m.address)
	must(t, turned.SetReadDeadline(time.Now().Add(greetingTimeout/2)))
	turned.wantEnd()
	last.logIn("alice", "a", wire.OK)
	eventually(t, "both have given back their places", func() bool { return m.barred.Load() == int64(m.maxConnections/4-1) })
	connect(t, m).logIn("alice", "a", wire.OK)
}

func TestAFloodOfStrangersLetsSessionsReturn(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{Admit: admitNone, Passwords: map[string]string{"alice": "a"}}).members[0]
	hello := connect(t, m).logIn("alice", "a", wire.OK).session
	for range 60 { // a minute's worth
		m.strangers.ReserveN(time.Now(), strangersPerSecond)
	}
	dial(t, m.address).greet(hello).logIn("alice", "a", wire.OK)
	var guess wire.Writer
	hello.Password = make([]byte, wire.PasswordSize)
	guess.Greeting(&hello, true)
	turned := dial(t, m.address)
	turned.write(guess)
	if answer, _ := io.ReadAll(turned); len(answer) > 0 {
		t.Error("a wrong password passed the queue")
	}
}

func TestTheSuperDigestPassesEveryACL(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{SuperDigest: tree.DigestID([]byte("super:secret")).Name}).members[0]
	as := func(secret string) *rawClient {
		c := connect(t, m)
		c.do(wire.Request{Xid: wire.AuthXid, Op: wire.OpAuth, Path: tree.Digest, Data: []byte(secret)})
		return c
	}
	as("alice:a").do(private("/alice"))
	as("super:guess").want(wire.NoAuth, set("/alice", "x"))
	as("super:secret").do(set("/alice", "x"))
	connect(t, m).want(wire.AuthFailed, wire.Request{Op: wire.OpAuth, Path: tree.Super})
}

func TestACertificateIsAnIdentity(t *testing.T) {
	t.Parallel()
	m := startEnsemble(t, 1, Config{Admit: admitNone}).members[0]
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "alice"}, DNSNames: []string{"zk"}, NotAfter: time.Now().Add(time.Hour)}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	certificate, parseErr := x509.ParseCertificate(encoded)
	must(t, err, parseErr)
	pool, own := x509.NewCertPool(), []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: key}}
	pool.AddCert(certificate)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: own, ClientCAs: pool, ClientAuth: tls.VerifyClientCertIfGiven})
	must(t, err)
	go m.Serve(listener)
	secure := func(own []tls.Certificate) *rawClient {
		c := dial(t, listener.Addr().String())
		c.Conn = tls.Client(c.Conn, &tls.Config{Certificates: own, RootCAs: pool, ServerName: "zk"})
		return c
	}
	list := secure(own).greet(wire.Greeting{}).do(private("/alice"), wire.Request{Op: wire.OpGetACL, Path: "/alice"}).ACL()
	if fmt.Sprint(list) != "[{31 {x509 CN=alice}}]" {
		t.Errorf("the ACL is %v", list)
	}
	var hello wire.Writer
	hello.Greeting(&wire.Greeting{}, true)
	bare := secure(nil)
	bare.write(hello)
	if answer, _ := io.ReadAll(bare); len(answer) > 0 {
		t.Error("a stranger with no certificate got a session")
	}
}

func TestFourLetterWords(t *testing.T) {
	t.Parallel()
	e := startEnsemble(t, 3, Config{Words: strings.Fields("isro stat cons wchs conf mntr dump")})
	c := connect(t, e.members[0])
	c.do(create("/n", wire.Ephemeral), watching(wire.OpGetData, "/n"))
	for _, check := range [][2]string{
		{"isro", "rw"}, {"srvr", "Zxid: 0x2\nMode: leader\nNode count: 6\n"}, {"stat", "Clients:\n /" + c.LocalAddr().String() + "[1](queued=0,recved=3,sent=3)\n"},
		{"cons", fmt.Sprintf(",sid=%#x,lop=GETD,", c.session.Session)}, {"wchs", "1 connections watching 1 paths\nTotal watches:1\n"},
		{"conf", "minSessionTimeout=4000\n"}, {"mntr", "zk_ephemerals_count\t1\n"}, {"mntr", "zk_learners\t2\n"}, {"dump", "not a word"}, {"envi", "not in the whitelist"},
	} {
		if got := word(t, e.members[0].address, check[0]); !strings.Contains(got, check[1]) {
			t.Errorf("%s lacks %q:\n%s", check[0], check[1], got)
		}
	}
}
