package main

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// A text is word count's input: copies of lines of 12 words, drawn by Zipf's
// law from 400,000 words of 2 to 14 letters.
type text struct {
	lines  []byte
	copies int
	counts map[string]int // over all copies
}

func (b *bench) text(name string) *text {
	if b.texts[name] == nil && name == "wordcount-small" {
		b.texts[name] = newText(10_000, 1)
	} else if b.texts[name] == nil {
		b.texts[name] = newText(int(51_400_000*b.scale), 10)
	}
	return b.texts[name]
}

func newText(size, copies int) *text {
	random, letters := rand.New(rand.NewPCG(1, 1)), []rune("abcdefghijklmnopqrstuvwxyz中文é")
	words, cumulative, total := make([]string, 400_000), make([]float64, 400_000), 0.0
	for i := range words {
		word := make([]rune, 2+random.IntN(13))
		for j := range word {
			word[j] = letters[random.IntN(len(letters))]
		}
		total += 1 / float64(i+1)
		words[i], cumulative[i] = string(word), total
	}
	t := &text{copies: copies, counts: map[string]int{}}
	for len(t.lines) < size {
		for range 12 {
			rank, _ := slices.BinarySearch(cumulative, random.Float64()*total)
			t.lines = append(append(t.lines, words[rank]...), ' ')
			t.counts[words[rank]] += copies
		}
		t.lines[len(t.lines)-1] = '\n'
	}
	return t
}

func (t *text) size() int64 { return int64(len(t.lines) * t.copies) }

func (t *text) writeTo(w io.Writer) error {
	for range t.copies {
		if _, err := w.Write(t.lines); err != nil {
			return err
		}
	}
	return nil
}

// checkCounts wants every word once, with its count, and each file in order.
func (t *text) checkCounts(output fs.FS) error {
	names, err := parts(output)
	if err != nil {
		return err
	}
	seen := make(map[string]bool, len(t.counts))
	for _, name := range names {
		content, err := fs.ReadFile(output, name)
		if err != nil {
			return err
		}
		previous := ""
		for line := range strings.Lines(string(content)) {
			word, count, _ := strings.Cut(line, "\t")
			if want, known := t.counts[word]; !known || seen[word] || word < previous || count != strconv.Itoa(want)+"\n" {
				return fmt.Errorf("%s: %q is wrong, repeated or out of order: the count is %d", name, line, want)
			}
			seen[word], previous = true, word
		}
	}
	if len(seen) != len(t.counts) {
		return fmt.Errorf("the output has %d words of %d", len(seen), len(t.counts))
	}
	return nil
}

// parts returns the names of a job's output files, in order.
func parts(output fs.FS) ([]string, error) {
	entries, err := fs.ReadDir(output, ".")
	var names []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
