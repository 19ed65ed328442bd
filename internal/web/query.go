package web

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/java"
)

// A Query holds a URL's parameters as Hadoop reads them: names have no case, and a semicolon is text.
type Query []parameter

type parameter struct{ name, value string }

// ParseQuery reads a raw query.
func ParseQuery(raw string) (Query, error) {
	query := make(Query, 0, 8)
	for pair := range strings.SplitSeq(raw, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(name)
		value, valueErr := url.QueryUnescape(value)
		if nameErr != nil || valueErr != nil {
			return nil, fmt.Errorf("the parameter %.100q is malformed: write %% as %%25", pair)
		}
		if value != "" {
			query = append(query, parameter{strings.ToLower(name), value})
		}
	}
	return query, nil
}

// Get returns a parameter's first value, or "". The name is in lower case.
func (q Query) Get(name string) string {
	for _, p := range q {
		if p.name == name {
			return p.value
		}
	}
	return ""
}

// All returns every value of a parameter.
func (q Query) All(name string) (values []string) {
	for _, p := range q {
		if p.name == name {
			values = append(values, p.value)
		}
	}
	return values
}

// Encode gives the query as it goes in a URL, with some parameters left out.
func (q Query) Encode(without ...string) string {
	var pairs []string
	for _, p := range q {
		if !slices.Contains(without, p.name) {
			pairs = append(pairs, url.QueryEscape(p.name)+"="+url.QueryEscape(p.value))
		}
	}
	return strings.Join(pairs, "&")
}

// EncodeToken gives a token as Hadoop puts it in a URL: four fields with vint lengths, in base64.
func EncodeToken(t auth.Token) string {
	var raw []byte
	for _, field := range []string{string(t.Identifier), string(t.Password), t.Kind, t.Service} {
		raw = java.AppendText(raw, field)
	}
	return base64.RawURLEncoding.EncodeToString(raw)
}

// DecodeToken reverses EncodeToken. It does not check the signature.
func DecodeToken(text string) (auth.Token, error) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	var fields [4][]byte
	for i := range fields {
		n, size := java.VLong(raw)
		if err != nil || size <= 0 || n < 0 || n > int64(len(raw)-size) {
			return auth.Token{}, auth.Denied("the token is damaged: copy it again, whole")
		}
		fields[i], raw = raw[size:][:n], raw[size:][n:]
	}
	return auth.Token{Identifier: fields[0], Password: fields[1], Kind: string(fields[2]), Service: string(fields[3])}, nil
}
