// Wordcount counts the words in its input, on the cluster:
//
//	go run ./examples/wordcount file:README.md
//	go run ./examples/wordcount -D mapreduce.job.reduces=4 books counts
package main

import "github.com/hyrax-data/hyrax/mapreduce"

var wordCount = &mapreduce.Job[string, int64]{
	Name:    "word count",
	Map:     mapreduce.Map(mapreduce.Text(), emitWords),
	Combine: func(a, b int64) int64 { return a + b },
}

func emitWords(_ *mapreduce.Task, _ int64, line string, emit func(string, int64)) error {
	for word := range mapreduce.Words(line) {
		emit(word, 1)
	}
	return nil
}

func main() { mapreduce.Main(wordCount) }
