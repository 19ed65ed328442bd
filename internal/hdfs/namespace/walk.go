package namespace

import (
	"sync"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
)

// homes is the directory of home directories. A user's own is seen there before
// it is stored, and is stored by their first change inside it, so that names
// that are merely claimed, or only read, leave nothing behind.
const (
	homes    = "user"
	homeMode = 0o755
)

// trail is what a path leads through: the root, then each name that exists.
type trail struct {
	path    fspath.Path
	entries []entry
}

func (t *trail) found() bool { return len(t.entries) > len(t.path) }

// last returns the deepest entry that exists.
func (t *trail) last() *entry { return &t.entries[len(t.entries)-1] }

// lastPath returns the path of last.
func (t *trail) lastPath() fspath.Path { return t.path[:len(t.entries)-1] }

// parent returns the directory of a path that is not the root, or nil if it is missing.
func (t *trail) parent() *entry {
	if len(t.entries) < len(t.path) {
		return nil
	}
	return &t.entries[len(t.path)-1]
}

// room holds the first trails of a command or a question, which are most of what it would allocate.
type room struct {
	trails  [2]trail
	entries [2][8]entry
	used    int
	key     [128]byte
}

var rooms = sync.Pool{New: func() any { return new(room) }}

// withRoom returns a view whose trails last only until room.free.
func (v View) withRoom() View {
	v.room = rooms.Get().(*room)
	return v
}

func (r *room) free() {
	r.used = 0
	rooms.Put(r)
}

// newTrail returns a trail that starts with the given entries, and scratch space for keys.
func (r *room) newTrail(path fspath.Path, start ...entry) (t *trail, key []byte) {
	if r == nil || r.used == len(r.trails) {
		return &trail{path, append(make([]entry, 0, min(len(path)+1, 8)), start...)}, make([]byte, 0, 64)
	}
	t = &r.trails[r.used]
	*t = trail{path, append(r.entries[r.used][:0], start...)}
	r.used++
	return t, r.key[:0]
}

// walk follows a path as far as it exists, with the right to search each
// directory on the way. It ends early at a file. makeHome gives the user's
// missing home.
func (v View) walk(path fspath.Path, makeHome func(homes *entry) entry) (*trail, error) {
	t, key := v.room.newTrail(path, entry{})
	if !v.load(t.last(), rootPlace, rootPlace.appendKey(key)) {
		return nil, refuse(Impossible, "the namespace has not been founded")
	}
	return v.extend(t, key, makeHome)
}

// extend walks on from a trail's last entry. Key is scratch space.
func (v View) extend(t *trail, key []byte, makeHome func(homes *entry) entry) (*trail, error) {
	for depth, path := len(t.entries)-1, t.path; depth < len(path); depth++ {
		dir, name := t.last(), path[depth]
		if !dir.Dir {
			break
		}
		if !v.User.May(access.Execute, dir.Object) {
			return nil, v.User.Check(access.Execute, dir.Object, path[:depth])
		}
		at := place{dir.ID, name}
		if key, t.entries = at.appendKey(key[:0]), append(t.entries, entry{}); v.load(t.last(), at, key) {
			continue
		}
		if depth != 1 || path[0] != homes || name != v.User.Name || path[:2].CheckNames() != nil {
			t.entries = t.entries[:depth+1]
			break
		}
		*t.last() = makeHome(dir)
	}
	return t, nil
}

// unstoredHome has the id 0, under which there are no entries.
func (v View) unstoredHome(homes *entry) entry {
	object := access.Object{Owner: v.User.Name, Group: homes.Group, Mode: homeMode, Dir: true}
	home := entry{Object: object, ModTime: homes.ModTime}
	if list := homes.aclList(); list.HasDefaults() {
		home.setACL(list.Inherit(homeMode, true))
	}
	return home
}

func (t *tx) storeHome(homes *entry) entry {
	return t.link(homes, t.User.Name, t.newInode(&homes.Inode, true, Permission{Mode: homeMode}))
}

func (v View) follow(text string, makeHome func(*entry) entry) (*trail, error) {
	path, err := fspath.Parse(text)
	if err != nil {
		return nil, err
	}
	return v.walk(path, makeHome)
}

func (t *trail) checkFound() error {
	if !t.found() {
		return refuse(NotFound, "File does not exist: %v", t.path)
	}
	return nil
}

func (v View) existing(text string, makeHome func(*entry) entry) (*trail, error) {
	t, err := v.follow(text, makeHome)
	if err != nil {
		return nil, err
	}
	return t, t.checkFound()
}

// look returns the trail of a path that must exist, for reading.
func (v View) look(path string) (*trail, error) { return v.existing(path, v.unstoredHome) }

// find returns the trail of a path that must exist, for changing.
func (t *tx) find(path string) (*trail, error) { return t.existing(path, t.storeHome) }

// source returns the trail of a path that is to be unlinked, and may be missing.
func (t *tx) source(path string) (*trail, error) { return t.follow(path, t.storeHome) }

// target returns the trail of a path that is to be made.
func (t *tx) target(text string) (*trail, error) { return t.targetNear(&trail{}, text) }

// targetNear is target, and takes what it can from a trail that this command has just walked.
func (t *tx) targetNear(near *trail, text string) (to *trail, err error) {
	path, err := fspath.Parse(text)
	if err == nil {
		err = path.CheckNames()
	}
	if err != nil {
		return nil, err
	}
	shared := 0
	for shared < min(len(path), len(near.entries)-1) && path[shared] == near.path[shared] {
		shared++
	}
	if shared == 0 {
		to, err = t.walk(path, t.storeHome)
	} else {
		start, key := t.room.newTrail(path, near.entries[:shared+1]...)
		to, err = t.extend(start, key, t.storeHome)
	}
	if err == nil && !to.found() && !to.last().Dir {
		return nil, refuse(NotDirectory, "%v (is not a directory)", to.lastPath())
	}
	return to, err
}

// checkWritable checks the right to add or remove a trail's last name: that is
// the right to write in the deepest directory above it that exists.
func (t *tx) checkWritable(trail *trail) error {
	depth := max(min(len(trail.entries), len(trail.path))-1, 0)
	return t.User.Check(access.Write, trail.entries[depth].Object, trail.path[:depth])
}

// checkUnlink checks the right to take an entry out of its directory. As in Apache, a
// missing one lacks that right if its directory does, and is otherwise for the caller to refuse.
func (t *tx) checkUnlink(trail *trail) error {
	if len(trail.path) == 0 {
		return refuse(Impossible, "the root cannot be moved, replaced or deleted")
	}
	if dir := trail.parent(); dir == nil || !dir.Dir {
		return nil
	}
	if err := t.checkWritable(trail); err != nil || !trail.found() {
		return err
	}
	return t.User.CheckSticky(trail.parent().Object, trail.last().Object, trail.path)
}
