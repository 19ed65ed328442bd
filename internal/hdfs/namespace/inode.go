package namespace

import (
	"encoding/binary"
	"math"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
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

	below     Usage
	quota     Quota // each limit plus 1, so that zero is none
	hasXAttrs bool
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
	n.below.fields(c)
	record.List(c, &n.ACL, aclEntry)
	record.Bool(c, &n.hasXAttrs)
	record.Number(c, &n.quota.Names)
	record.Number(c, &n.quota.Space)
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

func (p place) key() []byte { return p.appendKey(make([]byte, 0, 9+len(p.name))) }

func (p place) appendKey(buf []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(buf, entrySpace), uint64(p.parent)), p.name...)
}

// entry is an inode in its place.
type entry struct {
	place
	Inode
	charged Usage // what the directories above count for it
}

func (v View) entry(p place) (e entry, found bool) {
	found = v.load(&e, p, p.key())
	return e, found
}

// load fills a zero entry from its key.
func (v View) load(e *entry, p place, key []byte) bool {
	found := v.get(key, &e.Inode)
	e.place, e.charged = p, e.Usage()
	return found
}

func (t *tx) save(e *entry) {
	t.put(e.key(), &e.Inode)
	if usage := e.Usage(); !e.Dir && usage != e.charged {
		t.pending = append(t.pending, change{dir: e.parent, usage: usage.plus(e.charged.negated())})
		e.charged = usage
	}
}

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
	e := entry{place{dir.ID, name}, inode, inode.Usage()}
	t.save(&e)
	if key := e.placeKey(); key != nil {
		t.put(key, &e.place)
	}
	t.pending = append(t.pending, change{dir: dir.ID, children: +1, touched: true, usage: e.charged})
	return e
}

// unlink takes an entry out of its directory. The caller links or buries it.
func (t *tx) unlink(e *entry) {
	t.forget(e)
	t.pending = append(t.pending, change{dir: e.parent, children: -1, touched: true, usage: e.charged.negated()})
}

func (t *tx) forget(e *entry) {
	t.store.Delete(e.key())
	if key := e.placeKey(); key != nil {
		t.store.Delete(key)
	}
}

// Permission is what a new inode is asked to have.
type Permission struct {
	Mode access.Mode
	// Umask holds the bits that the client took out of Mode. A default ACL takes its place.
	Umask access.Mode
}

// newInode returns an inode that the user owns. As in BSD, it takes the group of
// its directory.
func (t *tx) newInode(parent *Inode, dir bool, p Permission) Inode {
	t.count().inode++
	object := access.Object{Owner: t.User.Name, Group: parent.Group, Mode: p.Mode & access.AllModes, Dir: dir}
	inode := Inode{ID: t.count().inode, Object: object, ModTime: t.now}
	if list := parent.aclList(); list.HasDefaults() {
		inode.setACL(list.Inherit(uint16((p.Mode|p.Umask)&access.AllModes), dir))
	}
	return inode
}
