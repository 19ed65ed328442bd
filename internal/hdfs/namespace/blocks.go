package namespace

import (
	"encoding/binary"

	"github.com/hyrax-data/hyrax/internal/record"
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
	// Leaving holds the nodes that are to delete their replicas. They count for nothing, and get no new one, until they have.
	Leaving     []NodeID
	Replication uint16
	// Altered is set if a replica has a later stamp: it was appended to in a history that a restore gave up.
	Altered bool

	// The rest is for a block that is being written.
	file    InodeID
	granted uint64 // the last stamp given out for it
	// Kept is its length when it was reopened. If Cut is set, the bytes after that are to go.
	Kept int64
	Cut  bool
}

// Fields implements record.Record.
func (b *Block) Fields(c *record.Codec) {
	record.Number(c, &b.ID)
	record.Number(c, &b.Stamp)
	record.Number(c, &b.Length)
	record.Number(c, &b.references)
	record.List(c, &b.Nodes, record.Number)
	record.List(c, &b.Suspects, record.Number)
	record.Number(c, &b.Replication)
	record.List(c, &b.Leaving, record.Number)
	record.Number(c, &b.file)
	record.Number(c, &b.granted)
	record.Number(c, &b.Kept)
	record.Bool(c, &b.Cut)
	record.Bool(c, &b.Altered)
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

func (t *tx) saveBlock(b *Block) {
	t.put(key(blockSpace, b.ID), b)
	if b.Finished() && (len(b.Nodes) != int(b.Replication) || len(b.Suspects) > 0) {
		t.result.Uneven = append(t.result.Uneven, *b)
	}
}

// pushBlock adds a finished block to the end of a file.
func (t *tx) pushBlock(file *entry, b *Block) {
	b.Replication = file.Replication
	t.saveBlock(b)
	if file.last != 0 {
		t.put(extentKey(file.ID, file.Length), &file.last)
	}
	file.Length, file.Blocks, file.last = file.Length+b.Length, file.Blocks+1, b.ID
}

// AllBlocks visits the blocks from an id on, in order, until visit returns false.
func (v View) AllBlocks(from BlockID, visit func(Block) bool) {
	v.Reader.Scan([]byte{blockSpace}, key(blockSpace, from), func(key, value []byte) bool {
		var b Block
		v.decode(key, value, &b)
		return visit(b)
	})
}

func extentKey(file InodeID, end int64) []byte {
	return binary.BigEndian.AppendUint64(key(extentSpace, file), uint64(end))
}

// eachExtent visits a file's blocks, except its last, from the one that ends at resume, while the budget lasts.
// It moves resume on, and reports whether it reached the end.
func (t *tx) eachExtent(file InodeID, resume *int64, budget *int, visit func(key []byte, id BlockID)) (done bool) {
	done = true
	t.Reader.Scan(key(extentSpace, file), extentKey(file, *resume), func(key, value []byte) bool {
		if *resume, done = int64(idIn(key)), *budget > 0; done {
			*budget--
			var id BlockID
			t.decode(key, value, &id)
			visit(key, id)
		}
		return done
	})
	return done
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
