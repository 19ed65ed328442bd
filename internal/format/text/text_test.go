package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// trickle gives one byte a read, so that every delimiter also straddles two reads.
type trickle struct{ *strings.Reader }

func (t trickle) Read(p []byte) (int, error) { return t.Reader.Read(p[:1]) }

func drain(r *Reader) (lines []string) {
	for _, line, ok := r.Next(); ok; _, line, ok = r.Next() {
		lines = append(lines, string(line))
	}
	return lines
}

func checkEverySplit(t rapid.TB, data string, options Options, want []string) {
	t.Helper()
	for size := 1; size <= len(data); size++ {
		for _, file := range []io.ReadSeeker{strings.NewReader(data), trickle{strings.NewReader(data)}} {
			var got []string
			for start := 0; start < len(data); start += size {
				r, err := NewSplitReader(file, int64(start), int64(min(size, len(data)-start)), options)
				if got = append(got, drain(r)...); errors.Join(err, r.Err()) != nil {
					t.Fatal(err, r.Err())
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%q in splits of %d: got %q, want %q", data, size, got, want)
			}
		}
	}
}

func model(data, delimiter string) []string {
	data = strings.TrimPrefix(data, "\xEF\xBB\xBF")
	if delimiter == "" {
		data, delimiter = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(data), "\n"
	}
	lines := strings.Split(data, delimiter)
	if lines[len(lines)-1] == "" {
		return lines[:len(lines)-1]
	}
	return lines
}

func TestKnownCases(t *testing.T) {
	want := []string{"a", "b", "c", "", "d"}
	checkEverySplit(t, "a\r\nb\rc\n\nd", Options{}, want)
	checkEverySplit(t, "\xEF\xBB\xBFa\r\nb\rc\n\nd\r", Options{}, want)
	checkEverySplit(t, "a<|>b<|>c<|><|>d", Options{Delimiter: []byte("<|>")}, want)
	checkEverySplit(t, "ab\nmuch too long a line\r\ncd\nlong", Options{SkipFrom: 4}, []string{"ab", "cd"})
	checkEverySplit(t, "a==much too long a line===b==c", Options{SkipFrom: 5, Delimiter: []byte("==")}, []string{"a", "=b", "c"})
}

func TestEverySplitSizeGivesEachLineOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{"", "", "a", "\n\n", "aba", "aab", "aaa"}).Draw(t, "delimiter")
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a", "b", "\n", "\n", "\r", delimiter}), 0, 24).Draw(t, "pieces")
		data := strings.Join(pieces, "")
		checkEverySplit(t, data, Options{Delimiter: []byte(delimiter)}, model(data, delimiter))
	})
}

// Each piece is a stream of its own, so blocks end anywhere: after a CR, and inside a delimiter.
func TestBzip2SplitsGiveEachLineOnce(t *testing.T) {
	compressor, _ := codec.ForFile(".bz2").NewWriter(nil)
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{"", "", "\n\n", "aba", "<|>"}).Draw(t, "delimiter")
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "a\r", "\n", "\r", "\nb\rc\n\nd", "<", "|>", delimiter}), 1, 8).Draw(t, "pieces")
		var file bytes.Buffer
		for _, piece := range pieces {
			compressor.Reset(&file)
			if _, err := compressor.Write([]byte(piece)); errors.Join(err, compressor.Close()) != nil {
				t.Fatal(err)
			}
		}
		var got []string
		last := int64(-1)
		for start, size := 0, rapid.IntRange(1, 90).Draw(t, "size"); start < file.Len(); start += size {
			r, err := NewBzip2Reader(bytes.NewReader(file.Bytes()), int64(start), int64(size), Options{Delimiter: []byte(delimiter)})
			for offset, line, ok := r.Next(); ok; offset, line, ok = r.Next() {
				if offset <= last {
					t.Fatalf("the offset %d follows %d", offset, last)
				}
				got, last = append(got, string(line)), offset
			}
			if errors.Join(err, r.Err()) != nil {
				t.Fatal(err, r.Err())
			}
		}
		if want := model(strings.Join(pieces, ""), delimiter); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestCutEvery(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{"", "<|>", "\n\n"}).Draw(t, "delimiter")
		data := "x" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "\n", "\r", delimiter}), 0, 24).Draw(t, "pieces"), "")
		options, n := Options{Delimiter: []byte(delimiter)}, rapid.IntRange(1, 3).Draw(t, "n")
		splits, err := CutEvery(strings.NewReader(data), n, 100, options)
		var got [][]string
		for _, s := range splits {
			r, _ := NewSplitReader(strings.NewReader(data), s.Start, s.Length, options)
			got = append(got, drain(r))
		}
		want := model(data, delimiter)
		exact := slices.EqualFunc(got, slices.Collect(slices.Chunk(want, n)), slices.Equal) || delimiter == "\n\n" // which can overlap itself
		if err != nil || !exact || !slices.Equal(slices.Concat(got...), want) {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

func FuzzSplits(f *testing.F) {
	f.Add("a\r\nb\rc\n\nd", "")
	f.Add("xababababaxaba", "aba")
	f.Fuzz(func(t *testing.T, data, delimiter string) {
		if len(data) < 64 && !strings.Contains(data, "\xEF") {
			checkEverySplit(t, data, Options{Delimiter: []byte(delimiter)}, model(data, delimiter))
		}
	})
}

func TestLinesStayValidAndHaveOffsets(t *testing.T) {
	want := []string{"a", strings.Repeat("long", 300_000), "b", strings.Repeat("x", 256<<10)}
	r := NewReader(strings.NewReader(strings.Join(want, "\r\n")), Options{})
	var kept [][]byte
	at := int64(0)
	for offset, line, ok := r.Next(); ok; offset, line, ok = r.Next() {
		if offset != at {
			t.Fatalf("line %d is at %d, want %d", len(kept), offset, at)
		}
		_ = append(line, "spoil"...)
		kept, at = append(kept, line), at+int64(len(line))+2
	}
	if !slices.EqualFunc(kept, want, func(a []byte, b string) bool { return string(a) == b }) {
		t.Fatal("the lines changed")
	}
}

func TestFailuresAreNotTheEnd(t *testing.T) {
	broken := fmt.Errorf("the server hung up: %w", io.EOF)
	r := NewReader(io.MultiReader(strings.NewReader("whole\npar"), iotest.ErrReader(broken)), Options{})
	if got := drain(r); !slices.Equal(got, []string{"whole"}) || !errors.Is(r.Err(), broken) {
		t.Errorf("got %q, %v", got, r.Err())
	}
	r = NewReader(strings.NewReader(strings.Repeat("x", 1<<20)), Options{Limit: 1000})
	if got := drain(r); got != nil || !errors.Is(r.Err(), ErrTooLong) {
		t.Errorf("got %d lines, %v", len(got), r.Err())
	}
}

func TestCutFields(t *testing.T) {
	for n, want := range map[int]string{1: "a|b::c", 2: "a::b|c", 3: "a::b::c|"} {
		if key, value := CutFields([]byte("a::b::c"), []byte("::"), n); string(key)+"|"+string(value) != want {
			t.Errorf("%d fields: got %q and %q", n, key, value)
		}
	}
}
