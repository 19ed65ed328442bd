package mapreduce_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/format/codec"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
	mr "github.com/hyrax-data/hyrax/mapreduce"
)

func words[V any](one V) mr.Mapper[string, V] {
	return mr.Map(mr.Text(), func(_ *mr.Task, _ int64, line string, emit func(string, V)) error {
		for word := range mr.Words(line) {
			emit(word, one)
		}
		return nil
	})
}

func sum(_ *mr.Task, word string, counts mr.Values[int], emit func(string, int)) error {
	total := 0
	for count := range counts.All() {
		total += count
	}
	emit(word, total)
	return nil
}

// wordCounts all give one answer, by different paths through the engine.
var wordCounts = map[string]mr.Program{
	"hashed": &mr.Job[string, int]{Map: words(1), Combine: func(a, b int) int { return a + b }},
	"sorted": &mr.Job[string, int]{Map: words(1), Reduce: mr.Reduce(sum)},
	"combined in runs": &mr.Job[string, string]{Map: words("1"), Combine: func(a, b string) string {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return strconv.Itoa(x + y)
	}},
	"compared": &mr.Job[string, int]{Map: words(1), Reduce: mr.Reduce(sum), Compare: strings.Compare, TotalOrder: &mr.Sampling{Records: 50}},
}

func countWords(text string) (lines []string) {
	counts := map[string]int{}
	for word := range strings.FieldsSeq(text) {
		counts[word]++
	}
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%s\t%d\n", word, counts[word]))
	}
	return lines
}

func writeFile(t rapid.TB, path, content string) string {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func run(t rapid.TB, program mr.Program, config mr.Config) (string, map[string]int64) {
	t.Helper()
	var out strings.Builder
	config.Local, config.Stdout = true, &out
	result, err := mr.Run(context.Background(), program, config)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), result.Counters["Map-Reduce Framework"]
}

func TestAnySplitsAndReducersGiveTheSameCounts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "é", "a-word-of-over-16-bytes", " ", "\n", "\r"}), 0, 30).Draw(t, "text"), "")
		name := rapid.SampledFrom(slices.Sorted(maps.Keys(wordCounts))).Draw(t, "job")
		reducers := rapid.IntRange(1, 3).Draw(t, "reducers")
		output, _ := run(t, wordCounts[name], mr.Config{Inputs: []string{writeFile(t, path, text)}, Settings: mr.Settings{
			"mapred.max.split.size":         strconv.Itoa(rapid.IntRange(1+len(text)/12, 1+len(text)).Draw(t, "split")),
			"mapreduce.job.reduces":         strconv.Itoa(reducers),
			"mapreduce.task.io.sort.factor": "2",
		}})
		got := slices.Collect(strings.Lines(output))
		if reducers > 1 && name != "compared" {
			slices.Sort(got)
		}
		if want := countWords(text); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func manyWords(count, distinct int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "w%d%s", i*i%distinct, []string{" ", " the ", "\n"}[i%3])
	}
	return text.String()
}

func TestResultsDoNotDependOnTheNumberOfReducers(t *testing.T) {
	input := []string{writeFile(t, filepath.Join(t.TempDir(), "in"), "a A b a B A a\n")}
	caseless := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	ordered := &mr.Job[string, int]{Map: words(1), Reduce: mr.Reduce(sum), Compare: caseless}
	for _, reducers := range []string{"1", "3"} {
		got, _ := run(t, ordered, mr.Config{Inputs: input, Settings: mr.Settings{"mapreduce.job.reduces": reducers}})
		if lines := slices.Sorted(strings.Lines(got)); !slices.Equal(lines, []string{"A\t2\n", "B\t1\n", "a\t3\n", "b\t1\n"}) {
			t.Errorf("%s reducers gave %q", reducers, got)
		}
	}
	grouped := &mr.Job[string, int]{Map: words(1), Reduce: mr.Reduce(sum), Compare: caseless, SameGroup: strings.EqualFold}
	if got, err := mr.Test(grouped, "a A"); err == nil || !strings.Contains(err.Error(), "add a Partition") {
		t.Errorf("groups that more reducers would split gave %q, %v", got, err)
	}
	grouped.Reducers = 1
	if got, _ := run(t, grouped, mr.Config{Inputs: input}); got != "A\t5\nB\t2\n" {
		t.Errorf("one reducer gave %q", got)
	}
	_, err := mr.Run(t.Context(), grouped, mr.Config{Local: true, Inputs: input, Settings: mr.Settings{"mapred.reduce.tasks": "3"}})
	if err == nil || !strings.Contains(err.Error(), "fixes another number") {
		t.Errorf("asking a job of one reducer for three gave %v", err)
	}
}

