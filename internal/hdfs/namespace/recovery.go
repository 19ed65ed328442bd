package namespace

import (
	"github.com/hyrax-data/hyrax/internal/record"
)

// Recoverer holds the files that are being closed in their writers' stead. No client may take this name.
const Recoverer = "HDFS_NameNode"

// newStamp returns a stamp above every earlier one, and records it as the newest that the block's replicas may have.
func (t *tx) newStamp(block *Block) uint64 {
	n := t.count()
	n.stamp = max(n.stamp, firstStamp) + 1
	block.granted = n.stamp
	t.saveBlock(block)
	return n.stamp
}

// heldTail returns a block that a client is writing.
func (t *tx) heldTail(id BlockID, holder string) (Block, error) {
	block, _ := t.Block(id)
	file, open := t.openEntry(block.file)
	if !open || file.Tail != id {
		return Block{}, refuse(NotHolder, "block %d is not being written: its file was closed, recovered or deleted", id)
	}
	return block, t.checkHeld(&file, Writer{Holder: holder, Path: file.name})
}

// Restamp gives a writer a new stamp with which to set its pipeline up again. It sets Result.Blocks and Result.Epoch, the stamp.
type Restamp struct {
	Block  BlockID
	Holder string
}

// Fields implements record.Record.
func (r *Restamp) Fields(c *record.Codec) {
	record.Number(c, &r.Block)
	record.String(c, &r.Holder)
}

func (r *Restamp) apply(t *tx) error {
	block, err := t.heldTail(r.Block, r.Holder)
	if err == nil {
		t.result.Epoch = t.newStamp(&block)
		t.result.Blocks = []Block{block}
	}
	return err
}

// Repipe records that Nodes have taken the stamp from Restamp. Every other replica is stale from then on.
type Repipe struct {
	Block  BlockID
	Holder string
	Stamp  uint64
	Nodes  []NodeID
}

// Fields implements record.Record.
func (r *Repipe) Fields(c *record.Codec) {
	record.Number(c, &r.Block)
	record.String(c, &r.Holder)
	record.Number(c, &r.Stamp)
	record.List(c, &r.Nodes, record.Number)
}

func (r *Repipe) apply(t *tx) error {
	block, err := t.heldTail(r.Block, r.Holder)
	switch {
	case err != nil:
		return err
	case r.Stamp == 0 || r.Stamp != block.granted:
		return refuse(Impossible, "the stamp %d is not the last that was given out for block %d", r.Stamp, r.Block)
	case len(r.Nodes) == 0 || len(r.Nodes) > MaxReplication || len(without(r.Nodes, block.Leaving...)) < len(r.Nodes):
		return refuse(Impossible, "a pipeline needs from 1 to %d nodes that were offered for it", MaxReplication)
	}
	block.Stamp, block.Nodes, block.Suspects = r.Stamp, r.Nodes, nil
	t.saveBlock(&block)
	return nil
}

// Seize takes a file from its writer, and closes it unless a block is being written. In that case it sets
// Result.Inode, Result.Blocks, and Result.Epoch to the stamp under which to settle the replicas. It does nothing to a closed file.
type Seize struct {
	File   InodeID
	Holder string // refuse if another client has opened it since
}

// Fields implements record.Record.
func (s *Seize) Fields(c *record.Codec) {
	record.Number(c, &s.File)
	record.String(c, &s.Holder)
}

func (s *Seize) apply(t *tx) error {
	file, open := t.openEntry(s.File)
	switch {
	case !open:
	case file.Holder != s.Holder && file.Holder != Recoverer:
		return beingWritten("recover", t.pathOf(file.place), &file.Inode)
	case file.Tail == 0:
		t.close(&file)
	default:
		file.Holder, file.opener = Recoverer, ""
		t.save(&file)
		block := t.block(file.Tail)
		t.result.Epoch = t.newStamp(&block)
		t.result.Blocks, t.result.Inode = []Block{block}, file.Inode
	}
	return nil
}

// Recover closes a seized file, with as much of the block being written as Nodes hold durably under Stamp.
// It is refused if the file has been seized again. It may set Result.Buried.
type Recover struct {
	File  InodeID
	Tail  Written
	Nodes []NodeID
	Stamp uint64
}

// Fields implements record.Record.
func (r *Recover) Fields(c *record.Codec) {
	record.Number(c, &r.File)
	r.Tail.Fields(c)
	record.List(c, &r.Nodes, record.Number)
	record.Number(c, &r.Stamp)
}

func (r *Recover) apply(t *tx) error {
	file, open := t.openEntry(r.File)
	if !open {
		return nil
	}
	block, _ := t.Block(file.Tail)
	if file.Tail != r.Tail.Block || block.granted != r.Stamp {
		return refuse(BeingWritten, "inode %d has been opened or seized again since this recovery began", r.File)
	}
	if file.Tail != 0 {
		if len(r.Nodes) > 0 {
			block.Nodes, block.Suspects, block.Stamp = r.Nodes, nil, max(block.Stamp, r.Stamp)
			t.saveBlock(&block)
		}
		if err := t.finishTail(&file, Written{file.Tail, min(r.Tail.Length, file.BlockSize)}); err != nil {
			return err
		}
	}
	t.close(&file)
	return nil
}
