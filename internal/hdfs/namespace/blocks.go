package namespace

import (
	"encoding/binary"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/record"
)

// BlockID names a block. Zero is no block.
type BlockID uint64

// Fields implements record.Record.
func (id *BlockID) Fields(c *record.Codec) { record.Number(c, id) }

// NodeID names a node that stores replicas.
type NodeID uint64

const (
	firstBlock BlockID = 1<<30 + 1
	firstStamp         = 1001
)

// Block is a run of a file's bytes.
type Block struct {
	ID     BlockID
	Stamp  uint64
	Length int64 // 0 until its writer has finished it
	// Nodes is where its replicas were last known to be, and Suspects those of
	// them whose replica was said to be damaged.
	Nodes, Suspects []NodeID
	references      int
}

// Fields implements record.Record.
func (b *Block) Fields(c *record.Codec) {
	record.Number(c, &b.ID)
	record.Number(c, &b.Stamp)
	record.Number(c, &b.Length)
	record.Number(c, &b.references)
	record.List(c, &b.Nodes, record.Number)
	record.List(c, &b.Suspects, record.Number)
}

// Finished reports whether the block's length is final.
func (b *Block) Finished() bool { return b.Length > 0 }

// Block returns a block that some file holds.
func (v View) Block(id BlockID) (b Block, found bool) {
	found = v.get(key(blockSpace, id), &b)
	return b, found
}

func (v View) block(id BlockID) (b Block) {
	v.need(key(blockSpace, id), &b)
	return b
}

func (t *tx) saveBlock(b *Block) { t.put(key(blockSpace, b.ID), b) }

// AllBlocks visits the blocks from an id on, in order, until visit returns false.
func (v View) AllBlocks(from BlockID, visit func(Block) bool) {
	v.Reader.Scan([]byte{blockSpace}, key(blockSpace, from), func(key, value []byte) bool {
		var b Block
		v.decode(key, value, &b)
		return visit(b)
	})
}

// Issued returns a test for whether this namespace gave out an id. A block that
// it did, and that has no record, is certain to be deleted.
func (v View) Issued() func(BlockID) bool {
	last := v.counters().block
	return func(id BlockID) bool { return firstBlock <= id && id <= last }
}

func extentKey(file InodeID, end int64) []byte {
	return binary.BigEndian.AppendUint64(key(extentSpace, file), uint64(end))
}

// Extent is a block at its offset in a file.
type Extent struct {
	Offset int64
	Block
}

// Extents returns the blocks of a file that hold bytes from start to before end,
// and the block being written if the range goes past the finished ones.
func (v View) Extents(file *Inode, start, end int64) (extents []Extent) {
	add := func(id BlockID, blockEnd int64) bool {
		b := v.block(id)
		if blockEnd > start && blockEnd-b.Length < end {
			extents = append(extents, Extent{blockEnd - b.Length, b})
		}
		return blockEnd < end
	}
	more := start < end
	if more && file.Blocks > 1 && start < file.Length {
		v.Reader.Scan(key(extentSpace, file.ID), extentKey(file.ID, start+1), func(key, value []byte) bool {
			var id BlockID
			v.decode(key, value, &id)
			more = add(id, int64(idIn(key)))
			return more
		})
	}
	if more && file.last != 0 {
		more = add(file.last, file.Length)
	}
	if more && file.Tail != 0 {
		tail, _ := v.LastExtent(file)
		extents = append(extents, tail)
	}
	return extents
}

// LastExtent returns a file's last block, which may be the one being written.
func (v View) LastExtent(file *Inode) (Extent, bool) {
	switch {
	case file.Tail != 0:
		return Extent{file.Length, v.block(file.Tail)}, true
	case file.last != 0:
		b := v.block(file.last)
		return Extent{file.Length - b.Length, b}, true
	}
	return Extent{}, false
}

// Condition is what was learned of one replica.
type Condition uint8

// The conditions.
const (
	Present Condition = iota + 1
	Absent
	Damaged
)

// Sighting is news of one replica.
type Sighting struct {
	Block     BlockID
	Node      NodeID
	Condition Condition
}

// Fields implements record.Record.
func (s *Sighting) Fields(c *record.Codec) {
	record.Number(c, &s.Block)
	record.Number(c, &s.Node)
	record.Number(c, &s.Condition)
}

// MaxSightings is the most that one Relocate may hold.
const MaxSightings = 1000

// Relocate corrects where blocks are known to be. It passes over deleted blocks.
type Relocate struct{ Sightings []Sighting }

// Fields implements record.Record.
func (r *Relocate) Fields(c *record.Codec) { record.List(c, &r.Sightings, record.Nested) }

func (r *Relocate) apply(t *tx) error {
	if len(r.Sightings) > MaxSightings {
		return refuse(Impossible, "a report of %d replicas is over the limit of %d", len(r.Sightings), MaxSightings)
	}
	for _, s := range r.Sightings {
		b, found := t.Block(s.Block)
		isNode := func(n NodeID) bool { return n == s.Node }
		switch listed := slices.Contains(b.Nodes, s.Node); {
		case found && s.Condition == Present && !listed:
			b.Nodes = append(b.Nodes, s.Node)
		case listed && s.Condition == Absent:
			b.Nodes, b.Suspects = slices.DeleteFunc(b.Nodes, isNode), slices.DeleteFunc(b.Suspects, isNode)
		case listed && s.Condition == Damaged && !slices.Contains(b.Suspects, s.Node):
			b.Suspects = append(b.Suspects, s.Node)
		default:
			continue
		}
		t.saveBlock(&b)
	}
	return nil
}
