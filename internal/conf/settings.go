// Package conf reads Hadoop's settings: *-site.xml files, -D options and the older spellings of their names.
package conf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Settings maps today's names to values. Set and the getters take older spellings too.
// A nil Settings is empty.
type Settings map[string]string

// Set stores a value under today's name for key.
func (s Settings) Set(key, value string) { s[Canonical(key)] = value }

// Lookup returns a value exactly as it was given, and whether it was.
func (s Settings) Lookup(key string) (string, bool) {
	value, given := s[Canonical(key)]
	return value, given
}

// String returns a value without surrounding space, or fallback if it is absent or blank.
func (s Settings) String(key, fallback string) string {
	if value := strings.TrimSpace(s[Canonical(key)]); value != "" {
		return value
	}
	return fallback
}

// List returns the non-blank items of a comma-separated value.
func (s Settings) List(key string) []string { return SplitList(s.String(key, "")) }

// SplitList returns the non-blank items of comma-separated text, without surrounding space.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Int returns a whole number.
func (s Settings) Int(key string, fallback int64) (int64, error) {
	return parse(s, key, fallback, "a whole number", func(text string) (int64, error) { return strconv.ParseInt(text, 10, 64) })
}

// Float returns a number.
func (s Settings) Float(key string, fallback float64) (float64, error) {
	return parse(s, key, fallback, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// Bool returns true or false, in any letter case.
func (s Settings) Bool(key string, fallback bool) (bool, error) {
	return parse(s, key, fallback, "true or false", func(text string) (bool, error) {
		if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
			return strings.EqualFold(text, "true"), nil
		}
		return false, strconv.ErrSyntax
	})
}

// Bytes returns a size. See ParseBytes.
func (s Settings) Bytes(key string, fallback int64) (int64, error) {
	return parse(s, key, fallback, "a size such as 134217728 or 128m", ParseBytes)
}

// ParseBytes reads a size, which may end in k, m, g, t, p or e for a power of 1024.
func ParseBytes(text string) (int64, error) {
	shift := 0
	if text != "" {
		if unit := strings.IndexByte("kmgtpeKMGTPE", text[len(text)-1]); unit >= 0 {
			shift, text = 10*(unit%6+1), text[:len(text)-1]
		}
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, err
	}
	if n < 0 || n > math.MaxInt64>>shift {
		return 0, strconv.ErrRange
	}
	return n << shift, nil
}

func parse[T any](s Settings, key string, fallback T, wanted string, convert func(string) (T, error)) (T, error) {
	text := s.String(key, "")
	if text == "" {
		return fallback, nil
	}
	value, err := convert(text)
	if err != nil {
		return fallback, fmt.Errorf("the setting %s is %q: give %s", key, text, wanted)
	}
	return value, nil
}
