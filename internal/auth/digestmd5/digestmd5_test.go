package digestmd5

import (
	"errors"
	"maps"
	"testing"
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

func password(string) (string, error) { return "password", nil }

func TestResponseCannotBeReplayed(t *testing.T) {
	server := NewServer("realm")
	response, expected, err := Answer(server.Challenge(), "/uri", "alice", "password")
	user, proof, verifyErr := server.Verify(response, password)
	if err = errors.Join(err, verifyErr); err != nil || string(proof) != expected || user != "alice" {
		t.Fatalf("got %q, %q, %v; want %q", user, proof, err, expected)
	}
	if _, _, err := NewServer("realm").Verify(response, password); err == nil {
		t.Error("another connection took the same response")
	}
}

func FuzzDigest(f *testing.F) {
	server := NewServer("realm")
	response, _, _ := Answer(server.Challenge(), "/uri", "alice", "guess")
	f.Add(response)
	f.Fuzz(func(t *testing.T, message []byte) {
		_, _, _ = Answer(message, "", "", "")
		if _, _, err := server.Verify(message, password); err == nil {
			t.Fatal("a response without the password was taken")
		}
	})
}
