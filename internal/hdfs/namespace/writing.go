package namespace

import (
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/record"
)

// Writer names an open file and the client that holds its lease. The id finds
// the file even after a rename; the path serves only if the id is 0.
type Writer struct {
	File   InodeID
	Path   string
	Holder string
}

// Fields implements record.Record.
func (w *Writer) Fields(c *record.Codec) {
	record.Number(c, &w.File)
	record.String(c, &w.Path)
	record.String(c, &w.Holder)
}

// openEntry finds an open file by id, unless a directory above it was deleted.
func (v View) openEntry(id InodeID) (entry, bool) {
	var at place
	if !v.get(key(openSpace, id), &at) || !v.attached(at) {
		return entry{}, false
	}
	return v.entry(at)
}

func (v View) attached(at place) bool {
	for above := new(at); *above != rootPlace; {
		dir := above.parent
		if *above = (place{}); !v.get(key(directorySpace, dir), above) {
			return false
		}
	}
	return true
}

// locate finds a writer's file, which may have been closed.
func (v View) locate(w Writer) (entry, error) {
	if file, found := v.openEntry(w.File); found {
		return file, nil
	}
	trail, err := v.look(w.Path)
	if err != nil && w.File == 0 {
		return entry{}, err
	}
	if err == nil && !trail.last().Dir && (w.File == 0 || w.File == trail.last().ID) {
		return *trail.last(), nil
	}
	return entry{}, refuse(NotFound, "File does not exist: %.300s (inode %d) was deleted or replaced while it was being written", w.Path, w.File)
}

func (v View) held(w Writer) (entry, error) {
	file, err := v.locate(w)
	if err != nil {
		return entry{}, err
	}
	return file, v.checkHeld(&file, w)
}

func (v View) checkHeld(file *entry, w Writer) error {
	if !file.Open() || file.Holder != w.Holder || w.Holder == Recoverer {
		return refuse(NotHolder, "Client %.300s does not hold the lease on %.300s: the file was closed or recovered, or has another writer", w.Holder, w.Path)
	}
	// A client's name is no secret, so it is not enough to write another user's file.
	if v.User.Name != file.opener && !v.User.Super {
		return refuse(NotHolder, "User %s did not open %.300s, and so cannot write it", v.User.Name, w.Path)
	}
	return nil
}

// Held returns the file that a writer has open.
func (v View) Held(w Writer) (Inode, error) {
	file, err := v.held(w)
	return file.Inode, err
}

// OpenFiles visits the files that are open, in order of id from the given one, until visit returns false.
func (v View) OpenFiles(from InodeID, visit func(*Inode, fspath.Path) bool) {
	v.Reader.Scan([]byte{openSpace}, key(openSpace, from), func(key, _ []byte) bool {
		file, found := v.openEntry(InodeID(idIn(key)))
		return !found || visit(&file.Inode, v.pathOf(file.place))
	})
}

// Written is a writer's word on its last block: every node in the block's
// pipeline has made that many bytes durable. The id is 0 if it has had no block since it opened the file.
type Written struct {
	Block  BlockID
	Length int64
}

// finished reports whether w says nothing of a block that is being written.
func (w Written) finished(file *entry) bool { return w.Block == file.last || w.Block == 0 }

// Fields implements record.Record.
func (w *Written) Fields(c *record.Codec) {
	record.Number(c, &w.Block)
	record.Number(c, &w.Length)
}

// finishTail makes the block being written part of the file. Saying it again of
// a block that is finished does nothing.
func (t *tx) finishTail(file *entry, w Written) error {
	if file.Tail == 0 && w.finished(file) {
		return nil
	}
	if file.Tail == 0 || w.Block != file.Tail {
		return refuse(Impossible, "block %d is not the last block of inode %d", w.Block, file.ID)
	}
	if w.Length < 0 || w.Length > file.BlockSize {
		return refuse(Impossible, "block %d cannot hold %d bytes: the file's block size is %d", w.Block, w.Length, file.BlockSize)
	}
	block := t.block(w.Block)
	switch {
	case w.Length < block.Kept:
		return refuse(Impossible, "block %d held %d bytes before it was appended to, and cannot end at %d", w.Block, block.Kept, w.Length)
	case w.Length == 0:
		t.dropTail(file)
		return nil
	}
	block.Length, block.file, block.granted, block.Kept, block.Cut = w.Length, 0, 0, 0, false
	file.Tail, file.TailLength = 0, 0
	t.pushBlock(file, &block)
	return nil
}

