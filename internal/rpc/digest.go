package rpc

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
)

// This file is SASL's DIGEST-MD5 (RFC 2831) as Hadoop uses it: authentication only,
// with the token's identifier and password, in base64, as the user name and password.

const (
	digestRealm = "default"
	digestURI   = "/" + digestRealm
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
func (d directives) proof(method string, password []byte) string {
	hexMD5 := func(fields ...string) string {
		sum := md5.Sum([]byte(strings.Join(fields, ":")))
		return hex.EncodeToString(sum[:])
	}
	secret := md5.Sum([]byte(d["username"] + ":" + d["realm"] + ":" + base64.StdEncoding.EncodeToString(password)))
	return hexMD5(hexMD5(string(secret[:]), d["nonce"], d["cnonce"]), d["nonce"], d["nc"], d["cnonce"], "auth", hexMD5(method, d["digest-uri"]))
}

type digestServer struct{ nonce string }

func newDigestServer() digestServer { return digestServer{nonce: rand.Text()} }

func (s digestServer) challenge() []byte {
	return fmt.Appendf(nil, `realm=%q,nonce=%q,qop="auth",charset=utf-8,algorithm=md5-sess`, digestRealm, s.nonce)
}

// verify checks the client's response, and returns the server's proof that it knows the password too.
func (s digestServer) verify(response []byte, passwordOf func(identifier []byte) ([]byte, error)) ([]byte, error) {
	d, err := parseDirectives(string(response))
	if err != nil {
		return nil, err
	}
	identifier, err := base64.StdEncoding.DecodeString(d["username"])
	if err != nil {
		return nil, errors.New("the token's identifier is not base64")
	}
	password, err := passwordOf(identifier)
	if err != nil {
		return nil, err
	}
	if d["nonce"] != s.nonce || subtle.ConstantTimeCompare([]byte(d["response"]), []byte(d.proof("AUTHENTICATE", password))) != 1 {
		return nil, errors.New("the token was not issued by this cluster")
	}
	return []byte("rspauth=" + d.proof("", password)), nil
}

// answerDigest returns the response to a challenge, and the proof to expect from the server.
func answerDigest(challenge []byte, token auth.Token) (response []byte, serverProof string, err error) {
	d, err := parseDirectives(string(challenge))
	if err != nil {
		return nil, "", err
	}
	if qop, given := d["qop"]; given && !slices.Contains(strings.Split(qop, ","), "auth") {
		return nil, "", fmt.Errorf("the server wants RPC protection %q, which this client does not have", qop)
	}
	d["username"], d["cnonce"] = base64.StdEncoding.EncodeToString(token.Identifier), rand.Text()
	d["nc"], d["digest-uri"] = "00000001", digestURI
	response = fmt.Appendf(nil, `charset=utf-8,username=%q,realm=%q,nonce=%q,nc=%s,cnonce=%q,digest-uri=%q,response=%s,qop=auth`,
		d["username"], d["realm"], d["nonce"], d["nc"], d["cnonce"], d["digest-uri"], d.proof("AUTHENTICATE", token.Password))
	return response, "rspauth=" + d.proof("", token.Password), nil
}
