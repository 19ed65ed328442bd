package namespace

import (
	"cmp"
	"errors"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// Found makes the root, /tmp and /user, owned by the user. It brings a namespace
// of an earlier format up to date, and does nothing to any other.
type Found struct{}

// Fields implements record.Record.
func (*Found) Fields(*record.Codec) {}

func (*Found) apply(t *tx) error {
	switch t.counters().format {
	case format:
		return nil
	case 1:
		t.upgrade()
		return nil
	}
	// Ids start where Apache's do. Clients give lower ones special meanings.
	*t.count() = counters{format: format, inode: 1 << 14, block: firstBlock - 1}
	root := entry{place: rootPlace, Inode: t.newInode(&Inode{Group: "supergroup"}, true, Permission{Mode: 0o755})}
	t.save(&root)
	t.put(root.placeKey(), &root.place)
	t.link(&root, "tmp", t.newInode(&root.Inode, true, Permission{Mode: access.Sticky | 0o777}))
	t.link(&root, homes, t.newInode(&root.Inode, true, Permission{Mode: 0o755}))
	return nil
}

// Mkdirs makes a directory, unless it exists.
type Mkdirs struct {
	Path string
	Permission
	Parents bool // make the missing ones
}

// Fields implements record.Record.
func (m *Mkdirs) Fields(c *record.Codec) {
	record.String(c, &m.Path)
	record.Number(c, &m.Mode)
	record.Bool(c, &m.Parents)
	record.Number(c, &m.Umask)
}

func (m *Mkdirs) apply(t *tx) error {
	_, _, err := m.make(t)
	return err
}

func (m *Mkdirs) make(t *tx) (dir entry, made bool, err error) {
	trail, err := t.target(m.Path)
	if err != nil {
		return entry{}, false, err
	}
	if trail.found() {
		if !trail.last().Dir {
			return entry{}, false, refuse(Exists, "Path is not a directory: %v", trail.path)
		}
		return *trail.last(), false, nil
	}
	if err := t.prepareParent(trail, m.Parents, m.Permission); err != nil {
		return entry{}, false, err
	}
	return t.link(trail.last(), trail.name(), t.newInode(&trail.last().Inode, true, m.Permission)), true, nil
}

func (t *trail) name() string { return t.path[len(t.path)-1] }

// prepareParent checks that a path that does not exist may be made, and if asked
// extends the trail with its missing parents, which their owner can always fill.
func (t *tx) prepareParent(trail *trail, create bool, p Permission) error {
	if err := t.checkWritable(trail); err != nil {
		return err
	}
	for trail.parent() == nil {
		if !create {
			return refuse(NotFound, "Parent directory doesn't exist: %v", trail.path[:len(trail.path)-1])
		}
		dir, name := trail.last(), trail.path[len(trail.entries)-1]
		trail.entries = append(trail.entries, t.link(dir, name, t.newInode(&dir.Inode, true, Permission{p.Mode&^access.Sticky | 0o300, p.Umask})))
	}
	return nil
}

// OnExisting says what Rename does when its destination exists.
type OnExisting uint8

// The choices.
const (
	// Refuse leaves it.
	Refuse OnExisting = iota
	// Overwrite replaces a file by a file, or an empty directory by a directory.
	Overwrite
	// MoveInto moves the source into it, if it is a directory, as mv does.
	MoveInto
)

// Rename moves a file or directory. The destination's parent must exist.
type Rename struct {
	From, To string
	Existing OnExisting
	// ToTrash also demands the right to delete the source.
	ToTrash bool
}

// Fields implements record.Record.
func (r *Rename) Fields(c *record.Codec) {
	record.String(c, &r.From)
	record.String(c, &r.To)
	record.Number(c, &r.Existing)
	record.Bool(c, &r.ToTrash)
}

func (r *Rename) apply(t *tx) error {
	from, to, err := r.ends(t)
	if err != nil {
		return err
	}
	switch same := len(from.path) == len(to.path); {
	case to.path.Within(from.path) && !same:
		return refuse(Impossible, "Rename destination %v is a directory or file under source %v", to.path, from.path)
	case to.path.Within(from.path) && r.Existing == MoveInto:
		return nil
	case to.path.Within(from.path):
		return refuse(Exists, "The source %v and destination %v are the same", from.path, to.path)
	case to.found():
		if err := r.clear(t, from, to); err != nil {
			return err
		}
	case to.parent() == nil:
		return refuse(NotFound, "rename destination parent %v not found.", to.path)
	}
	t.unlink(from.last())
	t.link(to.parent(), to.name(), from.last().Inode)
	t.removal.reshaped = t.removal.reshaped || from.last().Dir
	return nil
}

// ends finds both ends of a rename, and checks the user's rights to them.
func (r *Rename) ends(t *tx) (from, to *trail, err error) {
	if from, err = t.source(r.From); err != nil {
		return nil, nil, err
	}
	to, err = t.targetNear(from, r.To)
	if err == nil && r.Existing == MoveInto && to.found() && to.last().Dir && len(from.path) > 0 {
		to, err = t.targetNear(to, to.path.Child(from.name()).String())
	}
	if err == nil {
		err = cmp.Or(t.checkUnlink(from), t.checkWritable(to), from.checkFound())
	}
	if err == nil && r.ToTrash {
		err = t.checkRemovable(from)
	}
	return from, to, err
}

// clear removes the entry that a rename overwrites.
func (r *Rename) clear(t *tx, from, to *trail) error {
	switch old := to.last(); {
	case len(to.path) == 0:
		return refuse(Impossible, "rename destination cannot be the root")
	case old.Dir != from.last().Dir:
		return refuse(Impossible, "Source %v and destination %v must both be directories, or both be files", from.path, to.path)
	case r.Existing != Overwrite:
		return refuse(Exists, "rename destination %v already exists", to.path)
	case old.Children > 0:
		return refuse(Impossible, "rename destination directory is not empty: %v", to.path)
	}
	return t.remove(to)
}

// Delete removes a file or directory. It may set Result.Buried.
type Delete struct {
	Path      string
	Recursive bool
}

// Fields implements record.Record.
func (d *Delete) Fields(c *record.Codec) {
	record.String(c, &d.Path)
	record.Bool(c, &d.Recursive)
}

func (d *Delete) apply(t *tx) error {
	trail, err := t.source(d.Path)
	if err != nil {
		return err
	}
	if !d.Recursive && trail.found() && trail.last().Children > 0 {
		if len(trail.path) > 0 {
			err = cmp.Or(t.checkUnlink(trail), t.checkRemovable(trail))
		}
		if _, denied := errors.AsType[*access.DeniedError](err); denied {
			return err
		}
		return refuse(NotEmpty, "`%v is non empty': Directory is not empty", trail.path)
	}
	return t.remove(trail)
}

// remove deletes what a trail leads to, if the user may.
func (t *tx) remove(trail *trail) error {
	if err := cmp.Or(t.checkUnlink(trail), trail.checkFound()); err != nil {
		return err
	}
	if err := t.checkRemovable(trail); err != nil {
		return err
	}
	t.unlink(trail.last())
	t.bury(trail.last().Inode)
	return nil
}
