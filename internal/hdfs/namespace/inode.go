package namespace

import (
	"math"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/record"
)

// InodeID names a file or directory across renames.
type InodeID uint64

// Inode is a file or a directory.
type Inode struct {
	ID InodeID
	access.Object
	ModTime, AccessTime int64 // milliseconds since 1970
	Children            int64

	// Length and Blocks count a file's finished blocks, which end with last.
	Length      int64
	Blocks      int64
	BlockSize   int64
	Replication uint16
	last        BlockID

	// Holder is the client that writes an open file. Tail is the block that it
	// is writing, if any, and TailLength how much of that it has declared.
	Holder     string
	Tail       BlockID
	TailLength int64
	opener     string // the holder's user

	epoch, step uint64 // of a directory that batches are committed to
}

// Fields implements record.Record.
func (n *Inode) Fields(c *record.Codec) {
	record.Number(c, &n.ID)
	record.Bool(c, &n.Dir)
	record.String(c, &n.Owner)
	record.String(c, &n.Group)
	record.Number(c, &n.Mode)
	record.Number(c, &n.ModTime)
	record.Number(c, &n.AccessTime)
	record.Number(c, &n.Children)
	record.Number(c, &n.Length)
	record.Number(c, &n.Blocks)
	record.Number(c, &n.BlockSize)
	record.Number(c, &n.Replication)
	record.Number(c, &n.last)
	record.String(c, &n.Holder)
	record.String(c, &n.opener)
	record.Number(c, &n.Tail)
	record.Number(c, &n.TailLength)
	record.Number(c, &n.epoch)
	record.Number(c, &n.step)
}

// Open reports whether a client is writing the file.
func (n *Inode) Open() bool { return n.Holder != "" }

// Size is a file's length as a listing shows it.
func (n *Inode) Size() int64 { return n.Length + n.TailLength }

// place is where an inode is stored: under a name in a directory.
type place struct {
	parent InodeID
	name   string
}

var rootPlace = place{parent: math.MaxUint64}

func (p *place) Fields(c *record.Codec) {
	record.Number(c, &p.parent)
	record.String(c, &p.name)
}

func (p place) key() []byte { return append(key(entrySpace, p.parent), p.name...) }

// entry is an inode in its place.
type entry struct {
	place
	Inode
}

func (v View) entry(p place) (e entry, found bool) {
	e.place = p
	found = v.get(p.key(), &e.Inode)
	return e, found
}

func (t *tx) save(e *entry) { t.put(e.key(), &e.Inode) }

// children visits a directory's entries from a name on, until visit returns false.
func (v View) children(dir InodeID, from string, visit func(*entry) bool) {
	prefix := key(entrySpace, dir)
	v.Reader.Scan(prefix, place{dir, from}.key(), func(key, value []byte) bool {
		e := entry{place: place{dir, string(key[len(prefix):])}}
		v.decode(key, value, &e.Inode)
		return visit(&e)
	})
}

// placeKey returns the key under which an inode's place is kept, or nil. Only
// directories and open files are looked up by id.
func (n *Inode) placeKey() []byte {
	switch {
	case n.Dir:
		return key(directorySpace, n.ID)
	case n.Open():
		return key(openSpace, n.ID)
	}
	return nil
}

// link puts an inode into a directory under a free name.
func (t *tx) link(dir *entry, name string, inode Inode) entry {
	e := entry{place{dir.ID, name}, inode}
	t.save(&e)
	if key := e.placeKey(); key != nil {
		t.put(key, &e.place)
	}
	t.touchDirectory(dir.place, +1)
	return e
}

// unlink takes an entry out of its directory. The caller links or buries it.
func (t *tx) unlink(dir, e *entry) {
	t.forget(e)
	t.touchDirectory(dir.place, -1)
}

func (t *tx) forget(e *entry) {
	t.store.Delete(e.key())
	if key := e.placeKey(); key != nil {
		t.store.Delete(key)
	}
}

// touchDirectory reads the directory afresh, since one command can reach it by
// two paths.
func (t *tx) touchDirectory(p place, added int64) {
	dir := entry{place: p}
	t.need(p.key(), &dir.Inode)
	dir.Children += added
	dir.ModTime = t.now
	t.save(&dir)
}

// newInode returns an inode that the user owns. As in BSD, it takes the group of
// its directory.
func (t *tx) newInode(parent *Inode, dir bool, mode access.Mode) Inode {
	t.count().inode++
	object := access.Object{Owner: t.User.Name, Group: parent.Group, Mode: mode & access.AllModes, Dir: dir}
	return Inode{ID: t.count().inode, Object: object, ModTime: t.now}
}
