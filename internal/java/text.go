package java

import (
	"math/bits"
	"strings"
	"unicode/utf8"
)

// delimiters has a bit for each byte at which StringTokenizer splits by default.
const delimiters uint64 = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r' | 1<<'\f'

func isDelimiter(c byte) bool { return c <= ' ' && delimiters>>(c&63)&1 != 0 }

// NextToken returns the first token of s as StringTokenizer finds it, and what follows it.
// The token is empty when there is none.
func NextToken(s string) (token, rest string) {
	for len(s) > 0 && isDelimiter(s[0]) {
		s = s[1:]
	}
	end := 0
	// Eight bytes at a time, because a loop over bytes costs a mispredicted branch per token.
	for end+8 <= len(s) {
		const ones = 0x0101010101010101
		word := load64(s[end:])
		low := (word - ones*(' '+1)) &^ word & (ones * 0x80)
		if low == 0 {
			end += 8
			continue
		}
		end += bits.TrailingZeros64(low) / 8
		if isDelimiter(s[end]) {
			return s[:end], s[end+1:]
		}
		end++
	}
	for end < len(s) && !isDelimiter(s[end]) {
		end++
	}
	return s[:end], s[end:]
}

func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// RepairUTF8 returns s as it is after Java has decoded and encoded it: each malformed
// sequence becomes one U+FFFD. Go would replace each of its bytes.
func RepairUTF8(s string) string {
	if validUTF8(s) {
		return s
	}
	var out strings.Builder
	out.Grow(len(s) + 8)
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 {
			size = malformedLength(s)
		}
		out.WriteRune(r)
		s = s[size:]
	}
	return out.String()
}

// malformedLength returns how many bytes Java takes as one malformed sequence: the longest
// start of a valid one, where an encoded surrogate counts as valid until its last byte.
func malformedLength(s string) int {
	size, low, high := 1, byte(0x80), byte(0xBF)
	switch c := s[0]; {
	case c == 0xE0:
		size, low = 3, 0xA0
	case c > 0xE0 && c <= 0xEF:
		size = 3
	case c == 0xF0:
		size, low = 4, 0x90
	case c > 0xF0 && c < 0xF4:
		size = 4
	case c == 0xF4:
		size, high = 4, 0x8F
	}
	n := 1
	for n < size && n < len(s) && s[n] >= low && s[n] <= high {
		n, low, high = n+1, 0x80, 0xBF
	}
	return n
}

// AppendHex appends b as a BytesWritable prints itself: pairs of digits with spaces between.
func AppendHex(dst, b []byte) []byte {
	const digits = "0123456789abcdef"
	for i, c := range b {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = append(dst, digits[c>>4], digits[c&15])
	}
	return dst
}
