package jobs

import (
	"cmp"
	"iter"
	"strings"

	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// Grep's settings, by Hadoop's names.
const (
	GrepPattern = "mapreduce.mapper.regex"
	GrepGroup   = "mapreduce.mapper.regexmapper..group"
)

// rankBytes bounds the matches that are ranked together. Within it, those with equal counts
// come in Hadoop's order.
const rankBytes = 16 << 20

// Grep counts the matches of a Java regular expression, and lists the most frequent first.
var Grep = mapreduce.Configured("grep", func(settings mapreduce.Settings) (mapreduce.Program, error) {
	pattern, _ := settings.Lookup(GrepPattern)
	group, err := settings.Int(GrepGroup, 0)
	if err != nil {
		return nil, err
	}
	search := &mapreduce.Job[string, int64]{Name: "grep", Map: mapreduce.CountMatches(mapreduce.Text(), pattern, int(group)), Combine: add}
	rank := &mapreduce.Job[int64, string]{
		Map:      mapreduce.MapAll(mapreduce.Previous[string, int64](), rankMatches),
		Reduce:   mapreduce.Reduce(listMatches),
		Reducers: 1,
	}
	return mapreduce.Chain("grep", search, rank), nil
})

type match struct {
	text  string
	count int64
}

// rankMatches emits each match under its negated count, so that the greatest sorts first.
func rankMatches(_ *mapreduce.Task, counts iter.Seq2[string, int64], emit func(int64, string)) error {
	var matches []match
	size := 0
	flush := func() {
		java.SortAsMapTask(matches, func(a, b match) int { return cmp.Compare(b.count, a.count) })
		for _, m := range matches {
			emit(-m.count, m.text)
		}
		matches, size = matches[:0], 0
	}
	for text, count := range counts {
		matches = append(matches, match{strings.Clone(text), count})
		if size += 24 + len(text); size >= rankBytes {
			flush()
		}
	}
	flush()
	return nil
}

func listMatches(_ *mapreduce.Task, negated int64, matches mapreduce.Values[string], emit func(int64, string)) error {
	for text := range matches.All() {
		emit(-negated, text)
	}
	return nil
}
