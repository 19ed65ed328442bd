package namespace

import (
	"cmp"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// blockBudget is how many blocks one command may move or drop.
const blockBudget = 10_000

// findClosed finds a file that the user may write, and no one is writing.
func (t *tx) findClosed(path, action string, ifDir Fault) (*entry, error) {
	trail, err := t.find(path)
	if err != nil {
		return nil, err
	}
	file := trail.last()
	if file.Dir && ifDir == Exists {
		return nil, refuse(Exists, "Cannot %s directory %v; already exists as a directory.", action, trail.path)
	}
	switch err := t.User.Check(access.Write, file.Object, trail.path); {
	case err != nil:
		return nil, err
	case file.Dir:
		return nil, refuse(ifDir, "Path is not a file: %v", trail.path)
	case file.Open():
		return nil, beingWritten(action, trail.path, &file.Inode)
	}
	return file, nil
}

func (t *tx) open(file *entry, holder string) {
	file.Holder, file.opener = holder, t.User.Name
	t.put(file.placeKey(), &file.place)
}

// popBlock takes a file's last finished block out of it.
func (t *tx) popBlock(file *entry) Block {
	block := t.block(file.last)
	file.Length, file.Blocks, file.last = file.Length-block.Length, file.Blocks-1, 0
	if file.Blocks > 0 {
		at := extentKey(file.ID, file.Length)
		t.need(at, &file.last)
		t.store.Delete(at)
	}
	return block
}

// reopen makes a file's last block the one being written, with its first kept bytes settled.
func (t *tx) reopen(file *entry, block *Block, kept int64) {
	block.file, block.Kept, block.Length = file.ID, kept, 0
	file.Tail, file.TailLength = block.ID, kept
	t.saveBlock(block)
}

// fillable reports whether an append can go on in a file's last block. Apache's client works out its place in the block
// and the chunk from the file's length, so after a short block it would send chunks that do not fit, or think the block full.
func fillable(file *Inode, last Extent) bool {
	const usualChunk = 512
	return last.Length < file.BlockSize && (last.Offset%file.BlockSize == 0 || last.Offset%usualChunk == 0 && file.Length%file.BlockSize != 0)
}

// Append opens a file again. It sets Result.Inode, and if the last block is to be filled, Result.Blocks and Result.Offset.
type Append struct {
	Path, Holder string
	NewBlock     bool
	// Down holds the nodes that cannot take part in a pipeline.
	Down []NodeID
}

// Fields implements record.Record.
func (a *Append) Fields(c *record.Codec) {
	record.String(c, &a.Path)
	record.String(c, &a.Holder)
	record.Bool(c, &a.NewBlock)
	record.List(c, &a.Down, record.Number)
}

func (a *Append) apply(t *tx) error {
	if err := checkHolder(a.Holder); err != nil {
		return err
	}
	file, err := t.findClosed(a.Path, "append to", Exists)
	if err != nil {
		return err
	}
	if last, found := t.LastExtent(&file.Inode); found && !a.NewBlock && fillable(&file.Inode, last) {
		block := t.popBlock(file)
		block.Nodes, block.Suspects = without(block.Nodes, slices.Concat(a.Down, block.Suspects)...), nil
		if len(block.Nodes) == 0 {
			return refuse(Impossible, "cannot append to %.300s: no node that is up has a sound replica of its last block; fsck says which are down or damaged", a.Path)
		}
		t.reopen(file, &block, block.Length)
		t.result.Blocks, t.result.Offset = []Block{block}, file.Length
	}
	t.open(file, a.Holder)
	t.save(file)
	t.result.Inode = file.Inode
	return nil
}

// Truncate shortens a file by as many blocks as one command may. It sets Result.Inode and Result.Buried.
// Repeat it until the size is Length. If that falls inside a block, the file is left seized, for Recover to close.
type Truncate struct {
	Path   string
	Length int64
}

// Fields implements record.Record.
func (r *Truncate) Fields(c *record.Codec) {
	record.String(c, &r.Path)
	record.Number(c, &r.Length)
}

func (r *Truncate) apply(t *tx) error {
	if r.Length < 0 {
		return refuse(BadArgument, "Cannot truncate to a negative file size: %d.", r.Length)
	}
	file, err := t.findClosed(r.Path, "truncate", NotFound)
	if err != nil {
		return err
	}
	if r.Length > file.Length {
		return refuse(BadArgument, "Cannot truncate to a larger file size. Current size: %d, truncate size: %d.", file.Length, r.Length)
	}
	t.shorten(file, r.Length)
	return nil
}

func (t *tx) shorten(file *entry, length int64) {
	for budget := blockBudget / 2; budget > 0 && file.Length > length; budget-- {
		file.ModTime = t.now
		if block := t.popBlock(file); file.Length >= length {
			t.bury(Inode{Tail: block.ID})
		} else {
			t.cut(file, &block, length)
		}
	}
	t.quotaWaived = true // a cut block counts as full for a moment
	t.save(file)
	t.result.Inode = file.Inode
}

func (t *tx) cut(file *entry, block *Block, length int64) {
	block.Cut = true
	t.reopen(file, block, length-file.Length)
	t.open(file, Recoverer)
}

// Undo takes back what a writer that still holds a file has done: it deletes a file that the writer created, and
// otherwise is a Truncate to the length that the writer found. A file that is left open is for Seize to close.
type Undo struct {
	Writer  Writer
	Created bool
	Length  int64
}

// Fields implements record.Record.
func (u *Undo) Fields(c *record.Codec) {
	u.Writer.Fields(c)
	record.Bool(c, &u.Created)
	record.Number(c, &u.Length)
}

func (u *Undo) apply(t *tx) error {
	file, err := t.held(u.Writer)
	if err != nil {
		return err
	}
	tail, _ := t.Block(file.Tail)
	switch {
	case u.Created:
		return (&Delete{Path: t.pathOf(file.place).String()}).apply(t)
	case u.Length < 0 || u.Length > file.Length+tail.Kept:
		return refuse(BadArgument, "the file did not have %d bytes when it was opened", u.Length)
	case u.Length > file.Length:
		t.cut(&file, &tail, u.Length)
	case file.Tail != 0:
		t.dropTail(&file)
	}
	t.shorten(&file, u.Length)
	return nil
}

// Concat moves the blocks of the sources to the end of a file in the same directory, and deletes the sources.
type Concat struct {
	Path    string
	Sources []string
}

// Fields implements record.Record.
func (r *Concat) Fields(c *record.Codec) {
	record.String(c, &r.Path)
	record.List(c, &r.Sources, record.String)
}

func (r *Concat) apply(t *tx) error {
	if len(r.Sources) == 0 || len(r.Sources) > blockBudget || countNames(r.Sources...) > MaxBatchNames {
		return refuse(IllegalArgument, "concat needs from 1 to %d sources, with at most %d names in their paths", blockBudget, MaxBatchNames)
	}
	file, err := t.findClosed(r.Path, "concat", NotFound)
	if Is(err, BeingWritten) {
		return refuse(BadArgument, "concat: target file %.300s is under construction", r.Path)
	} else if err != nil {
		return err
	}
	var sources []*entry
	var blocks int64
	seen := map[InodeID]bool{file.ID: true}
	for _, path := range r.Sources {
		source, err := r.source(t, path, file)
		if err != nil {
			return err
		}
		if seen[source.ID] {
			return refuse(BadArgument, "concat: %.300s is given twice, or is the target", path)
		}
		sources, blocks, seen[source.ID] = append(sources, source), blocks+source.Blocks, true
	}
	if blocks > blockBudget || file.Blocks+blocks > MaxBlocksPerFile {
		return refuse(Impossible, "concat can move %d blocks at once, into a file of at most %d; these sources have %d", blockBudget, MaxBlocksPerFile, blocks)
	}
	for _, source := range sources {
		for _, extent := range t.Extents(&source.Inode, 0, source.Length) {
			t.store.Delete(extentKey(source.ID, extent.Offset+extent.Length))
			t.pushBlock(file, &extent.Block)
		}
		t.unlink(source)
		t.bury(Inode{ID: source.ID, hasXAttrs: source.hasXAttrs})
	}
	file.ModTime = t.now
	t.save(file)
	return nil
}

func (r *Concat) source(t *tx, path string, target *entry) (*entry, error) {
	trail, err := t.source(path)
	if err != nil {
		return nil, err
	}
	source := trail.last()
	switch err := cmp.Or(t.checkUnlink(trail), trail.checkFound(), t.User.Check(access.Read, source.Object, trail.path)); {
	case err != nil:
		return nil, err
	case source.Dir:
		return nil, refuse(NotFound, "Path is not a file: %v", trail.path)
	case source.parent != target.parent:
		return nil, refuse(BadArgument, "Source file %v is not in the same directory with the target %.300s", trail.path, r.Path)
	case source.Open() || source.Blocks == 0:
		return nil, refuse(BadArgument, "concat: source file %v is empty or is being written", trail.path)
	case source.BlockSize > target.BlockSize:
		return nil, refuse(BadArgument, "concat: source file %v has a block size of %d, which is over the target's %d", trail.path, source.BlockSize, target.BlockSize)
	}
	return source, nil
}
