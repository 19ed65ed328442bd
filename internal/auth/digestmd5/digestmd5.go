// Package digestmd5 is SASL's DIGEST-MD5 (RFC 2831), for authentication only.
package digestmd5

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// directives are the name=value pairs of a DIGEST-MD5 message.
type directives map[string]string

// parseDirectives reads a comma-separated list. A value may be quoted, with backslash escapes.
func parseDirectives(text string) (directives, error) {
	parsed := directives{}
	for {
		if text = strings.TrimLeft(text, ", \t"); text == "" {
			return parsed, nil
		}
		name, rest, found := strings.Cut(text, "=")
		if !found {
			return nil, errors.New("a DIGEST-MD5 directive has no value")
		}
		var value string
		if quoted, ok := strings.CutPrefix(rest, `"`); !ok {
			value, text, _ = strings.Cut(rest, ",")
		} else if value, text, ok = cutQuoted(quoted); !ok {
			return nil, errors.New("a DIGEST-MD5 directive has no closing quote")
		}
		parsed[strings.ToLower(name)] = value
	}
}

func cutQuoted(text string) (value, rest string, closed bool) {
	var unescaped []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			return string(unescaped), text[i+1:], true
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unescaped = append(unescaped, text[i])
	}
	return "", "", false
}

// proof is the client's response if method is "AUTHENTICATE", and the server's if it is empty.
func (d directives) proof(method, password string) string {
	hexMD5 := func(fields ...string) string {
		sum := md5.Sum([]byte(strings.Join(fields, ":")))
		return hex.EncodeToString(sum[:])
	}
	secret := md5.Sum([]byte(d["username"] + ":" + d["realm"] + ":" + password))
	session := []string{string(secret[:]), d["nonce"], d["cnonce"]}
	if as, given := d["authzid"]; given {
		session = append(session, as)
	}
	return hexMD5(hexMD5(session...), d["nonce"], d["nc"], d["cnonce"], "auth", hexMD5(method, d["digest-uri"]))
}

// Server is one exchange with a client.
type Server struct{ realm, nonce string }

// NewServer starts an exchange.
func NewServer(realm string) Server { return Server{realm, rand.Text()} }

// Challenge is the first message.
func (s Server) Challenge() []byte {
	return fmt.Appendf(nil, `realm=%q,nonce=%q,qop="auth",charset=utf-8,algorithm=md5-sess`, s.realm, s.nonce)
}

// ErrWrongPassword refuses a response that does not prove the password.
var ErrWrongPassword = errors.New("the password is wrong")

// Verify checks the client's response, and returns the server's proof that it knows the password too.
func (s Server) Verify(response []byte, passwordOf func(user string) (string, error)) (user string, proof []byte, err error) {
	d, err := parseDirectives(string(response))
	if err != nil {
		return "", nil, err
	}
	if as := d["authzid"]; as != "" && as != d["username"] {
		return "", nil, fmt.Errorf("%.64q may not act as %.64q", d["username"], as)
	}
	password, err := passwordOf(d["username"])
	if err != nil {
		return "", nil, err
	}
	if d["nonce"] != s.nonce || subtle.ConstantTimeCompare([]byte(d["response"]), []byte(d.proof("AUTHENTICATE", password))) != 1 {
		return "", nil, ErrWrongPassword
	}
	return d["username"], []byte("rspauth=" + d.proof("", password)), nil
}

// Answer returns the response to a challenge for a service's URI, and the proof to expect from the server.
func Answer(challenge []byte, uri, user, password string) (response []byte, serverProof string, err error) {
	d, err := parseDirectives(string(challenge))
	if err != nil {
		return nil, "", err
	}
	if qop, given := d["qop"]; given && !slices.Contains(strings.Split(qop, ","), "auth") {
		return nil, "", fmt.Errorf("the server wants the protection %q, which this client does not have", qop)
	}
	d["username"], d["cnonce"] = user, rand.Text()
	delete(d, "authzid")
	d["nc"], d["digest-uri"] = "00000001", uri
	response = fmt.Appendf(nil, `charset=utf-8,username=%q,realm=%q,nonce=%q,nc=%s,cnonce=%q,digest-uri=%q,response=%s,qop=auth`,
		d["username"], d["realm"], d["nonce"], d["nc"], d["cnonce"], d["digest-uri"], d.proof("AUTHENTICATE", password))
	return response, "rspauth=" + d.proof("", password), nil
}