func TestSpillingChangesNothing(t *testing.T) {
	text := manyWords(90_000, 60_013)
	inputs, want := []string{writeFile(t, filepath.Join(t.TempDir(), "in"), text)}, countWords(text)
	for name, program := range wordCounts {
		got, counters := run(t, program, mr.Config{Inputs: inputs, Settings: mr.Settings{"io.sort.mb": "1", "io.sort.factor": "2"}})
		if got != strings.Join(want, "") || counters["Spilled Records"] <= int64(len(want)) {
			t.Errorf("%s: %d lines, want %d; counters %v", name, strings.Count(got, "\n"), len(want), counters)
		}
	}
}

func TestNothingIsAllocatedPerRecord(t *testing.T) {
	const records = 200_000
	inputs := []string{writeFile(t, filepath.Join(t.TempDir(), "in"), manyWords(records, 60_013))}
	for _, name := range []string{"hashed", "sorted"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run(t, wordCounts[name], mr.Config{Inputs: inputs})
		if runtime.ReadMemStats(&after); after.Mallocs-before.Mallocs > records/50 && testing.CoverMode() == "" {
			t.Errorf("%s: %d allocations", name, after.Mallocs-before.Mallocs)
		}
	}
}

func TestKeptRecordsStayValidAndEmittedOnesAreCopied(t *testing.T) {
	text := manyWords(60_000, 60_013)
	job := &mr.Job[[]byte, []byte]{
		Map: mr.MapAll(mr.Text(), func(_ *mr.Task, lines iter.Seq2[int64, string], emit func(k, v []byte)) error {
			var reused []byte
			for _, line := range maps.Collect(lines) {
				for word := range mr.Words(line) {
					reused = append(reused[:0], word...)
					emit(reused, reused)
				}
			}
			return nil
		}),
		Reduce: mr.ReduceAll(func(_ *mr.Task, groups iter.Seq2[[]byte, mr.Values[[]byte]], emit func([]byte, int)) error {
			var kept [][][]byte
			for key, values := range groups {
				clear(key) // which must not disturb the grouping
				kept = append(kept, slices.Collect(values.All()))
			}
			for _, values := range kept {
				emit(values[0], len(values))
			}
			return nil
		}),
	}
	if got, err := mr.Test(job, text); got != strings.Join(countWords(text), "") || err != nil {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	explode := mr.Map(mr.Text(), func(_ *mr.Task, _ int64, line string, emit func(string, int)) error {
		emit(line, 1/(len(line)-3))
		return nil
	})
	var stale mr.Values[int]
	for want, program := range map[string]mr.Program{
		`input-0:0+9) failed: at the record with key 5 and value "bad": panic: runtime error: integer divide by zero`: &mr.Job[string, int]{Map: explode},
		"mapreduce_test.go:": &mr.Job[string, int]{Map: explode},
		`at the key "bad": no good`: &mr.Job[string, int]{Map: words(1), Reduce: mr.Reduce(func(*mr.Task, string, mr.Values[int], func(int, int)) error {
			return errors.New("no good")
		})},
		"used after the next key": &mr.Job[string, int]{Map: words(1), Reduce: mr.Reduce(func(_ *mr.Task, key string, v mr.Values[int], _ func(int, int)) error {
			if key == "bad" {
				stale = v
			}
			stale.Next()
			return nil
		})},
		"no partition 2 among 2": &mr.Job[string, int]{Map: words(1), Reducers: 2, Partition: func(_ string, n int) int { return n }},
		"a *int cannot be part":  &mr.Job[string, *int]{Map: words[*int](nil)},
		"cannot hold a int":      &mr.Job[string, int]{Map: words(1), Output: mr.SequenceFileOutput()},
		"has no Map":             &mr.Job[string, int]{},
		"takes other types": mr.Chain("", wordCounts["hashed"], &mr.Job[int, int]{
			Map: mr.Map(mr.Previous[int, int](), func(*mr.Task, int, int, func(int, int)) error { return nil }),
		}),
	} {
		if _, err := mr.Test(program, "good\nbad\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSettingsAreHonouredOrRefusedByName(t *testing.T) {
	inputs := []string{writeFile(t, filepath.Join(t.TempDir(), "in"), "a b;b")}
	got, _ := run(t, wordCounts["hashed"], mr.Config{Inputs: inputs, Settings: mr.Settings{
		"textinputformat.record.delimiter": ";", "mapred.textoutputformat.separator": " = ", "my.own": "x", "mapreduce.map.java.opts": "-Xmx1g",
	}})
	if got != "a = 1\nb = 2\n" {
		t.Errorf("got %q", got)
	}
	for key, value := range map[string]string{
		"mapreduce.job.reduces": "-1", "mapreduce.map.failures.maxpercent": "5", "mapreduce.job.output.key.comparator.class": "Mine",
		"mapreduce.job.priority": "urgent", "mapreduce.map.sort.spill.percent": "NaN", "mapreduce.reduce.speculative": "2", "mapreduce.task.io.sort.mb": "0", "mapreduce.output.fileoutputformat.compress": "maybe",
	} {
		_, err := mr.Run(t.Context(), wordCounts["hashed"], mr.Config{Local: true, Inputs: inputs, Settings: mr.Settings{key: value}})
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s=%s: %v", key, value, err)
		}
	}
}

func TestCompressedInput(t *testing.T) {
	dir, text := t.TempDir(), "a\r\nb\rc\n\nd"
	for _, name := range []string{"in.gz", "in.zst", "in.deflate", "in.snappy", "in.lz4"} {
		var compressed bytes.Buffer
		w, err := codec.ForFile(name).NewWriter(&compressed)
		if _, writeErr := w.Write([]byte(text)); errors.Join(err, writeErr, w.Close()) != nil {
			t.Fatal(name, err, writeErr)
		}
		writeFile(t, filepath.Join(dir, name), compressed.String())
		short := writeFile(t, filepath.Join(t.TempDir(), name), compressed.String()[:compressed.Len()-3])
		if _, err := mr.Run(t.Context(), wordCounts["hashed"], mr.Config{Local: true, Inputs: []string{short}}); err == nil {
			t.Errorf("a truncated %s was accepted", name)
		}
	}
	writeFile(t, filepath.Join(dir, "in.bz2"), "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xbb\x2f\xf1\x19\x00\x00\x02\xc1\x00\x00\x12\x3c\x00\x20\x00\x22\x18\xd0\x30\x01\xb8\x58\x2c\x2e\xe4\x8a\x70\xa1\x21\x76\x5f\xe2\x32")
	writeFile(t, filepath.Join(dir, "_hidden"), "x")
	got, counters := run(t, wordCounts["hashed"], mr.Config{Inputs: []string{dir}, Settings: mr.Settings{"mapred.max.split.size": "3"}})
	if got != "a\t6\nb\t6\nc\t6\nd\t6\n" || counters["Map input records"] != 30 {
		t.Errorf("got %q, %v", got, counters)
	}
	writeFile(t, filepath.Join(dir, "in.lzo"), "x")
	if _, err := mr.Run(t.Context(), wordCounts["hashed"], mr.Config{Local: true, Inputs: []string{dir}}); err == nil || !strings.Contains(err.Error(), "lzop is not supported") {
		t.Errorf("lzo: %v", err)
	}
}

func TestSmallFilesShareATask(t *testing.T) {
	dir, paired, together := t.TempDir(), "", ""
	for i := range 64 {
		writeFile(t, filepath.Join(dir, fmt.Sprintf("%02d", i)), fmt.Sprintf("line %02d", i))
		paired += fmt.Sprintf("key\ttask %d read line %02d in %02d\n", i/2, i, i)
		together += fmt.Sprintf("key\ttask 0 read line %02d in %02d\n", i, i)
	}
	describe := func(t *mr.Task, _ int64, line string, emit func(string, string)) error {
		if emit("key", fmt.Sprint("task ", t.Index(), " read ", line, " in ", filepath.Base(t.Split().Path))); line == "bad" {
			return errors.New("no good")
		}
		return nil
	}
	job := &mr.Job[string, string]{Map: mr.Map(mr.Text(), describe)}
	for want, job := range map[string]mr.Program{paired: job, together: &mr.Job[string, string]{Map: mr.Map(mr.Text().Combined(), describe), MapOnly: true}} {
		if got, _ := run(t, job, mr.Config{Inputs: []string{dir}}); got != want {
			t.Errorf("got %q", got)
		}
	}
	bad := writeFile(t, filepath.Join(dir, "10b"), "bad")
	if _, err := mr.Run(t.Context(), job, mr.Config{Local: true, Inputs: []string{dir}}); err == nil || !strings.Contains(err.Error(), "in file:"+bad+": at the record") {
		t.Errorf("got %v", err)
	}
}

func TestOutputDirectoryAndSequenceFiles(t *testing.T) {
	dir := t.TempDir()
	config := mr.Config{Inputs: []string{writeFile(t, filepath.Join(dir, "in"), "b a b")}, Output: filepath.Join(dir, "out")}
	write := &mr.Job[string, int64]{Map: words(int64(1)), Combine: func(a, b int64) int64 { return a + b }, Reducers: 2, Output: mr.SequenceFileOutput()}
	run(t, write, config)
	if names, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(names) != 3 || filepath.Base(names[0]) != "_SUCCESS" || filepath.Base(names[2]) != "part-r-00001" {
		t.Errorf("the files are %v", names)
	}
	config.Local = true
	if _, err := mr.Run(t.Context(), write, config); err == nil || !strings.Contains(err.Error(), "already exists") {
		t.Errorf("the second run: %v", err)
	}
	invert := &mr.Job[int64, string]{Map: mr.Map(mr.SequenceFile[string, int64](), func(_ *mr.Task, word string, n int64, emit func(int64, string)) error {
		emit(-n, word)
		return nil
	})}
	if got, _ := run(t, invert, mr.Config{Inputs: []string{config.Output}}); got != "-2\tb\n-1\ta\n" {
		t.Errorf("got %q", got)
	}
}
