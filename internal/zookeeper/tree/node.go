package tree

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// maxInline is the longest data that is kept with its node, and so is written again whenever a child comes or goes.
const maxInline = 512

// Lifetime says what, other than a delete, ends a node. These numbers are stored.
type Lifetime uint8

// The lifetimes.
const (
	Lasting   Lifetime = iota
	Ephemeral          // the end of the session that is its Owner
	Container          // having no children, once it has had one
	Timed              // having no children, and no new data for Owner milliseconds
)

// Node is all that is known of a node, but for long data.
type Node struct {
	Czxid, Mzxid, Pzxid int64
	Ctime, Mtime        int64
	Version, ACLVersion int32
	Creates             int32 // of children, ever. It wraps around.
	Children            int32
	Lifetime            Lifetime
	Owner               int64
	ACL                 ACL

	length int32
	null   bool
	inline string
}

// Fields implements record.Record.
func (n *Node) Fields(c *record.Codec) {
	record.Number(c, &n.Czxid)
	record.Number(c, &n.Mzxid)
	record.Number(c, &n.Pzxid)
	record.Number(c, &n.Ctime)
	record.Number(c, &n.Mtime)
	record.Number(c, &n.length)
	record.String(c, &n.inline)
	record.Number(c, &n.Version)
	record.Number(c, &n.Creates)
	record.Number(c, &n.Children)
	record.Bool(c, &n.null)
	record.Number(c, &n.Lifetime)
	record.Number(c, &n.Owner)
	record.Number(c, &n.ACLVersion)
	record.List(c, (*[]wire.ACL)(&n.ACL), aclFields)
}

// Stat describes the node as clients see it.
func (n *Node) Stat() wire.Stat {
	s := wire.Stat{
		Czxid: n.Czxid, Mzxid: n.Mzxid, Pzxid: n.Pzxid, Ctime: n.Ctime, Mtime: n.Mtime, Version: n.Version, Aversion: n.ACLVersion,
		Cversion: 2*n.Creates - n.Children, DataLength: n.length, NumChildren: n.Children,
	}
	if n.Lifetime == Ephemeral {
		s.EphemeralOwner = n.Owner
	}
	return s
}

func (v *View) nodeKey(path string) []byte {
	if path == "/" {
		return v.pathKey(rootSpace, "")
	}
	v.pathKey(nodeSpace, path)
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		v.key[1+slash] = 0
	}
	return v.key
}

// Load fills n with the node at any string, if there is one.
func (v *View) Load(path string, n *Node) bool {
	*n = Node{}
	// With a NUL, a string could have another path's key.
	return strings.IndexByte(path, 0) < 0 && record.Get(v.Reader, v.nodeKey(path), n)
}

// Find is Load for a client that needs one of some rights.
func (v *View) Find(path string, n *Node, need wire.Perms) wire.Code {
	switch {
	case !v.Load(path, n):
		return wire.NoNode
	case !v.Client.May(need, n.ACL):
		return wire.NoAuth
	}
	return wire.OK
}

// Data returns a node's data, which is nil only if it is null. No one changes it.
func (v *View) Data(path string, n *Node) []byte {
	switch {
	case n.null:
		return nil
	case n.length == 0:
		return []byte{}
	case n.length <= maxInline:
		return unsafe.Slice(unsafe.StringData(n.inline), len(n.inline))
	}
	data, _ := v.Reader.Get(v.pathKey(valueSpace, path))
	return data
}

// below returns the start of the keys of a node's children, or with a slash of its further descendants.
func below(path string, separator byte) []byte {
	return append(append([]byte{nodeSpace}, strings.TrimSuffix(path, "/")...), separator)
}

// Children visits the names below a node, in byte order. A name lasts only for its visit.
func (v *View) Children(path string, visit func(name []byte)) {
	prefix := below(path, 0)
	v.Reader.Scan(prefix, nil, func(key, _ []byte) bool {
		visit(key[len(prefix):])
		return true
	})
}

// Descendants counts the nodes below one.
func (v *View) Descendants(path string) (count int64) {
	if path == "/" {
		return v.Totals().Nodes - 1
	}
	v.eachDescendant(path, func([]byte, []byte) { count++ })
	return count
}

func (v *View) eachDescendant(path string, visit func(key, value []byte)) {
	for _, separator := range []byte{0, '/'} {
		v.Reader.Scan(below(path, separator), nil, func(key, value []byte) bool {
			visit(key, value)
			return true
		})
	}
}

func (t *Tx) save(path string, n *Node) { t.put(t.nodeKey(path), n) }

// saveWith stores a node with new data.
func (t *Tx) saveWith(path string, n *Node, data []byte) {
	t.totals.Bytes += int64(len(data)) - int64(n.length)
	if n.inline = ""; len(data) > maxInline {
		t.store.Set(t.pathKey(valueSpace, path), data)
	} else if n.inline = unsafe.String(unsafe.SliceData(data), len(data)); n.length > maxInline {
		t.store.Delete(t.pathKey(valueSpace, path))
	}
	n.length, n.null = int32(len(data)), data == nil
	t.save(path, n)
}

// indexKey returns the key that lists a node among those that may end by themselves, or nil.
func (t *Tx) indexKey(path string, n *Node) []byte {
	switch n.Lifetime {
	case Lasting:
		return nil
	case Ephemeral:
		return append(sessionKey(ephemeralSpace, n.Owner), path...)
	}
	return t.pathKey(perishableSpace, path)
}

func (t *Tx) count(path string, n *Node, sign int64) {
	t.totals.Nodes += sign
	if t.totals.Bytes += sign * int64(len(path)); n.Lifetime == Ephemeral {
		t.totals.Ephemerals += sign
	}
	if _, limits := quotaOf(path, wire.QuotaLimits); limits {
		t.totals.quotas += sign
	}
}

// add stores a new node, and leaves its parent to the caller.
func (t *Tx) add(path string, n *Node, data []byte) {
	t.count(path, n, +1)
	t.saveWith(path, n, data)
	if key := t.indexKey(path, n); key != nil {
		t.store.Set(key, nil)
	}
}

// remove deletes a node that has no children.
func (t *Tx) remove(path string, n *Node) {
	t.count(path, n, -1)
	t.totals.Bytes -= int64(n.length)
	if t.store.Delete(t.nodeKey(path)); n.length > maxInline {
		t.store.Delete(t.pathKey(valueSpace, path))
	}
	if key := t.indexKey(path, n); key != nil {
		t.store.Delete(key)
	}
	t.charge(path, -1, -int64(n.length))
	t.note(wire.NodeDeleted, path, n)
	parent, _ := wire.Split(path)
	t.Load(parent, &t.parent)
	t.parent.Children--
	t.childrenChanged(parent)
}

func (t *Tx) childrenChanged(parent string) {
	t.parent.Pzxid = t.totals.Zxid
	t.save(parent, &t.parent)
	t.note(wire.NodeChildrenChanged, parent, &t.parent)
}

func (t *Tx) note(kind wire.EventType, path string, n *Node) {
	list := n.ACL
	if before := len(t.Changes) - 2; before >= 0 && len(list) > 0 && slices.Equal(list, t.Changes[before].ACL) {
		list = t.Changes[before].ACL // siblings that go together keep one copy of their parent's
	}
	t.Changes = append(t.Changes, Change{kind, path, t.totals.Zxid, list})
}
