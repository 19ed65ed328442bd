package java

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

func TestHashTakesBytesAsSigned(t *testing.T) {
	if got, want := HashBytes("a\xff"), int32(31*(31+'a')-1); got != want {
		t.Errorf("got %d, want %d", got, want)
	}
	if got := Partition(-1, 10); got != 7 {
		t.Errorf("the partition of -1 is %d, want 7", got)
	}
}

func TestVLong(t *testing.T) {
	for v, want := range map[int64]string{127: "\x7f", -112: "\x90", 128: "\x8f\x80", -113: "\x87\x70", 65536: "\x8d\x01\x00\x00"} {
		if got := AppendVLong(nil, v); string(got) != want {
			t.Errorf("%d: got %x, want %x", v, got, want)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.Int64().Draw(t, "v")
		encoded := AppendVLong(nil, v)
		if got, size := VLong(encoded); got != v || size != len(encoded) {
			t.Fatalf("got %d in %d bytes", got, size)
		}
		if _, size := VLong(encoded[:len(encoded)-1]); size != 0 {
			t.Fatal("a part was taken for the whole")
		}
	})
}

func FuzzTokens(f *testing.F) {
	for size := range 140 {
		f.Add(strings.Repeat("x", size))
		f.Add(strings.Repeat("ab  c déf ", 14)[size:])
	}
	f.Add("  one\ttwo\fthree\vstill-three \x01\x00 a-word-of-over-eight-bytes é!\r\n")
	f.Fuzz(func(t *testing.T, s string) {
		got := slices.Collect(Tokens(s))
		if want := strings.FieldsFunc(s, func(c rune) bool { return strings.ContainsRune(" \t\n\r\f", c) }); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestRepairUTF8(t *testing.T) {
	for in, want := range map[string]string{
		"é中\U0001F600": "é中\U0001F600", "a\xe4\xb8b": "a?b", "\xe4\xb8": "?", "\xff\xfe": "??", "\xc0\x80": "??",
		"\xed\xa0\x80": "?", "\xe0\x80\x80": "???", "\xf0\x9f\x98x": "?x", "\xf4\x90\x80\x80": "????",
	} {
		if got := RepairUTF8(in); got != strings.ReplaceAll(want, "?", "\uFFFD") {
			t.Errorf("%q: got %q, want %q", in, got, want)
		}
	}
}

func TestSortAsMapTaskSorts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		records := rapid.SliceOfN(rapid.ByteRange(0, 9), 13, 300).Draw(t, "records")
		want := slices.Sorted(slices.Values(records))
		if SortAsMapTask(records, cmp.Compare); !bytes.Equal(records, want) {
			t.Fatalf("got %v", records)
		}
	})
}

func findAll(pattern, s string, group int) (string, error) {
	regex, err := CompileRegex(pattern)
	if err != nil {
		return "", err
	}
	found := ""
	err = regex.Find(s, group, func(match string) { found += "<" + match + ">" })
	return found, err
}

func TestRegexMatchesAsJava(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		group         int
		want          string
	}{
		{`dfs[a-z.]+`, "dfs.a x dfsb", 0, "<dfs.a><dfsb>"},
		{`aa`, "aaaaa", 0, "<aa><aa>"},
		{`a*`, "baac", 0, "<><aa><><>"},
		{`^a`, "aaa", 0, "<a>"},
		{`a$`, "aaa", 0, "<a>"},
		{`\b(\w)`, "ab cd", 1, "<a><c>"},
		{`(?i)k[a-b]`, "KA kb \u212Aa", 0, "<KA><kb>"},
		{`(?i:a)b|(?s)c.`, "Ab AB c\n", 0, "<Ab><c\n>"},
		{`\s`, "\v", 0, "<\v>"},
		{`.`, "a\u0085", 0, "<a>"},
		{`\Qa.\E\u00e9\x41{2}`, "a.éAA abéAA", 0, "<a.éAA>"},
		{`(?<n>\p{Alpha}+)[]\d-]`, "éab] c-", 1, "<ab><c>"},
		{`[^\P{L}]+`, "é1中", 0, "<é><中>"},
	} {
		if got, err := findAll(c.pattern, c.text, c.group); got != c.want || err != nil {
			t.Errorf("%s in %q: got %q, %v; want %q", c.pattern, c.text, got, err, c.want)
		}
	}
}

func TestRegexRefusesByName(t *testing.T) {
	for pattern, want := range map[string]string{
		`a(?=b)`: "lookahead", `(?<!a)b`: "lookbehind", `(a)\1`: "back reference", `a++`: "possessive", `(?>a)`: "atomic",
		`[a-z&&[^b]]`: "&&", `[[:alpha:]]`: "inside a class", `(?x)a`: "(?x)", `\p{InGreek}`: "InGreek", `\G`: `\G`,
		`a{x}`: "repetition", `[a`: "no ]", `a)`: "no (", `(a)|b`: "took no part",
	} {
		if _, err := findAll(pattern, "b", 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pattern, err, want)
		}
	}
}

func FuzzCompileRegex(f *testing.F) {
	f.Add(`(?i)^[a-c\d]{1,2}?\Q.\E(?<n>\p{L})\b|\x{41}`, "ab.é A")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if regex, err := CompileRegex(pattern); err == nil && utf8.ValidString(s) {
			_ = regex.Find(s, regex.Groups(), func(match string) {
				if !strings.Contains(s, match) {
					t.Fatalf("%q is not in the text", match)
				}
			})
		}
	})
}

func TestValidUTF8AgreesWithGo(t *testing.T) {
	edges := []byte{0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0}
	for i := range 256 * 9 * 9 * 9 {
		s := "8 bytes." + string([]byte{byte(i), edges[i>>8%9], edges[i>>8/9%9], edges[i>>8/81]})
		for end := 9; end <= len(s); end++ {
			if validUTF8(s[:end]) != utf8.ValidString(s[:end]) {
				t.Fatalf("%q", s[:end])
			}
		}
	}
}
