package mapreduce

import (
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/hyrax-data/hyrax/internal/format/text"
	"github.com/hyrax-data/hyrax/internal/java"
)

// Invert returns a mapper that swaps each key and value.
func Invert[K, V any](input InputFormat[K, V]) Mapper[V, K] {
	return Map(input, func(_ *Task, key K, value V, emit func(V, K)) error {
		emit(value, key)
		return nil
	})
}

// CountWords returns a mapper that emits each of the Words of each value, with a count of 1.
func CountWords[K any](input InputFormat[K, string]) Mapper[string, int64] {
	return Map(input, func(_ *Task, _ K, line string, emit func(string, int64)) error {
		for word := range Words(line) {
			emit(word, 1)
		}
		return nil
	})
}

// CountMatches returns a mapper that emits a group of each match of a Java regular expression in
// each value, with a count of 1. Group 0 is the whole match.
func CountMatches[K any](input InputFormat[K, string], pattern string, group int) Mapper[string, int64] {
	regex, err := java.CompileRegex(pattern)
	if err == nil && (group < 0 || group > regex.Groups()) {
		err = fmt.Errorf("the regular expression %q has no group %d", pattern, group)
	}
	input.err = errors.Join(input.err, err)
	return Map(input, func(_ *Task, _ K, line string, emit func(string, int64)) error {
		return regex.Find(java.RepairUTF8(line), group, func(match string) { emit(match, 1) })
	})
}

// SelectFields returns a mapper that cuts each value at separator, and emits some of the fields
// joined by it. The spec is Hadoop's: "4,0-1:2,5-" makes the key of fields 4, 0 and 1, and the
// value of field 2 and all from 5 on. A missing field is empty.
func SelectFields[K any](input InputFormat[K, string], separator, spec string) Mapper[string, string] {
	selection, err := text.ParseSelection(separator, spec)
	input.err = errors.Join(input.err, err)
	return Map(input, func(_ *Task, _ K, line string, emit func(key, value string)) error {
		emit(selection.Apply(line))
		return nil
	})
}

// MapConcurrently is Map with up to n calls of f at once in each task, for work that waits on
// something else. They may all call emit, and their output is in no fixed order.
func MapConcurrently[KI, VI, K, V any](input InputFormat[KI, VI], n int, f func(t *Task, key KI, value VI, emit func(K, V)) error) Mapper[K, V] {
	if n < 1 {
		input.err = errors.Join(input.err, fmt.Errorf("a mapper cannot make %d calls at once: give 1 or more", n))
	}
	return MapAll(input, func(t *Task, records iter.Seq2[KI, VI], emit func(K, V)) error {
		var emitting sync.Mutex
		inTurn := func(key K, value V) {
			emitting.Lock()
			defer emitting.Unlock()
			emit(key, value)
		}
		var calls sync.WaitGroup
		defer calls.Wait()
		slots := make(chan struct{}, n)
		for key, value := range records {
			slots <- struct{}{}
			calls.Go(func() {
				defer func() { <-slots }()
				if err := t.guard(func(t *Task) error { return f(t, key, value, inTurn) }); err != nil {
					t.fail(fmt.Errorf("%s: %w", atRecord(key, value), err))
				}
			})
		}
		return nil
	})
}
