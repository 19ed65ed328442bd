package auth

import (
	"bytes"
	"errors"

	"github.com/hyrax-data/hyrax/internal/java"
)

// A token file is what HADOOP_TOKEN_FILE_LOCATION names. Counts are vints, and each field has a vint length:
//
//	"HDTS" | 0 | count | {alias, identifier, password, kind, service}... | count | {alias, secret}...
const tokenFileHeader = "HDTS\x00"

// EncodeTokenFile returns a token file that holds one token.
func EncodeTokenFile(t Token) []byte {
	file := java.AppendVLong([]byte(tokenFileHeader), 1)
	for _, field := range []string{t.Service, string(t.Identifier), string(t.Password), t.Kind, t.Service} {
		file = java.AppendText(file, field)
	}
	return java.AppendVLong(file, 0)
}

// DecodeTokenFile returns the tokens in a token file.
func DecodeTokenFile(file []byte) ([]Token, error) {
	rest, whole := bytes.CutPrefix(file, []byte(tokenFileHeader))
	number := func() int64 {
		n, size := java.VLong(rest)
		rest = rest[size:]
		if whole = whole && size > 0 && n >= 0 && n <= int64(len(rest)); !whole {
			return 0
		}
		return n
	}
	field := func() (value []byte) {
		size := number()
		value, rest = rest[:size], rest[size:]
		return value
	}
	var tokens []Token
	for count := number(); whole && count > 0; count-- {
		field() // the alias
		tokens = append(tokens, Token{Identifier: field(), Password: field(), Kind: string(field()), Service: string(field())})
	}
	if !whole {
		return nil, errors.New("it is not a token file in Hadoop's writable format")
	}
	return tokens, nil
}
