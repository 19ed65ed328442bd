// Package xattr gives the value of an extended attribute as text, as getfattr and WebHDFS do.
package xattr

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// Encode takes the encoding "hex" or "base64". With any other, it puts the value in quotes.
func Encode(value []byte, encoding string) string {
	switch encoding {
	case "hex":
		return "0x" + hex.EncodeToString(value)
	case "base64":
		return "0s" + base64.StdEncoding.EncodeToString(value)
	}
	return `"` + string(value) + `"`
}

// Decode reverses Encode. Text that is in none of its forms stands for itself.
func Decode(text string) ([]byte, error) {
	switch {
	case len(text) < 2:
	case text[0] == '"' && text[len(text)-1] == '"':
		text = text[1 : len(text)-1]
	case strings.EqualFold(text[:2], "0x"):
		return hex.DecodeString(text[2:])
	case strings.EqualFold(text[:2], "0s"):
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(text[2:], "="))
	}
	return []byte(text), nil
}
