package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/platform"
)

var (
	testKeys = auth.NewKeys([]byte("secret"))
	echo     = Native[[]byte, []byte]("test", "echo")
	whoAmI   = Native[struct{}, Call]("test", "whoAmI")
	other    = Native[struct{}, struct{}]("test", "other")
)

// byName believes every name but mallory's, and takes the tokens of testKeys.
type byName struct{ *auth.Gate }

func (byName) Accept(net.Conn) auth.Claim {
	return func(name string) (auth.Principal, error) {
		if name == "mallory" {
			return auth.Principal{}, auth.Denied("not mallory")
		}
		return auth.Principal{User: name}, nil
	}
}

var testGate = byName{auth.NewGate(testKeys, 0, nil)}

func newTestServer(t testing.TB) *Server {
	s := NewServer(nil)
	t.Cleanup(s.Close)
	echo.Handle(s, func(_ context.Context, request *[]byte) (*[]byte, error) { return request, nil })
	whoAmI.Handle(s, func(ctx context.Context, _ *struct{}) (*Call, error) { return new(CallFrom(ctx)), nil })
	return s
}

func serve(t *testing.T, s *Server) string {
	listener, err := platform.Listen(t.Context(), "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go s.Serve(listener, testGate)
	return listener.Addr().String()
}

func newTestClient(t *testing.T, config ClientConfig) *Client {
	c := NewClient(config)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestConcurrentCallsGetTheirOwnReplies(t *testing.T) {
	client := newTestClient(t, ClientConfig{Addresses: []string{serve(t, newTestServer(t))}})
	var calls sync.WaitGroup
	for i := range 48 {
		calls.Go(func() {
			request := bytes.Repeat([]byte{byte(i)}, i*i*i*40) // up to 4 MB
			if response, err := echo.Call(t.Context(), client, &request); err != nil || !bytes.Equal(*response, request) {
				t.Errorf("call %d: %v", i, err)
			}
		})
	}
	calls.Wait()
}

func TestErrorsKeepTheConnection(t *testing.T) {
	s := newTestServer(t)
	s.HandleProtocol("failing", func(_ context.Context, method string, _ []byte) ([]byte, error) {
		switch method {
		case "panic":
			panic("broken")
		case "denied":
			return nil, auth.Denied("no")
		case "classed":
			return nil, fmt.Errorf("context: %w", Errorf("a.B", "cause"))
		}
		return nil, errors.New("not UTF-8: \xff")
	})
	dials := 0
	address := serve(t, s)
	client := newTestClient(t, ClientConfig{Addresses: []string{address}, Dial: func(ctx context.Context, address string) (net.Conn, error) {
		dials++
		return platform.Dial(ctx, address)
	}})
	for _, c := range []struct{ protocol, method, class, message string }{
		{"failing", "panic", classServer, "broken"},
		{"failing", "denied", ClassAccessControl, "no"},
		{"failing", "classed", "a.B", "context: cause"},
		{"failing", "plain", ClassIO, "not UTF-8: \uFFFD"},
		{"test", "echo", classServer, "malformed"},
		{"test", "absent", ClassNoSuchMethod, "absent"},
		{"absent", "echo", ClassNoSuchProtocol, "absent"},
	} {
		if _, err := client.Invoke(t.Context(), c.protocol, c.method, nil); ClassOf(err) != c.class || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%s %s: got %s: %v", c.protocol, c.method, ClassOf(err), err)
		}
	}
	if dials != 1 {
		t.Errorf("the client connected %d times", dials)
	}
}

func TestAuthentication(t *testing.T) {
	addresses := []string{serve(t, newTestServer(t))}
	alice, later := auth.Principal{User: "alice"}, time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		config      ClientConfig
		user, class string
	}{
		"name":          {ClientConfig{User: "bob"}, "bob", ""},
		"refused name":  {ClientConfig{User: "mallory"}, "", ClassAccessControl},
		"token":         {ClientConfig{User: "bob", Token: new(testKeys.IssueTask(alice, later))}, "alice", ""},
		"foreign token": {ClientConfig{Token: new(auth.NewKeys(nil).IssueTask(alice, later))}, "", classInvalidToken},
		"expired token": {ClientConfig{Token: new(testKeys.IssueTask(alice, time.Unix(1, 0)))}, "", classInvalidToken},
	} {
		c.config.Addresses, c.config.Retry = addresses, true
		call, err := whoAmI.Call(t.Context(), newTestClient(t, c.config), &struct{}{})
		if ClassOf(err) != c.class || (c.class == "" && (err != nil || call.Principal.User != c.user)) {
			t.Errorf("%s: got %+v, %v", name, call, err)
		}
	}
}

