package mapreduce

import (
	"bytes"
	"iter"

	"github.com/hyrax-data/hyrax/internal/format/ordered"
	"github.com/hyrax-data/hyrax/internal/task/sorting"
)

// Values are those of one key: at least one, and maybe more than fit in memory. They come in the
// order of their map tasks, and within each as they were emitted. They can be read once, and only
// until the next key is taken; after that, reading them panics.
type Values[V any] struct {
	cursor *cursor[V]
	group  int64
}

// All yields the values that have not been read yet.
func (v Values[V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		for {
			if value, ok := v.Next(); !ok || !yield(value) {
				return
			}
		}
	}
}

// Next returns the next value, or false after the last.
func (v Values[V]) Next() (value V, ok bool) {
	c := v.cursor
	if v.group != c.open {
		panic("mapreduce: a key's Values were used after the next key was taken")
	}
	if !c.inGroup {
		return value, false
	}
	value = c.values.Decode(c.in.Value)
	c.advance()
	return value, true
}

// A cursor walks sorted records, and notices where the key changes.
type cursor[V any] struct {
	task   *Task
	in     *sorting.Merger
	values *ordered.Codec[V]
	// same, if set, replaces equality of bytes in telling whether a key belongs with the group's first.
	same          func(first, key []byte) bool
	first         []byte // a copy, since users' code may change the key that it was given
	more, inGroup bool   // there is a current record, and it is of the open group
	open          int64  // the number of that group, or 0
	count         int64  // of groups
	records       int64
}

func (c *cursor[V]) advance() {
	if c.more = c.in.Next() && c.task.proceed(c.records); !c.more {
		c.inGroup = false
		c.task.fail(c.in.Err())
		return
	}
	c.records++
	if c.same == nil {
		c.inGroup = bytes.Equal(c.first, c.in.Key)
	} else {
		c.inGroup = c.count > 0 && c.same(c.first, c.in.Key)
	}
}

func (c *cursor[V]) openGroup() {
	c.count++
	c.first, c.inGroup, c.open = append(c.first[:0], c.in.Key...), true, c.count
}

// groups is a cursor that knows the type of its keys.
type groups[K, V any] struct {
	cursor[V]
	keys *ordered.Codec[K]
}

func newGroups[K, V any](t *Task, in *sorting.Merger, c codecs[K, V], sameGroup func(a, b K) bool) *groups[K, V] {
	g := &groups[K, V]{task: t, in: in, values: c.values, keys: c.keys}
	if sameGroup != nil {
		held := new(copies)
		g.same = func(a, b []byte) bool { return sameGroup(c.keys.Decode(held.of(a)), c.keys.Decode(held.of(b))) }
	}
	return g
}

// feed gives the groups to f, and names the key at which it fails.
func (g *groups[K, V]) feed(f func(iter.Seq2[K, Values[V]]) error) (err error) {
	var key K
	defer func() { g.open = 0 }()
	defer blame(&err, func() string {
		if g.open == 0 {
			return ""
		}
		return atKey(key)
	})
	started := false
	return f(func(yield func(K, Values[V]) bool) {
		if started {
			panic("mapreduce: a task's keys can be read only once")
		}
		started = true
		for g.advance(); g.more; {
			g.openGroup()
			if key = g.keys.Decode(g.in.Key); !yield(key, Values[V]{&g.cursor, g.open}) {
				return
			}
			for g.inGroup {
				g.advance()
			}
		}
		g.open = 0
	})
}

// copyTo emits every record, each with its own key.
func (g *groups[K, V]) copyTo(emit func(K, V)) error {
	for g.advance(); g.more; g.advance() {
		if !g.inGroup || g.count == 0 {
			g.openGroup()
		}
		emit(g.keys.Decode(g.in.Key), g.values.Decode(g.in.Value))
	}
	return nil
}
