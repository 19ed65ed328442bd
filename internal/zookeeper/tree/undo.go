package tree

import (
	"bytes"
	"slices"

	"github.com/hyrax-data/hyrax/internal/record"
)

// undoable is a store whose writes can be taken back. Long data, which no write reads, is instead held back until commit,
// so that what it replaces is never in memory.
type undoable struct {
	record.Store
	replaced, held []pair
}

type pair struct {
	key, value []byte
	present    bool
}

func (p pair) writeTo(store record.Store) {
	if p.present {
		store.Set(p.key, p.value)
	} else {
		store.Delete(p.key)
	}
}

func (u *undoable) write(p pair) {
	if p.key = bytes.Clone(p.key); p.key[0] == valueSpace {
		p.value = bytes.Clone(p.value)
		u.held = append(u.held, p)
		return
	}
	old, present := u.Get(p.key)
	u.replaced = append(u.replaced, pair{p.key, old, present})
	p.writeTo(u.Store)
}

func (u *undoable) Set(key, value []byte) { u.write(pair{key, value, true}) }
func (u *undoable) Delete(key []byte)     { u.write(pair{key: key}) }

func (u *undoable) commit() {
	for _, p := range u.held {
		p.writeTo(u.Store)
	}
}

func (u *undoable) rollBack() {
	for _, old := range slices.Backward(u.replaced) {
		old.writeTo(u.Store)
	}
}
