package rpc

import (
	"errors"
	"maps"
	"testing"

	"github.com/hyrax-data/hyrax/internal/auth"
)

func TestParseDirectives(t *testing.T) {
	got, err := parseDirectives(`Realm="a,\"b\\", nc=00000001,,qop=auth`)
	if want := (directives{"realm": `a,"b\`, "nc": "00000001", "qop": "auth"}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, text := range []string{`nonce`, `nonce="open`, `nonce="open\`} {
		if got, err := parseDirectives(text); err == nil {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestDigestResponseCannotBeReplayed(t *testing.T) {
	token := auth.Token{Identifier: []byte("id"), Password: []byte("password")}
	password := func([]byte) ([]byte, error) { return token.Password, nil }
	server := newDigestServer()
	response, expected, err := answerDigest(server.challenge(), token)
	proof, verifyErr := server.verify(response, password)
	if err = errors.Join(err, verifyErr); err != nil || string(proof) != expected {
		t.Fatalf("got %q, %v; want %q", proof, err, expected)
	}
	if _, err := newDigestServer().verify(response, password); err == nil {
		t.Error("another connection took the same response")
	}
}

func FuzzDigest(f *testing.F) {
	server := newDigestServer()
	response, _, _ := answerDigest(server.challenge(), auth.Token{Password: []byte("guess")})
	f.Add(response)
	f.Fuzz(func(t *testing.T, message []byte) {
		_, _, _ = answerDigest(message, auth.Token{})
		if _, err := server.verify(message, func([]byte) ([]byte, error) { return []byte("password"), nil }); err == nil {
			t.Fatal("a response without the password was taken")
		}
	})
}
