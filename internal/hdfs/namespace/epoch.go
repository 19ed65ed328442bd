package namespace

import (
	"math"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/record"
)

// StartEpoch is for a state that has gone back in time. It moves every counter past
// what a later state can have reached, and records that the block ids passed over
// are unknown, so that their replicas are left alone.
func StartEpoch(store record.Store, now time.Time) {
	t := &tx{Reader: store, store: store}
	n := t.count()
	if n.format == 0 {
		return
	}
	// The clock keeps two restores of one backup apart: no cluster gives out 2^24 ids a second.
	leap := func(last uint64) uint64 {
		return max(last+1<<40, uint64(min(max(now.Unix(), 0), math.MaxInt64>>25))<<24)
	}
	skipped := n.block
	n.block, n.inode, n.stamp, n.epoch = BlockID(leap(uint64(n.block))), InodeID(leap(uint64(n.inode))), leap(n.stamp), leap(n.epoch)
	t.put(key(gapSpace, n.block), &skipped)
	t.put([]byte{countersSpace}, n)
}

// Issued returns a test for whether this namespace gave out an id. A block that
// it did, and that has no record, is certain to be deleted.
func (v View) Issued() func(BlockID) bool {
	type gap struct{ after, last BlockID }
	gaps := []gap{{v.counters().block, math.MaxUint64}}
	v.Reader.Scan([]byte{gapSpace}, nil, func(key, value []byte) bool {
		g := gap{last: BlockID(idIn(key))}
		v.decode(key, value, &g.after)
		gaps = append(gaps, g)
		return true
	})
	return func(id BlockID) bool {
		return id >= firstBlock && !slices.ContainsFunc(gaps, func(g gap) bool { return g.after < id && id <= g.last })
	}
}
