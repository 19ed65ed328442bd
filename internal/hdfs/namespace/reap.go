package namespace

import (
	"github.com/hyrax-data/hyrax/internal/record"
)

// reapBudget is how many records one Reap may free.
const reapBudget = 1000

// grave is an unlinked inode whose entries or blocks are still stored. Graves
// are numbered, and each remembers how far it is reaped, so that no scan has to
// pass again over what is already deleted.
type grave struct {
	resumeName string
	resumeEnd  int64
	Inode
}

func (g *grave) Fields(c *record.Codec) {
	record.String(c, &g.resumeName)
	record.Number(c, &g.resumeEnd)
	g.Inode.Fields(c)
}

// bury leaves what an unlinked inode holds to Reap.
func (t *tx) bury(inode Inode) {
	if inode.hasXAttrs {
		t.store.Delete(key(xattrSpace, inode.ID))
	}
	if inode.Children == 0 && inode.last == 0 && inode.Tail == 0 {
		return
	}
	t.put(key(graveSpace, t.count().nextGrave), &grave{Inode: inode})
	t.count().nextGrave++
	t.result.Buried = true
}

// Buried reports whether there is work for Reap.
func (v View) Buried() bool {
	n := v.counters()
	buried := n.firstGrave < n.nextGrave
	v.Reader.Scan([]byte{replicationSpace}, nil, func(_, _ []byte) bool {
		buried = true
		return false
	})
	return buried
}

// Reap frees part of what was deleted, and carries on changes of replication. It sets
// Result.Blocks to the blocks that no file holds any more, and Result.Buried if work may remain.
type Reap struct{}

// Fields implements record.Record.
func (*Reap) Fields(*record.Codec) {}

func (*Reap) apply(t *tx) error {
	n, budget := t.count(), reapBudget
	t.Reader.Scan([]byte{replicationSpace}, nil, func(key, value []byte) bool {
		var r replication
		t.decode(key, value, &r)
		t.replicate(InodeID(idIn(key)), &r, &budget)
		return !t.result.Buried
	})
	for ; budget > 0 && n.firstGrave < n.nextGrave; budget-- {
		var g grave
		at := key(graveSpace, n.firstGrave)
		if t.need(at, &g); t.reap(&g, &budget) {
			t.store.Delete(at)
			n.firstGrave++
		} else {
			t.put(at, &g)
		}
	}
	t.result.Buried = budget <= 0
	return nil
}

// reap works on a grave while the budget lasts, and reports whether it is empty.
func (t *tx) reap(g *grave, budget *int) (empty bool) {
	empty = true
	if g.Dir {
		t.children(g.ID, g.resumeName, func(e *entry) bool {
			if g.resumeName, empty = e.name, *budget > 0; empty {
				*budget--
				t.forget(e)
				t.bury(e.Inode)
			}
			return empty
		})
		return empty
	}
	if g.Blocks > 1 {
		empty = t.eachExtent(g.ID, &g.resumeEnd, budget, func(key []byte, id BlockID) {
			t.release(id)
			t.store.Delete(key)
		})
	}
	if empty {
		t.release(g.last)
		t.release(g.Tail)
	}
	return empty
}

func (t *tx) release(id BlockID) {
	if id == 0 {
		return
	}
	b := t.block(id)
	if b.references--; b.references > 0 {
		t.saveBlock(&b)
		return
	}
	t.store.Delete(key(blockSpace, id))
	t.result.Blocks = append(t.result.Blocks, b)
}
