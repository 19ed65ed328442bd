package zookeeper

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth/digestmd5"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	// greetingTimeout also covers the SASL exchange of a connection that needs one.
	greetingTimeout = 10 * time.Second
	// Those that have yet to prove anything get so many new sessions, and so many that they had, each second.
	strangersPerSecond, returnsPerSecond = 50, 2000
	// maxStrangersWait is well below the time that clients give a server, or else every turn would go to one that has left.
	maxStrangersWait = 300 * time.Millisecond
	maxGreeting      = 1 << 10
	// A connection's identities go with each batch of its writes.
	maxIdentities, maxIdentity = 32, 1 << 10

	saslRealm = "zk-sasl-md5"
	saslSuper = "super"
)

// greet answers a four-letter word, or gives the connection a session and reports true.
func (c *conn) greet() bool {
	_ = c.socket.SetDeadline(time.Now().Add(greetingTimeout)) // reading reports a closed socket
	if err := c.admit(); err != nil {
		c.abort(err.Error())
		return false
	}
	length, err := c.readLength()
	if err != nil {
		return false
	} else if length < 0 || length > maxGreeting {
		c.serveWord(string(binary.BigEndian.AppendUint32(nil, uint32(length))))
		return false
	}
	body, err := c.readBody(length)
	r := wire.NewReader(body)
	hello := r.Greeting(true)
	switch {
	case err != nil:
		return false
	case r.Bad():
		c.abort("its first packet is malformed")
		return false
	case c.barred != nil && len(c.server.config.Passwords) == 0:
		c.abort(c.barred.Error())
		return false
	}
	if c.barred == nil {
		_ = c.socket.SetDeadline(time.Time{})
	} else if !c.awaitStrangersTurn(&hello) {
		c.abort("too many clients that need SASL are connecting at once")
		return false
	}
	c.counts.received.Add(1)
	// A client that has given up on this node may have taken its session elsewhere, and must keep it there.
	return (hello.Session == 0 || !platform.HungUp(c.bareSocket())) && c.attach(&hello)
}

func (c *conn) awaitStrangersTurn(hello *wire.Greeting) bool {
	pace := c.server.strangers
	c.look(func(v *tree.View) {
		if s := new(tree.Session); v.LoadSession(hello.Session, s) && s.Admits(string(hello.Password)) {
			pace = c.server.returns
		}
	})
	ctx, cancel := context.WithTimeout(c.ctx, maxStrangersWait)
	defer cancel()
	return pace.Wait(ctx) == nil
}

func (c *conn) bareSocket() net.Conn {
	if secure, isTLS := c.socket.(*tls.Conn); isTLS {
		return secure.NetConn()
	}
	return c.socket
}

// admit notes what the socket itself proves.
func (c *conn) admit() error {
	if admit := c.server.config.Admit; admit != nil {
		c.barred = admit(c.bareSocket())
	}
	if c.barred != nil && c.server.barred.Add(1) > int64(c.server.maxConnections/4) {
		return errors.New("a quarter of the node's connections are of clients that have yet to prove who they are")
	}
	secure, isTLS := c.socket.(*tls.Conn)
	if !isTLS {
		return nil
	}
	if err := secure.HandshakeContext(c.ctx); err != nil {
		return fmt.Errorf("TLS: %w", err)
	}
	if chains := secure.ConnectionState().VerifiedChains; len(chains) > 0 {
		subject, err := java.X500Name(chains[0][0].RawSubject)
		if err != nil {
			return fmt.Errorf("the subject of its certificate: %w", err)
		}
		c.unbar()
		c.prove(wire.ID{Scheme: tree.X509, Name: subject})
	}
	return nil
}

func (c *conn) unbar() {
	if c.barred != nil {
		c.barred = nil
		c.server.barred.Add(-1)
	}
}

