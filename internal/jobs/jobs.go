// Package jobs holds the built-in jobs: Hadoop's examples, written on the public mapreduce
// package, with the same output.
package jobs

import (
	"github.com/hyrax-data/hyrax/internal/jobs/distcp"
	"github.com/hyrax-data/hyrax/internal/jobs/streaming"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// ServeExecutor never returns if a node started this process to run built-in jobs or streaming.
// Otherwise it does nothing. Any executable that holds a node must call it first.
func ServeExecutor() {
	switch task.Mode() {
	case task.ModeBuiltin: // under the node's own account, so it must never offer streaming or distcp
		mapreduce.Init(WordCount, Grep, Sort, TeraGen, TeraSort, TeraValidate, Pi)
	case task.ModeCommands:
		mapreduce.Init(streaming.Program, distcp.Program)
	}
}

// WordCount counts each word of some text.
var WordCount = mapreduce.Configured("word count", func(mapreduce.Settings) (mapreduce.Program, error) {
	return &mapreduce.Job[string, int64]{Map: mapreduce.CountWords(mapreduce.Text()), Combine: add}, nil
})

func add(a, b int64) int64 { return a + b }