func (t *tx) dropTail(file *entry) {
	t.bury(Inode{Tail: file.Tail})
	file.Tail, file.TailLength = 0, 0
}

func (t *tx) close(file *entry) {
	t.store.Delete(file.placeKey())
	file.Holder, file.opener, file.ModTime = "", "", t.now
	t.save(file)
}

// AddBlock finishes a file's last block, and starts another on the given nodes.
// It sets Result.Blocks and Result.Offset, and may set Result.Buried.
type AddBlock struct {
	Writer   Writer
	Previous Written
	Nodes    []NodeID
}

// Fields implements record.Record.
func (a *AddBlock) Fields(c *record.Codec) {
	a.Writer.Fields(c)
	a.Previous.Fields(c)
	record.List(c, &a.Nodes, record.Number)
}

func (a *AddBlock) apply(t *tx) error {
	file, err := t.held(a.Writer)
	if err != nil {
		return err
	}
	if file.Tail != 0 && a.Previous.finished(&file) && file.TailLength == 0 {
		t.dropTail(&file) // the writer never heard of it, and asks again
	}
	if err := t.finishTail(&file, a.Previous); err != nil {
		return err
	}
	if file.Blocks >= MaxBlocksPerFile {
		return refuse(Impossible, "%.300s has reached the limit of %d blocks; write it with a larger block size", a.Writer.Path, MaxBlocksPerFile)
	}
	t.count().block++
	block := Block{ID: t.count().block, Stamp: firstStamp, Nodes: a.Nodes, references: 1, Replication: file.Replication, file: file.ID}
	t.saveBlock(&block)
	file.Tail = block.ID
	t.save(&file)
	t.result.Blocks, t.result.Offset = []Block{block}, file.Length
	return nil
}

// AbandonBlock drops the block being written, if it still is. It may set Result.Buried.
type AbandonBlock struct {
	Writer Writer
	Block  BlockID
}

// Fields implements record.Record.
func (a *AbandonBlock) Fields(c *record.Codec) {
	a.Writer.Fields(c)
	record.Number(c, &a.Block)
}

func (a *AbandonBlock) apply(t *tx) error {
	file, err := t.held(a.Writer)
	if err != nil || file.Tail == 0 || file.Tail != a.Block {
		return err
	}
	if t.block(file.Tail).Kept > 0 {
		return refuse(Impossible, "block %d cannot be abandoned: it holds bytes from before the append", a.Block)
	}
	t.dropTail(&file)
	t.save(&file)
	return nil
}

// Sync declares how much of the block being written is there, so that listings show it.
type Sync struct {
	Writer Writer
	Length int64
}

// Fields implements record.Record.
func (s *Sync) Fields(c *record.Codec) {
	s.Writer.Fields(c)
	record.Number(c, &s.Length)
}

func (s *Sync) apply(t *tx) error {
	file, err := t.held(s.Writer)
	if err == nil && file.Tail != 0 && s.Length > file.TailLength {
		file.TailLength = min(s.Length, file.BlockSize)
		t.save(&file)
	}
	return err
}

// Complete finishes a file's last block and closes it. Saying it again of a
// closed file with that block does nothing. It may set Result.Buried.
type Complete struct {
	Writer Writer
	Last   Written
}

// Fields implements record.Record.
func (r *Complete) Fields(c *record.Codec) {
	r.Writer.Fields(c)
	r.Last.Fields(c)
}

func (r *Complete) apply(t *tx) error {
	file, err := t.held(r.Writer)
	if err != nil {
		if r.done(t) {
			return nil
		}
		return err
	}
	if err := t.finishTail(&file, r.Last); err != nil {
		return err
	}
	t.close(&file)
	return nil
}

// done reports whether the file is closed with all that the writer wrote.
func (r *Complete) done(t *tx) bool {
	file, err := t.locate(r.Writer)
	if err != nil || file.Open() || r.Last.Block == 0 || file.last != r.Last.Block {
		return false
	}
	return t.block(file.last).Length == r.Last.Length
}