func TestRetryKeepsTheCallsIDs(t *testing.T) {
	dying, standby, active := newTestServer(t), newTestServer(t), newTestServer(t)
	seen := make(chan Call, 3)
	other.Handle(dying, func(ctx context.Context, _ *struct{}) (*struct{}, error) {
		seen <- CallFrom(ctx)
		go dying.Close()
		<-ctx.Done()
		return nil, ctx.Err()
	})
	other.Handle(standby, func(ctx context.Context, _ *struct{}) (*struct{}, error) {
		seen <- CallFrom(ctx)
		return nil, Errorf(ClassStandby, "standby")
	})
	other.Handle(active, func(ctx context.Context, _ *struct{}) (*struct{}, error) {
		seen <- CallFrom(ctx)
		return nil, nil
	})
	client := newTestClient(t, ClientConfig{Addresses: []string{serve(t, dying), serve(t, standby), serve(t, active)}, Retry: true})
	if _, err := other.Call(t.Context(), client, &struct{}{}); err != nil || len(seen) != 3 {
		t.Fatalf("got %v after %d tries", err, len(seen))
	}
	first := <-seen
	for range 2 {
		if again := <-seen; again.ID != first.ID || !bytes.Equal(again.ClientID, first.ClientID) {
			t.Errorf("the call was %+v and then %+v", first, again)
		}
	}
}

func TestClusterThatNeverAnsweredIsNotRetried(t *testing.T) {
	dials := 0
	client := newTestClient(t, ClientConfig{Addresses: []string{"a", "b"}, Retry: true, Remedy: "Start it", Dial: func(context.Context, string) (net.Conn, error) {
		dials++
		return nil, errors.New("refused")
	}})
	if _, err := other.Call(t.Context(), client, &struct{}{}); err == nil || err.Error() != "cannot reach a, b: refused. Start it" || dials != 2 {
		t.Errorf("got %v after %d dials", err, dials)
	}
}

func TestConnectionErrorsAreNotFileErrors(t *testing.T) {
	for name, config := range map[string]ClientConfig{
		"missing socket": {Addresses: []string{platform.UnixPrefix + t.TempDir() + "/absent"}},
		"closed socket":  pipeTo(func(conn net.Conn) { _ = conn.Close() }),
	} {
		_, err := other.Call(t.Context(), newTestClient(t, config), &struct{}{})
		if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func pipeTo(serve func(net.Conn)) ClientConfig {
	return ClientConfig{Addresses: []string{"pipe"}, Dial: func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		go serve(far)
		return near, nil
	}}
}

func TestSlowCallLastsButFrozenServerIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(t)
		other.Handle(s, func(context.Context, *struct{}) (*struct{}, error) {
			time.Sleep(time.Hour)
			return nil, nil
		})
		slow := newTestClient(t, pipeTo(func(conn net.Conn) { s.ServeConn(conn, testGate) }))
		if _, err := other.Call(t.Context(), slow, &struct{}{}); err != nil {
			t.Errorf("a slow call failed: %v", err)
		}
		frozen := newTestClient(t, pipeTo(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }))
		if _, err := other.Call(t.Context(), frozen, &struct{}{}); err == nil || !strings.Contains(err.Error(), "no answer") {
			t.Errorf("a frozen server gave %v", err)
		}
		both := ClientConfig{Addresses: []string{"frozen", "live"}, Retry: true, Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return map[string]*Client{"frozen": frozen, "live": slow}[address].config.Dial(ctx, address)
		}}
		began := time.Now() // by the bubble's clock
		if _, err := whoAmI.Call(t.Context(), newTestClient(t, both), &struct{}{}); err != nil || time.Since(began) > 2*time.Second {
			t.Errorf("failing over from a frozen server took %v: %v", time.Since(began), err)
		}
	})
}

// scriptedConn reads a fixed input and collects the output.
type scriptedConn struct {
	net.Conn
	input  io.Reader
	mu     sync.Mutex
	output bytes.Buffer
}

func (c *scriptedConn) Read(p []byte) (int, error) { return c.input.Read(p) }

func (c *scriptedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Write(p)
}

func answerTo(s *Server, input []byte) string {
	pipe, _ := net.Pipe()
	conn := &scriptedConn{Conn: pipe, input: bytes.NewReader(input)}
	s.ServeConn(conn, testGate)
	conn.mu.Lock()
	defer conn.mu.Unlock()
	return conn.output.String()
}

func TestBadOpeningsAreExplained(t *testing.T) {
	s := newTestServer(t)
	for input, want := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":                   "not HTTP",
		"hrpc\x04\x00\x00":                         "version 9",
		"hrpc\x09\x00\x07":                         "unknown authentication protocol",
		"hrpc\x09\x00\x00\x7f\xff\xff\xff":         "over the limit",
		"hrpc\x09\x00\x00\x00\x00\x00\x02\xff\xff": "malformed",
	} {
		if got := answerTo(s, []byte(input)); !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", input, got, want)
		}
	}
}

// recordOpening returns what a client sends up to its first wait for an answer.
func recordOpening(config ClientConfig) []byte {
	sent := make(chan []byte)
	pipe := pipeTo(func(conn net.Conn) {
		buffer := make([]byte, 4096)
		n, _ := conn.Read(buffer)
		_ = conn.Close()
		sent <- buffer[:n]
	})
	config.Addresses, config.Dial = pipe.Addresses, pipe.Dial
	_, _ = echo.Call(context.Background(), NewClient(config), new([]byte("hello")))
	return <-sent
}

func FuzzServer(f *testing.F) {
	f.Add(recordOpening(ClientConfig{User: "alice"}))
	f.Add(recordOpening(ClientConfig{Token: &auth.Token{}}))
	s := newTestServer(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		if answer := answerTo(s, input); strings.Contains(answer, "internal error") {
			t.Fatalf("a handler panicked: %q", answer)
		}
	})
}
