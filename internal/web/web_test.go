package web

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// onlyAnn is the gate as an ordinary local user meets it.
type onlyAnn struct{ rpc.Authenticator }

func (onlyAnn) Accept(net.Conn) auth.Claim {
	return func(name string) (auth.Principal, error) {
		if name != "ann" {
			return auth.Principal{}, auth.Denied("ann may not act as %s", name)
		}
		return auth.Principal{User: name}, nil
	}
}

// whoAmI starts a server that answers with its caller's name.
func whoAmI(t *testing.T, gate rpc.Authenticator) (ask func(query string, headers ...string) string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(Serve(listener, Config{
		Gate: gate, Hosts: []string{"node.example.com"}, Logger: slog.New(slog.DiscardHandler),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			query, queryErr := ParseQuery(r.URL.RawQuery)
			call, err := Authenticate(r, query.Credentials())
			fmt.Fprint(w, "user ", call.Principal.User, " ", errors.Join(queryErr, err))
		}),
	}).Close)
	return func(query string, headers ...string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+listener.Addr().String()+"/?"+query, nil)
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		request.Host = request.Header.Get("Host")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
}

func TestWhoGetsIn(t *testing.T) {
	keys, other := auth.NewKeys(make([]byte, auth.SecretSize)), auth.NewKeys([]byte(strings.Repeat("x", auth.SecretSize)))
	gate := auth.NewGate(keys, uint32(os.Geteuid()), nil)
	owner, ann := whoAmI(t, gate), whoAmI(t, onlyAnn{gate})
	token := func(keys *auth.Keys, lasts time.Duration) string {
		return "delegation=" + EncodeToken(keys.IssueTask(auth.Principal{User: "bob"}, time.Now().Add(lasts)))
	}
	for i, test := range [][2]string{
		{owner(""), "user " + auth.AccountName(uint32(os.Geteuid())) + " <nil>"},
		{owner("User.Name=a%2Bb;c"), "user a+b;c <nil>"},
		{owner("user.name=ann&doas=bob"), "user bob <nil>"},
		{owner("user.name=a/b"), "not a user name"},
		{ann("user.name=ann"), "user ann <nil>"},
		{ann("user.name=bob"), "user  ann may not act as bob"},
		{ann("user.name=ann&doas=bob"), "user  ann may not act as bob"},
		{ann("user.name=bob&doas=ann"), "user  ann may not act as bob"},
		{ann(token(keys, time.Hour), "Host", "any.example.org"), "user bob <nil>"},
		{ann(token(keys, time.Hour) + "&doas=root"), "user  the token is bob's"},
		{owner(token(keys, -time.Hour)), "user  the token expired"},
		{owner(token(other, time.Hour)), "user  the token was not issued"},
		{owner("delegation=AAA"), "user  the token is damaged"},
		{ann("user.name=ann", "Host", "NODE.example.com.:1"), "user ann <nil>"},
		{ann("user.name=ann", "Host", "namenode:9870", "Origin", "http://namenode:9870"), "user ann <nil>"},
		{ann("user.name=ann", "Host", "[::1]:5", "Sec-Fetch-Site", "none"), "user ann <nil>"},
		{ann("user.name=ann", "Host", "other.example.com"), "user  this node does not know itself"},
		{ann("user.name=ann", "Host", "localhost:1", "Origin", "http://localhost:2"), "user  a page of"},
		{ann("user.name=ann", "Origin", "null"), "user  a page of"},
		{ann("user.name=ann", "Sec-Fetch-Site", "same-site"), "user  a page of"},
		{ann("user.name=ann", "Padding", strings.Repeat("x", maxHeaderBytes+8<<10)), "431"},
	} {
		if !strings.Contains(test[0], test[1]) {
			t.Errorf("case %d: got %q, want %q", i, test[0], test[1])
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("op=OPEN&a;b=%2B+&=&x")
	f.Add(EncodeToken(auth.Token{Identifier: []byte("id"), Kind: "kind"}))
	f.Fuzz(func(t *testing.T, text string) {
		if query, err := ParseQuery(text); err == nil {
			if again, err := ParseQuery(query.Encode()); err != nil || !reflect.DeepEqual(again, query) {
				t.Errorf("%q encodes as %q, %v", query, again, err)
			}
		}
		if token, err := DecodeToken(text); err == nil {
			if again, err := DecodeToken(EncodeToken(token)); err != nil || !reflect.DeepEqual(again, token) {
				t.Errorf("%q encodes as %q, %v", token, again, err)
			}
		}
	})
}
