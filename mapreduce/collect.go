package mapreduce

import (
	"bytes"
	"errors"
	"iter"
	"sort"

	"github.com/hyrax-data/hyrax/internal/format/ordered"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/task/combine"
	"github.com/hyrax-data/hyrax/internal/task/sorting"
)

// defaultSortMB holds a whole split of the usual size. More would only be touched and not used.
const defaultSortMB = 256

// codecs turn a job's records into bytes and back.
type codecs[K, V any] struct {
	keys   *ordered.Codec[K]
	values *ordered.Codec[V]
}

func newCodecs[K, V any]() (c codecs[K, V], err error) {
	var keyErr, valueErr error
	c.keys, keyErr = ordered.For[K]()
	c.values, valueErr = ordered.For[V]()
	return c, errors.Join(keyErr, valueErr)
}

// mustCodecs is for types that planning has checked.
func mustCodecs[K, V any]() codecs[K, V] {
	c, err := newCodecs[K, V]()
	if err != nil {
		panic(err)
	}
	return c
}

// copies hands out copies of the engine's reused memory, which users' code may keep.
type copies struct{ free []byte }

func (c *copies) of(b []byte) []byte {
	if len(b) > len(c.free) {
		c.free = make([]byte, max(len(b), 16<<10))
	}
	n := copy(c.free, b)
	b, c.free = c.free[:n:n], c.free[n:]
	return b
}

// order returns the job's order of encoded keys, or nil if it is that of their bytes.
func (j *Job[K, V]) order() sorting.Compare {
	if j.Compare == nil {
		return nil
	}
	keys, held := mustCodecs[K, V]().keys, new(copies)
	return func(a, b []byte) int {
		if order := j.Compare(keys.Decode(held.of(a)), keys.Decode(held.of(b))); order != 0 {
			return order
		}
		return bytes.Compare(a, b) // keys that differ may hash apart, so they must never count as one
	}
}

func (j *Job[K, V]) totalOrder() sorting.Compare {
	if compare := j.order(); compare != nil {
		return compare
	}
	return bytes.Compare
}

// partitioner returns nil if there is only one partition.
func (j *Job[K, V]) partitioner(t *Task) func(key K, encoded []byte) int {
	n, boundaries := t.config.Reducers, t.config.Boundaries
	switch {
	case n == 1:
		return nil
	case j.Partition != nil:
		return func(key K, _ []byte) int { return j.Partition(key, n) }
	case j.TotalOrder != nil:
		compare := j.totalOrder()
		return func(_ K, encoded []byte) int {
			return sort.Search(len(boundaries), func(i int) bool { return compare(boundaries[i], encoded) > 0 })
		}
	}
	hash := mustCodecs[K, V]().keys.Hash
	return func(key K, _ []byte) int { return java.Partition(hash(key), n) }
}

// A collector takes a map task's output to the sorter, through a hash table if it can fold there.
type collector[K, V any] struct {
	codecs[K, V]
	job       *Job[K, V]
	task      *Task
	partition func(key K, encoded []byte) int
	options   sorting.Options
	sorter    *sorting.Sorter // nil until it is needed
	table     *combine.Table[V]
	emitted   int64
}

func (j *Job[K, V]) collect(t *Task) error {
	buffer, err := sortBuffer(t.Settings())
	if err != nil {
		return err
	}
	budget := t.engine.Budget
	c := &collector[K, V]{codecs: mustCodecs[K, V](), job: j, task: t, partition: j.partitioner(t)}
	room := budget.Limit()
	if j.Combine != nil && c.values.Flat {
		room /= 2
		c.table = combine.NewTable(budget, min(room, buffer), j.Combine, c.fromTable())
	}
	c.options = sorting.Options{Budget: budget, Buffer: min(room, buffer), Compare: j.order(), Combine: j.combiner(t)}
	defer c.close()
	if err := t.outcome(j.Map.run(t, c.emitter())); err != nil {
		return err
	}
	if c.table != nil {
		if c.table.Settle(); c.sorter == nil {
			c.options.Combine = nil // the table never filled, so each key will come once
		}
		c.table.Flush()
	}
	if c.sorter != nil {
		t.fail(c.sorter.Flush())
		t.count("Spilled Records", c.sorter.Spilled)
	}
	t.count("Map output records", c.emitted)
	if c.sorter != nil && (j.Combine != nil || j.CombineAll != nil) {
		t.count("Combine input records", c.emitted)
		t.count("Combine output records", c.sorter.Spilled)
	}
	return nil
}

func (c *collector[K, V]) emitter() func(K, V) {
	encode, table := c.keys.Encode, c.table
	return func(key K, value V) {
		if c.emitted++; table != nil && !table.Useless() {
			table.Add(encode(key), value)
		} else {
			c.sort(key, encode(key), value)
		}
	}
}

// fromTable returns the function that takes what the table passes on.
func (c *collector[K, V]) fromTable() func(encoded []byte, value V) {
	keys, held := mustCodecs[K, V]().keys, new(copies)
	return func(encoded []byte, value V) {
		var key K
		if c.partition != nil {
			key = keys.Decode(held.of(encoded))
		}
		c.sort(key, encoded, value)
	}
}

func (c *collector[K, V]) sort(key K, encoded []byte, value V) {
	if c.task.failure.Load() != nil {
		return
	}
	if c.sorter == nil {
		c.sorter = sorting.NewSorter(c.task.engine.Output, c.options)
	}
	partition := 0
	if c.partition != nil {
		partition = c.partition(key, encoded)
	}
	if err := c.sorter.Add(partition, encoded, c.values.Encode(value)); err != nil {
		c.task.fail(err)
	}
}

func (c *collector[K, V]) close() {
	if c.table != nil {
		c.table.Close()
	}
	if c.sorter != nil {
		c.sorter.Close()
	}
}

// combiner returns what rewrites each sorted run, or nil.
func (j *Job[K, V]) combiner(t *Task) func(*sorting.Merger, func(key, value []byte) error) error {
	combineAll := j.CombineAll
	if j.Combine != nil {
		combineAll = j.foldAll
	}
	if combineAll == nil {
		return nil
	}
	in, out := mustCodecs[K, V](), mustCodecs[K, V]()
	return func(run *sorting.Merger, write func(key, value []byte) error) error {
		g := newGroups(t, run, in, nil)
		return g.feed(func(groups iter.Seq2[K, Values[V]]) error {
			return combineAll(t, groups, func(key K, value V) { t.fail(write(out.keys.Encode(key), out.values.Encode(value))) })
		})
	}
}

func (j *Job[K, V]) foldAll(_ *Task, groups iter.Seq2[K, Values[V]], emit func(K, V)) error {
	for key, values := range groups {
		total, _ := values.Next()
		for value, ok := values.Next(); ok; value, ok = values.Next() {
			total = j.Combine(total, value)
		}
		emit(key, total)
	}
	return nil
}
