package mapreduce

import (
	"errors"
	"fmt"
	"iter"

	"github.com/hyrax-data/hyrax/internal/java"
)

// A Mapper is an input format with the code that turns its records into keys K and values V.
type Mapper[K, V any] struct {
	input input
	// perRecord means that the output does not depend on how the input is split.
	perRecord bool
	run       func(t *Task, emit func(K, V)) error
}

// Map returns a mapper that calls f for each record of an input. An error or a panic fails the
// task, and is shown with the record. Emit must be called from one goroutine at a time.
func Map[KI, VI, K, V any](input InputFormat[KI, VI], f func(t *Task, key KI, value VI, emit func(K, V)) error) Mapper[K, V] {
	m := MapAll(input, func(t *Task, records iter.Seq2[KI, VI], emit func(K, V)) error {
		for key, value := range records {
			if err := f(t, key, value, emit); err != nil {
				return fmt.Errorf("%s: %w", atRecord(key, value), err)
			}
		}
		return nil
	})
	m.perRecord = true
	return m
}

// MapAll returns a mapper that calls f once for each task, with all the records of its split.
// It suits code that has something to set up, to remember between records, or to emit at the end.
// The records can be read once, on any goroutine that ends before f returns.
func MapAll[KI, VI, K, V any](input InputFormat[KI, VI], f func(t *Task, records iter.Seq2[KI, VI], emit func(K, V)) error) Mapper[K, V] {
	return Mapper[K, V]{input: input.input, run: func(t *Task, emit func(K, V)) (err error) {
		var (
			key           KI
			value         VI
			count         int64
			started, done bool
		)
		defer func() {
			if !done {
				err = t.inFile(err)
			}
		}()
		defer blame(&err, func() string {
			if count == 0 || done {
				return ""
			}
			return atRecord(key, value)
		})
		err = f(t, func(yield func(KI, VI) bool) {
			if started {
				panic("mapreduce: a task's records can be read only once")
			}
			started = true
			stopped := false
			t.fail(input.read(t, func(k KI, v VI) bool {
				key, value = k, v
				count++
				stopped = !yield(k, v)
				return !stopped && count != t.limit && t.proceed(count)
			}))
			done = !stopped
		}, emit)
		t.count("Map input records", count)
		return err
	}}
}

// Inputs returns a mapper that gives the first of a job's input paths to the first of mappers, the
// second to the second, and so on. Each must read files. A key's values come in the order of the mappers.
func Inputs[K, V any](mappers ...Mapper[K, V]) Mapper[K, V] {
	m := Mapper[K, V]{perRecord: true, run: func(t *Task, emit func(K, V)) error { return mappers[t.work[0].Mapper].run(t, emit) }}
	for _, part := range mappers {
		in := part.input
		if part.run == nil || in.splits != nil || in.parts != nil || in.previous != nil {
			in.err = errors.New("each of its Inputs must be a mapper that reads files")
		}
		m.input.parts, m.input.err = append(m.input.parts, in), errors.Join(m.input.err, in.err)
		m.perRecord = m.perRecord && part.perRecord
	}
	if len(mappers) == 0 {
		m.run = nil
	}
	return m
}

// Words yields the words of a line as Hadoop's word count finds them: they are separated by
// spaces, tabs, line ends and form feeds, and malformed UTF-8 is replaced as Java does it.
func Words(line string) iter.Seq[string] { return java.Tokens(java.RepairUTF8(line)) }
