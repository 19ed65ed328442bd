package java

import (
	"iter"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// delimiters has a bit for each byte at which StringTokenizer splits by default.
const delimiters uint64 = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r' | 1<<'\f'

func isDelimiter(c byte) bool { return c <= ' ' && delimiters>>(c&63)&1 != 0 }

// Tokens yields the tokens of s as StringTokenizer finds them. It works on a bit for each byte,
// because a loop over the bytes costs a mispredicted branch per token.
func Tokens(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var open uint64 // 1 if a token began in an earlier block, at start
		for base, start := 0, 0; base <= len(s); base += 64 {
			inToken := tokenBits(s, base)
			afterToken := inToken<<1 | open
			starts := inToken &^ afterToken
			for ends := afterToken &^ inToken; ends != 0; ends &= ends - 1 {
				if open == 0 {
					start, starts = base+bits.TrailingZeros64(starts), starts&(starts-1)
				}
				if open = 0; !yield(s[start : base+bits.TrailingZeros64(ends)]) {
					return
				}
			}
			if open = inToken >> 63; starts != 0 {
				start = base + bits.TrailingZeros64(starts)
			}
		}
	}
}

// tokenBits has a bit set for each of the 64 bytes from base that is in s and is no delimiter.
func tokenBits(s string, base int) (inToken uint64) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	size := min(64, len(s)-base)
	var controls uint64
	for i := 0; i < size && len(s) >= 8; i += 8 {
		at := min(base+i, len(s)-8) // the last load overlaps the one before
		word := load64(s[at:])
		aboveSpace := ((word&^highs + ones*(0x7F-' ')) | word) & highs
		controls |= ^((word&^highs + ones*(0x80-' ')) | word) & highs
		inToken |= aboveSpace >> 7 * 0x0102040810204080 >> 56 >> ((base + i - at) & 7) << (i & 63)
	}
	if controls != 0 || len(s) < 8 {
		for i := range size {
			if !isDelimiter(s[base+i]) {
				inToken |= 1 << i
			}
		}
	}
	return inToken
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
