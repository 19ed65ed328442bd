package replog

import (
	"slices"
	"strings"
)

// write is the last value given to a key.
type write struct {
	key string
	cached
}

// writes holds the changes of several commands, and can take back those of the last.
type writes struct {
	list  []write
	index map[string]int // into list
	// The commands before the last made list[:kept]. Replaced holds, in order, what the last has overwritten there.
	kept     int
	replaced []write
}

func (w *writes) get(key []byte) (e cached, known bool) {
	i, known := w.index[string(key)]
	if known {
		e = w.list[i].cached
	}
	return e, known
}

func (w *writes) put(key []byte, e cached) write {
	i, known := w.index[string(key)]
	switch {
	case !known:
		if w.index == nil {
			w.index = map[string]int{}
		}
		i, w.list = len(w.list), append(w.list, write{key: string(key)})
		w.index[w.list[i].key] = i
	case i < w.kept:
		w.replaced = append(w.replaced, w.list[i])
	}
	w.list[i].cached = e
	return w.list[i]
}

// keep ends a command.
func (w *writes) keep() { w.kept, w.replaced = len(w.list), w.replaced[:0] }

// undo takes back all since keep.
func (w *writes) undo() {
	for _, old := range slices.Backward(w.replaced) {
		w.list[w.index[old.key]] = old
	}
	for _, added := range w.list[w.kept:] {
		delete(w.index, added.key)
	}
	w.list, w.replaced = w.list[:w.kept], w.replaced[:0]
}

// take empties w. It returns the writes in order of key, which last until the next put.
func (w *writes) take() []write {
	list := w.list
	slices.SortFunc(list, func(a, b write) int { return strings.Compare(a.key, b.key) })
	if len(list) > 2*maxUnflushedKeys { // a map that has been large is slow to clear for ever after
		*w = writes{}
	} else {
		clear(w.index)
		w.list, w.kept = list[:0], 0
	}
	return list
}
