package mapreduce_test

import (
	"fmt"
	"strings"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func Example() {
	wordCount := &mapreduce.Job[string, int]{
		Name: "word count",
		Map: mapreduce.Map(mapreduce.Text(), func(_ *mapreduce.Task, _ int64, line string, emit func(string, int)) error {
			for word := range mapreduce.Words(line) {
				emit(word, 1)
			}
			return nil
		}),
		Combine: func(a, b int) int { return a + b },
	}
	// A program would call mapreduce.Main(wordCount) to run it on the cluster.
	output, err := mapreduce.Test(wordCount, "to be or not to be")
	fmt.Printf("%q %v", output, err)
	// Output: "be\t2\nnot\t1\nor\t1\nto\t2\n" <nil>
}

// A struct key sorts field by field, so grouping on its first field gives a secondary sort.
func Example_secondarySort() {
	type visit struct{ User, Time string }
	sessions := &mapreduce.Job[visit, string]{
		Name: "sessions",
		Map: mapreduce.Map(mapreduce.KeyValueText(), func(_ *mapreduce.Task, user, rest string, emit func(visit, string)) error {
			time, page, _ := strings.Cut(rest, " ")
			emit(visit{user, time}, page)
			return nil
		}),
		Partition: func(v visit, n int) int { return len(v.User) % n },
		SameGroup: func(a, b visit) bool { return a.User == b.User },
		Reduce: mapreduce.Reduce(func(_ *mapreduce.Task, first visit, pages mapreduce.Values[string], emit func(string, []string)) error {
			var path []string
			for page := range pages.All() {
				path = append(path, page)
			}
			emit(first.User, path)
			return nil
		}),
	}
	output, err := mapreduce.Test(sessions, "ann\t10:05 /pay\nbob\t09:00 /\n", "ann\t10:01 /cart\n")
	fmt.Printf("%q %v", output, err)
	// Output: "ann\t[/cart /pay]\nbob\t[/]\n" <nil>
}
