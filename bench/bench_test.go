package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func output(files ...string) fstest.MapFS {
	dir := fstest.MapFS{"_SUCCESS": {}}
	for i, content := range files {
		dir[fmt.Sprint("part-", i)] = &fstest.MapFile{Data: []byte(content)}
	}
	return dir
}

func TestWrongCountsAreCaught(t *testing.T) {
	input := newText(300, 2)
	counts := map[string]int{}
	for word := range strings.FieldsSeq(strings.Repeat(string(input.lines), 2)) {
		counts[word]++
	}
	var lines []string
	for _, word := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("%s\t%d\n", word, counts[word]))
	}
	first, rest := lines[0], strings.Join(lines[1:], "")
	if err := input.checkCounts(output(rest, first)); err != nil {
		t.Error(err)
	}
	for i, wrong := range []fstest.MapFS{output(rest), output(rest + first), output(first+rest, first), output(strings.Replace(first, "\t", "\t1", 1) + rest)} {
		if input.checkCounts(wrong) == nil {
			t.Errorf("wrong output %d passes", i)
		}
	}
}

func TestWrongSortsAreCaught(t *testing.T) {
	var input bytes.Buffer
	if err := writeLines(&input, 3); err != nil {
		t.Fatal(err)
	}
	want, err := digestRecords(output(input.String()), 0)
	r := slices.Sorted(strings.Lines(input.String()))
	if sortErr := checkSorted(output(r[0], r[1]+r[2]), teraKey, want); err != nil || sortErr != nil {
		t.Error(err, sortErr)
	}
	for i, wrong := range []fstest.MapFS{output(r[1], r[0]+r[2]), output(r[0] + r[1]), output(r[0] + r[1] + r[1]), output(r[0] + r[1] + r[2] + "x")} {
		if checkSorted(wrong, teraKey, want) == nil {
			t.Errorf("wrong output %d passes", i)
		}
	}
}

func TestWrongLinesAreCaught(t *testing.T) {
	var want digest
	want.note([]byte("a\t1"))
	want.note([]byte("b\t2"))
	if err := checkLines(output("b\t2\n", "a\t1\n"), want); err != nil {
		t.Error(err)
	}
	for i, wrong := range []fstest.MapFS{output("a\t1\n"), output("a\t2\nb\t3\n"), output("a\t1\nb\t2\nb\t2\n")} {
		if checkLines(wrong, want) == nil {
			t.Errorf("wrong output %d passes", i)
		}
	}
}

func TestReport(t *testing.T) {
	b := &bench{rows: allRows[2:3], results: map[[2]string]result{
		{"ls", hyrax}:  summarize([]sample{{elapsed: time.Second}, {elapsed: 20 * time.Millisecond, memory: 3e7}, {elapsed: time.Millisecond}}),
		{"ls", apache}: summarize([]sample{{elapsed: 1800 * time.Millisecond}}),
	}}
	var table strings.Builder
	b.report(&table)
	for _, want := range []string{"| Hyrax | 20.0 ms |  | - | - | 30.0 MB | 3, 1.00 ms to 1.00 s |", "| Apache Hadoop | 1.80 s | 90.0x |"} {
		if !strings.Contains(table.String(), want) {
			t.Errorf("%q is not in\n%s", want, &table)
		}
	}
}
