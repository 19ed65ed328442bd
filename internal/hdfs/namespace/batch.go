package namespace

import (
	"cmp"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// The limits on a Batch: its operations, and the names in all their paths.
const (
	MaxBatchOps   = 1000
	MaxBatchNames = 64_000
)

// A batch makes files and directories as a client with the usual settings would.
var batchFile, batchDirectory = Permission{0o644, 0o022}, Permission{0o755, 0o022}

func countNames(paths ...string) (names int) {
	for _, path := range paths {
		names += strings.Count(path, "/")
	}
	return names
}

// Begin gives a directory a new epoch, making the directory if need be. It sets
// Result.Epoch.
type Begin struct {
	Dir       string
	MustBeNew bool
}

// Fields implements record.Record.
func (b *Begin) Fields(c *record.Codec) {
	record.String(c, &b.Dir)
	record.Bool(c, &b.MustBeNew)
}

func (b *Begin) apply(t *tx) error {
	dir, made, err := (&Mkdirs{b.Dir, batchDirectory, true}).make(t)
	if err != nil {
		return err
	}
	if b.MustBeNew && !made {
		return refuse(Exists, "Output directory %s already exists", b.Dir)
	}
	return t.update(b.Dir, func(trail *trail, n *Inode) error {
		t.count().epoch++
		n.epoch, n.step, t.result.Epoch = t.count().epoch, 0, t.count().epoch
		return t.User.Check(access.Write, dir.Object, trail.path)
	})
}

// OpKind says what an Op does. The log stores these numbers.
type OpKind uint8

// The kinds of Op, whose rules the commit package states.
const (
	OpRename OpKind = iota + 1
	OpDelete
	OpMkdirs
	OpTouch
	OpReplace
	OpPrune
)

// Op is one change in a Batch.
type Op struct {
	Kind     OpKind
	Path, To string
}

// Fields implements record.Record.
func (o *Op) Fields(c *record.Codec) {
	record.Number(c, &o.Kind)
	record.String(c, &o.Path)
	record.String(c, &o.To)
}

// Batch makes several changes at once, if Epoch is still Dir's. An epoch's
// batches count from Step 1, and one that was applied does nothing. It may set
// Result.Buried.
type Batch struct {
	Dir         string
	Epoch, Step uint64
	Ops         []Op
	// The files that it makes have these. Zero, as in commands of version 1, is 3 and 128 MiB.
	Replication, BlockSize int64
}

// Fields implements record.Record.
func (b *Batch) Fields(c *record.Codec) {
	record.String(c, &b.Dir)
	record.Number(c, &b.Epoch)
	record.Number(c, &b.Step)
	record.List(c, &b.Ops, record.Nested)
	record.Number(c, &b.Replication)
	record.Number(c, &b.BlockSize)
}

func (b *Batch) apply(t *tx) error {
	names := 0
	for _, op := range b.Ops {
		names += countNames(op.Path, op.To)
	}
	if len(b.Ops) > MaxBatchOps || names > MaxBatchNames {
		return refuse(Impossible, "a batch is limited to %d operations and %d names in their paths; split it", MaxBatchOps, MaxBatchNames)
	}
	fresh, err := b.advance(t)
	if !fresh {
		return err
	}
	for _, op := range b.Ops {
		if err := op.apply(t, b); err != nil {
			return err
		}
		if err := t.settle(); err != nil {
			return err
		}
	}
	return nil
}

// advance checks the guard and records the step, unless it was taken before.
func (b *Batch) advance(t *tx) (fresh bool, err error) {
	trail, err := t.look(b.Dir)
	if Is(err, NotFound) || err == nil && (b.Epoch == 0 || trail.last().epoch != b.Epoch) {
		return false, refuse(StaleEpoch, "%s was deleted, or taken over by a later job, after this commit began", b.Dir)
	} else if err != nil {
		return false, err
	}
	dir := trail.last()
	if err := t.User.Check(access.Write, dir.Object, trail.path); err != nil {
		return false, err
	}
	if b.Step == 0 || b.Step > dir.step+1 {
		return false, refuse(Impossible, "batch %d for %s does not follow batch %d", b.Step, b.Dir, dir.step)
	}
	if fresh = b.Step > dir.step; fresh {
		dir.step = b.Step
		t.save(dir)
	}
	return fresh, nil
}

func (o Op) apply(t *tx, b *Batch) error {
	switch o.Kind {
	case OpRename:
		return (&Rename{From: o.Path, To: o.To}).apply(t)
	case OpMkdirs:
		return (&Mkdirs{o.Path, batchDirectory, true}).apply(t)
	case OpTouch:
		create := Create{Path: o.Path, Permission: batchFile, Replication: cmp.Or(b.Replication, 3), BlockSize: cmp.Or(b.BlockSize, 128<<20), Overwrite: true}
		_, err := create.make(t)
		return err
	case OpDelete:
		if _, err := t.look(o.Path); Is(err, NotFound) {
			return nil
		}
		return (&Delete{o.Path, true}).apply(t)
	case OpPrune:
		return t.prune(o.Path)
	case OpReplace:
		return t.replace(o.Path, o.To)
	}
	return refuse(Impossible, "this node does not know the batch operation %d", o.Kind)
}

func (t *tx) prune(path string) error {
	trail, err := t.look(path)
	if Is(err, NotFound) || err == nil && (!trail.last().Dir || trail.last().Children > 0) {
		return nil
	}
	return (&Delete{Path: path}).apply(t)
}

// replace swaps a directory in for another. The user must own both, since the
// first takes on the owner, permissions, quotas and attributes of the second.
func (t *tx) replace(fromPath, toPath string) error {
	from, err := t.ownDirectory(fromPath)
	if err != nil {
		return err
	}
	if err := t.checkUnlink(from); err != nil {
		return err
	}
	t.unlink(from.last())
	if err := t.settle(); err != nil {
		return err
	}
	to, err := t.ownDirectory(toPath) // not found if it lay in from
	if err != nil {
		return err
	}
	var allowed int64
	if len(from.path) > len(to.path)+1 && from.path.Within(to.path) {
		allowed = 1 // the entry under which from lay
	}
	if to.last().Children > allowed {
		return refuse(NotEmpty, "%v was not replaced, because something else has been put in it", to.path)
	}
	moved, old := from.last().Inode, to.last()
	if attributes := t.xattrs(&old.Inode); len(attributes) > 0 {
		t.put(key(xattrSpace, moved.ID), &attributes)
		moved.hasXAttrs = true
	}
	if err := t.remove(to); err != nil {
		return err
	}
	moved.Object, moved.epoch, moved.step, moved.quota = old.Object, old.epoch, old.step, old.quota
	t.link(to.parent(), to.name(), moved)
	t.removal.reshaped = true
	return nil
}

func (t *tx) ownDirectory(path string) (*trail, error) {
	trail, err := t.find(path)
	if err != nil {
		return nil, err
	}
	if !trail.last().Dir {
		return nil, refuse(NotDirectory, "%v (is not a directory)", trail.path)
	}
	return trail, t.User.CheckOwner(trail.last().Object, trail.path)
}
