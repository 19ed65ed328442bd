package ordered

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

func check[T any](t *testing.T, values *rapid.Generator[T], compare func(a, b T) int) {
	c, err := For[T]()
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		x, y := bytes.Clone(c.Encode(a)), bytes.Clone(c.Encode(b))
		if got, want := bytes.Compare(x, y), compare(a, b); got != want {
			t.Fatalf("the encodings compare as %d, want %d", got, want)
		}
		if first, second := c.Decode(x), c.Decode(y); compare(first, a) != 0 || compare(second, b) != 0 {
			t.Fatalf("got back %v and %v", first, second)
		}
	})
}

type record struct {
	name  string
	score float32
	tags  []string
	pair  [2]int8
	raw   []byte
}

func TestEncodingsSortAsValues(t *testing.T) {
	check(t, rapid.Int64(), cmp.Compare)
	check(t, rapid.Int16(), cmp.Compare)
	check(t, rapid.Uint64(), cmp.Compare)
	check(t, rapid.Float64().Filter(func(f float64) bool { return f != 0 || !math.Signbit(f) }), cmp.Compare)
	word := rapid.StringOfN(rapid.SampledFrom([]rune{0, 1, 'a', 0xFF}), 0, 2, -1)
	check(t, word, cmp.Compare)
	check(t, rapid.Custom(func(t *rapid.T) record {
		return record{
			word.Draw(t, ""), float32(rapid.IntRange(-1, 1).Draw(t, "")), rapid.SliceOfN(word, 0, 9).Draw(t, ""),
			[2]int8{rapid.Int8().Draw(t, ""), rapid.Int8().Draw(t, "")}, []byte(word.Draw(t, "")),
		}
	}), func(a, b record) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.score, b.score), slices.Compare(a.tags, b.tags),
			slices.Compare(a.pair[:], b.pair[:]), bytes.Compare(a.raw, b.raw))
	})
}

func TestEmbeddedMarshalerKeepsItsNeighbours(t *testing.T) {
	type event struct {
		time.Time
		N int
	}
	c, err := For[event]()
	if err != nil {
		t.Fatal(err)
	}
	want := event{time.Unix(1e9, 5).UTC(), 7}
	if got := c.Decode(c.Encode(want)); !got.Equal(want.Time) || got.N != 7 || c.Flat {
		t.Fatalf("got %v, flat %v", got, c.Flat)
	}
}

type tree struct{ children []tree }

func TestRefusesByName(t *testing.T) {
	if _, err := For[struct{ m map[string]int }](); err == nil || !strings.Contains(err.Error(), "map[string]int") {
		t.Errorf("a map: %v", err)
	}
	if _, err := For[tree](); err == nil || !strings.Contains(err.Error(), "contains itself") {
		t.Errorf("%v: %v", tree{}.children, err)
	}
}

func FuzzOrder(f *testing.F) {
	type key struct {
		Name   string
		Number int64
	}
	c, err := For[key]()
	if err != nil {
		f.Fatal(err)
	}
	f.Add("a\x00", int64(-1), "a", int64(1))
	f.Fuzz(func(t *testing.T, aName string, aNumber int64, bName string, bNumber int64) {
		a, b := key{aName, aNumber}, key{bName, bNumber}
		x, y := bytes.Clone(c.Encode(a)), bytes.Clone(c.Encode(b))
		if bytes.Compare(x, y) != cmp.Or(strings.Compare(aName, bName), cmp.Compare(aNumber, bNumber)) || c.Decode(x) != a {
			t.Fatalf("%+v and %+v became %q and %q", a, b, x, y)
		}
	})
}
