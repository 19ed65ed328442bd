package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// A keeperSession has no goroutine and never reconnects, so that thousands cost the measurement nothing.
type keeperSession struct {
	conn     net.Conn
	greeting wire.Greeting
}

// openKeeperSession starts a session, or resumes the one that a greeting gave.
func openKeeperSession(address string, greeting wire.Greeting) (*keeperSession, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	s, hello := &keeperSession{conn: conn}, wire.Writer{}
	greeting.Timeout = 40_000
	hello.Greeting(&greeting, true)
	var r wire.Reader
	if _, err = conn.Write(hello); err == nil {
		r, err = s.receive()
	}
	if s.greeting = r.Greeting(false); err != nil || s.greeting.Timeout == 0 {
		return nil, errors.Join(cmp.Or(err, error(wire.SessionExpired)), conn.Close())
	}
	return s, nil
}

func (s *keeperSession) send(q wire.Request) error {
	var w wire.Writer
	w.Request(&q)
	_, err := s.conn.Write(w)
	return err
}

func (s *keeperSession) receive() (wire.Reader, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Minute)) // reading reports a closed connection
	return wire.ReadPacket(s.conn, wire.MaxPacket)
}

func (s *keeperSession) expect(xid int32) error {
	r, err := s.receive()
	if got, _, code := r.Int32(), r.Int64(), wire.Code(r.Int32()); err == nil && (got != xid || code != wire.OK) {
		return fmt.Errorf("got xid %d and code %d, in place of xid %d", got, int32(code), xid)
	}
	return err
}

func (s *keeperSession) call(q wire.Request) error {
	if err := s.send(q); err != nil {
		return err
	}
	return s.expect(q.Xid)
}

func (s *keeperSession) close() error {
	if s == nil {
		return nil
	}
	return errors.Join(s.call(wire.Request{Op: wire.OpCloseSession}), s.conn.Close())
}