// attach goes through the log even for a session that exists. This node then has all that the client has seen, or else the
// client saw a history that is gone, and its session with it.
func (c *conn) attach(hello *wire.Greeting) bool {
	settings := &c.server.config.Settings
	timeout := min(max(time.Duration(hello.Timeout)*time.Millisecond, settings.MinSessionTimeout), settings.MaxSessionTimeout)
	request := command{kind: attachSession, session: tree.Session{ID: hello.Session, Timeout: int32(timeout.Milliseconds()), Password: string(hello.Password)}}
	if hello.Session == 0 {
		var random [8 + wire.PasswordSize]byte
		_, _ = rand.Read(random[:]) // never fails
		request.kind, request.session.ID, request.session.Password = openSession, int64(binary.BigEndian.Uint64(random[:])>>1|1), string(random[8:])
	}
	encoded, err := c.server.config.Group.Propose(c.ctx, request.proposal(c.barred == nil))
	if err == nil {
		err = record.Decode(encoded, &c.session)
	}
	answer := wire.Greeting{Timeout: c.session.Timeout, Session: c.session.ID, Password: []byte(c.session.Password), HasReadOnly: hello.HasReadOnly}
	if errors.Is(err, wire.SessionExpired) {
		answer.Password = make([]byte, wire.PasswordSize)
	} else if err != nil {
		c.abort(err.Error())
		return false
	}
	c.reply.Greeting(&answer, false)
	c.sendReply()
	return err == nil && c.register()
}

// register reports false if the session has moved on since it was attached.
func (c *conn) register() (current bool) {
	return c.look(func(v *tree.View) {
		var now tree.Session
		if current = v.LoadSession(c.session.ID, &now) && now.Attachment == c.session.Attachment; current {
			c.vouched.Store(int64(c.server.clock()))
			c.machine.attached.add(c)
		}
	}) && current
}

// prove reports false if the connection cannot take another identity.
func (c *conn) prove(id wire.ID) bool {
	ids := c.identities()
	if slices.Contains(ids, id) {
		return true
	} else if len(ids) >= maxIdentities || len(id.Name) > maxIdentity {
		return false
	}
	c.ids.Store(new(append(slices.Clip(ids), id)))
	return true
}

// addAuth takes any password, as Apache does: a wrong one proves an identity that no ACL names.
func (c *conn) addAuth(q *wire.Request) bool {
	proved := q.Path == tree.IP || q.Path == tree.X509 && slices.ContainsFunc(c.identities(), func(id wire.ID) bool { return id.Scheme == tree.X509 })
	if q.Path == tree.Digest {
		id := tree.DigestID(q.Data)
		isSuper := subtle.ConstantTimeCompare([]byte(id.Name), []byte(c.server.config.SuperDigest)) == 1
		proved = (!isSuper || c.prove(wire.ID{Scheme: tree.Super})) && c.prove(id)
	}
	if !proved {
		c.refuse(q.Xid, wire.AuthFailed, fmt.Sprintf("it cannot add an identity of the scheme %.32q", q.Path))
		return false
	}
	c.reply.End(c.beginReply(q.Xid, 0, wire.OK))
	c.sendReply()
	return true
}

// stepSASL answers the first request with a challenge, and the second with a verdict.
func (c *conn) stepSASL(q *wire.Request) bool {
	var token []byte
	var err error
	if c.sasl == nil {
		c.sasl = new(digestmd5.NewServer(saslRealm))
		token = c.sasl.Challenge()
	} else {
		token, err = c.verifySASL(q.Data)
		c.sasl = nil
	}
	if err != nil {
		c.refuse(q.Xid, wire.AuthFailed, "SASL: "+err.Error())
		return false
	}
	mark := c.beginReply(q.Xid, 0, wire.OK)
	c.reply.Buffer(token)
	c.reply.End(mark)
	c.sendReply()
	return true
}

func (c *conn) verifySASL(response []byte) (proof []byte, err error) {
	user, proof, err := c.sasl.Verify(response, func(user string) (string, error) {
		if password, known := c.server.config.Passwords[user]; known {
			return password, nil
		}
		return "", fmt.Errorf("there is no user %.64q; only DIGEST-MD5 is served", user)
	})
	if err != nil {
		return nil, err
	}
	if !c.prove(wire.ID{Scheme: tree.SASL, Name: user}) || user == saslSuper && !c.prove(wire.ID{Scheme: tree.Super}) {
		return nil, errors.New("the connection has too many identities")
	}
	c.unbar()
	_ = c.socket.SetDeadline(time.Time{})
	return proof, nil
}
