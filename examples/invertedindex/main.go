// Invertedindex lists, for each word, the files that hold it:
//
//	go run ./examples/invertedindex file:docs
package main

import (
	"path/filepath"
	"strings"

	"github.com/hyrax-data/hyrax/mapreduce"
)

var index = &mapreduce.Job[string, string]{
	Name:   "inverted index",
	Map:    mapreduce.Map(mapreduce.Text(), emitPlaces),
	Reduce: mapreduce.Reduce(listFiles),
}

func emitPlaces(t *mapreduce.Task, _ int64, line string, emit func(word, file string)) error {
	file := filepath.Base(t.Split().Path)
	for word := range mapreduce.Words(strings.ToLower(line)) {
		emit(word, file)
	}
	return nil
}

// Values come in the order of the input, so those from one file are together.
func listFiles(_ *mapreduce.Task, word string, files mapreduce.Values[string], emit func(word, files string)) error {
	var list []string
	for file := range files.All() {
		if len(list) == 0 || file != list[len(list)-1] {
			list = append(list, strings.Clone(file))
		}
	}
	emit(word, strings.Join(list, ","))
	return nil
}

func main() { mapreduce.Main(index) }
