package rpc

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// limited runs a server whose connections are pipes from made-up addresses.
type limited struct {
	*Server
	t *testing.T
}

func withLimits(t *testing.T, test func(*testing.T, limited)) {
	synctest.Test(t, func(t *testing.T) {
		limits := Limits{Connections: 8, Idle: time.Minute, Handshakes: 4, Calls: 2, LargeBytes: MaxMessage, FrameTime: time.Minute}
		s := NewLimitedServer(nil, limits)
		defer s.Close()
		echo.Handle(s, func(_ context.Context, request *[]byte) (*[]byte, error) { return request, nil })
		test(t, limited{s, t})
	})
}

type remoteConn struct {
	net.Conn
	host byte
}

func (c remoteConn) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(192, 0, 2, c.host), Port: 1}
}

func (s limited) dial(host byte) net.Conn {
	near, far := net.Pipe()
	go s.ServeConn(remoteConn{far, host}, testGate)
	return near
}

// client returns a client, and how often it has connected.
func (s limited) client(host byte) (*Client, *atomic.Int32) {
	dials := new(atomic.Int32)
	return newTestClient(s.t, ClientConfig{Addresses: []string{"pipe"}, Dial: func(context.Context, string) (net.Conn, error) {
		dials.Add(1)
		return s.dial(host), nil
	}}), dials
}

// expect makes a call, which is to be refused with the given words, or else answered without delay.
func (s limited) expect(c *Client, refusal string) {
	s.t.Helper()
	began := time.Now()
	_, err := echo.Call(s.t.Context(), c, new([]byte))
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) || time.Since(began) > 0 {
		s.t.Fatalf("after %v got %v, want %q", time.Since(began), err, refusal)
	}
}

func (s limited) connect(host byte, refusal string) {
	s.t.Helper()
	c, _ := s.client(host)
	s.expect(c, refusal)
}

func TestTooManyConnections(t *testing.T) {
	withLimits(t, func(t *testing.T, s limited) {
		busy, dials := s.client(1)
		s.expect(busy, "")
		s.connect(1, "")
		s.connect(1, "have 2 connections")
		for host := range byte(6) {
			s.connect(2+host/2, "")
		}
		s.connect(9, "has 8 connections")
		time.Sleep(40 * time.Second)
		s.expect(busy, "")
		time.Sleep(40 * time.Second)
		s.connect(9, "") // the idle ones make room
		if s.expect(busy, ""); dials.Load() != 1 {
			t.Error("a connection in use was closed")
		}
	})
}

func TestSilentConnectionsCrowdOutOnlyEachOther(t *testing.T) {
	withLimits(t, func(t *testing.T, s limited) {
		var open atomic.Int32
		slow := s.dial(2)
		for range 20 {
			conn := s.dial(1)
			open.Add(1)
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				open.Add(-1)
			}()
			synctest.Wait()
		}
		if _, err := slow.Write([]byte(magic)); err != nil || open.Load() != 3 {
			t.Errorf("%d are open, and another address's gave %v", open.Load(), err)
		}
		s.connect(1, "")
		if time.Sleep(handshakeTimeout + time.Second); open.Load() != 0 {
			t.Errorf("%d outlasted the handshake's time", open.Load())
		}
	})
}

func TestUnfinishedAndOversizedRequests(t *testing.T) {
	opening := recordOpening(ClientConfig{User: "alice"})
	for size, want := range map[uint32]string{100: "did not arrive within 1m", MaxMessage: "did not arrive", MaxMessage + 1: "over the limit"} {
		withLimits(t, func(t *testing.T, s limited) {
			conn, answer := s.dial(1), make(chan []byte)
			go func() { all, _ := io.ReadAll(conn); answer <- all }()
			_, _ = conn.Write(append(binary.BigEndian.AppendUint32(opening[:len(opening):len(opening)], size), "some"...))
			synctest.Wait()
			s.connect(1, "")
			if got := <-answer; !strings.Contains(string(got), want) {
				t.Errorf("%d bytes: got %q, want %q", size, got, want)
			}
			c, _ := s.client(1)
			if _, err := echo.Call(t.Context(), c, new(make([]byte, 2*smallRequest))); err != nil {
				t.Errorf("a large request afterwards: %v", err)
			}
		})
	}
}

func TestCallsOfOneConnectionAreBounded(t *testing.T) {
	withLimits(t, func(t *testing.T, s limited) {
		var running atomic.Int32
		other.Handle(s.Server, func(ctx context.Context, _ *struct{}) (*struct{}, error) {
			running.Add(1)
			<-ctx.Done()
			return nil, nil
		})
		c, _ := s.client(1)
		for range 5 {
			go func() { _, _ = other.Call(t.Context(), c, &struct{}{}) }()
			synctest.Wait()
		}
		if s.connect(1, ""); running.Load() != 2 {
			t.Errorf("%d calls run", running.Load())
		}
	})
}
