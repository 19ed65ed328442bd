package namespace

import "math"

// upgrade adds what format 1 lacked: each directory's totals, and each block's replication and writer.
func (t *tx) upgrade() {
	root, _ := t.entry(rootPlace)
	t.recount(&root)
	t.count().format = format
}

func (t *tx) recount(e *entry) {
	if !e.Dir {
		for _, extent := range t.Extents(&e.Inode, 0, math.MaxInt64) {
			if extent.Replication = e.Replication; extent.ID == e.Tail {
				extent.file = e.ID
			}
			t.put(key(blockSpace, extent.ID), &extent.Block)
		}
		return
	}
	e.below = Usage{}
	t.children(e.ID, "", func(child *entry) bool {
		t.recount(child)
		e.below = e.below.plus(child.Usage())
		return true
	})
	t.save(e)
}
