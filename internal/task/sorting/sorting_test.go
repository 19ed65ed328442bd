package sorting

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/hyrax-data/hyrax/internal/seeded"
	"github.com/hyrax-data/hyrax/internal/task/memory"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

type record struct {
	partition  int
	key, value string
}

func must(t rapid.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// sortAll takes records through a sorter and a merge of each partition.
func sortAll(t rapid.TB, dir string, records []record, partitions int, options Options, fanIn int) (sorted []record) {
	scratch := func() (string, error) { return filepath.Join(dir, fmt.Sprint(rand.Uint64())), nil }
	path, _ := scratch()
	out, err := shuffle.Create(path, partitions)
	must(t, err)
	options.Budget = memory.NewBudget(max(options.Buffer, 1<<20))
	sorter := NewSorter(out, options)
	for _, r := range records {
		must(t, sorter.Add(r.partition, []byte(r.key), []byte(r.value)))
	}
	must(t, sorter.Flush())
	sorter.Close()
	must(t, out.Finish())
	for partition := range partitions {
		runs, err := shuffle.Runs(path, 1, partition)
		must(t, err)
		m, err := MergeRuns(runs, MergeOptions{Budget: options.Budget, Compare: options.Compare, FanIn: fanIn, Scratch: scratch})
		must(t, err)
		for m.Next() {
			sorted = append(sorted, record{partition, string(m.Key), string(m.Value)})
		}
		must(t, m.Err())
		m.Close()
	}
	if used := options.Budget.Used(); used != 0 {
		t.Fatalf("%d bytes are still reserved", used)
	}
	return sorted
}

func model(records []record, compare Compare) []record {
	if compare == nil {
		compare = bytes.Compare
	}
	return slices.SortedStableFunc(slices.Values(records), func(a, b record) int {
		if a.partition != b.partition {
			return a.partition - b.partition
		}
		return compare([]byte(a.key), []byte(b.key))
	})
}

func TestAnyBufferAndFanInGiveAStableSort(t *testing.T) {
	dir := t.TempDir()
	piece := rapid.SampledFrom([]string{"", "\x00", "a", "b", "\xff", "1234567", strings.Repeat("shared", 30)})
	rapid.Check(t, func(t *rapid.T) {
		partitions := rapid.IntRange(1, 3).Draw(t, "partitions")
		records := make([]record, rapid.IntRange(0, 400).Draw(t, "count"))
		for i := range records {
			records[i] = record{i * 7 % partitions, strings.Join(rapid.SliceOfN(piece, 0, 4).Draw(t, "key"), ""), fmt.Sprint(i)}
		}
		options := Options{Buffer: rapid.SampledFrom([]int{0, 200, 3000, 4 << 20}).Draw(t, "buffer")}
		if rapid.Bool().Draw(t, "by length") {
			options.Compare = func(a, b []byte) int { return len(a) - len(b) }
		}
		got := sortAll(t, dir, records, partitions, options, rapid.IntRange(2, 5).Draw(t, "fan-in"))
		if want := model(records, options.Compare); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// shapes are the kinds of key that are hard for a radix sort, and the easy one.
var shapes = map[string]func(*rand.Rand) string{
	"random":     func(r *rand.Rand) string { return fmt.Sprintf("%010x", r.Uint64()>>24) },
	"duplicates": func(r *rand.Rand) string { return strings.Repeat("duplicate", 1+r.IntN(4)) },
	"prefixed": func(r *rand.Rand) string {
		return fmt.Sprint("https://example.com/a/long/path/", r.IntN(9), "/in/common/", r.Uint32())
	},
	"nested": func(r *rand.Rand) string { return strings.Repeat("a", r.IntN(200)) },
}

func generate(shape string, count int) []record {
	random, records := rand.New(rand.NewPCG(1, 2)), make([]record, count)
	for i := range records {
		records[i] = record{key: shapes[shape](random), value: fmt.Sprint(i)}
	}
	return records
}

func TestLargeInputs(t *testing.T) {
	for shape := range shapes {
		records := generate(shape, 40_000)
		records[777].value = strings.Repeat("larger than the buffer ", 150_000)
		if !slices.Equal(sortAll(t, t.TempDir(), records, 1, Options{Buffer: 3 << 20}, 0), model(records, nil)) {
			t.Errorf("%s keys are out of order", shape)
		}
	}
}

func FuzzEach(f *testing.F) {
	f.Add(AppendRecord(AppendRecord(nil, []byte("key"), nil), nil, make([]byte, 200)))
	f.Fuzz(func(t *testing.T, batch []byte) {
		size := 0
		_ = Each(batch, func(key, value []byte) error { size += 2 + len(key) + len(value); return nil })
		if size > len(batch) {
			t.Fatalf("%d bytes came out of %d", size, len(batch))
		}
	})
}

func BenchmarkSorter(b *testing.B) {
	for shape := range shapes {
		b.Run(shape, func(b *testing.B) {
			records := generate(shape, 1_000_000)
			for b.Loop() {
				out, err := shuffle.Create(filepath.Join(b.TempDir(), "out"), 1)
				must(b, err)
				sorter := NewSorter(out, Options{Budget: memory.NewBudget(256 << 20), Buffer: 256 << 20})
				for _, r := range records {
					_ = sorter.Add(0, []byte(r.key), []byte(r.value))
				}
				must(b, sorter.Flush())
				sorter.Close()
				out.Abort()
			}
		})
	}
}
