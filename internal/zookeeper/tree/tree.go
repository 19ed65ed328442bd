// Package tree holds the rules of ZooKeeper's nodes and sessions. It keeps them in
// an ordered key-value store, and has no socket or clock.
//
// Invariants:
//   - What a Tx does depends only on the store, its arguments and the time it is given.
//   - Every write takes the next zxid, even if it fails. One that fails changes nothing else.
//   - An ephemeral node exists only while its session does.
//
// The keys, with numbers in 8 big-endian bytes:
//
//	t                  Totals
//	r                  the root
//	n parent NUL name  any other Node, so that a listing is one scan. The root's path is empty here
//	v path             a node's data, unless that is short
//	s session          a Session
//	e session path     nothing: the session owns that node
//	p path             nothing: the node is a container or has a TTL
package tree

import (
	"encoding/binary"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	totalsSpace     = 't'
	rootSpace       = 'r'
	nodeSpace       = 'n'
	valueSpace      = 'v'
	sessionSpace    = 's'
	ephemeralSpace  = 'e'
	perishableSpace = 'p'
)

// View answers one client's questions from one consistent state. It is not safe for concurrent use.
type View struct {
	Reader record.Reader
	Client Identities

	key []byte // scratch
}

func (v *View) pathKey(space byte, path string) []byte {
	v.key = append(append(v.key[:0], space), path...)
	return v.key
}

func sessionKey(space byte, id int64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 9), space), uint64(id))
}

// format is the version of the keys and records.
const format = 1

// Totals describes the whole tree.
type Totals struct {
	format                      uint8
	Zxid                        int64 // the last one taken
	Nodes, Ephemerals, Sessions int64
	Bytes                       int64 // of paths and data
	quotas                      int64
	importID                    int64 // of the last one that started
	importing                   bool
}

// Fields implements record.Record.
func (t *Totals) Fields(c *record.Codec) {
	record.Number(c, &t.format)
	record.Number(c, &t.Zxid)
	record.Number(c, &t.Nodes)
	record.Number(c, &t.Ephemerals)
	record.Number(c, &t.Sessions)
	record.Number(c, &t.Bytes)
	record.Number(c, &t.quotas)
	record.Number(c, &t.importID)
	record.Bool(c, &t.importing)
}

// Totals is zero until the first change.
func (v *View) Totals() (t Totals) {
	if record.Get(v.Reader, v.pathKey(totalsSpace, ""), &t) && t.format > format {
		v.Reader.Fail(fmt.Errorf("the ZooKeeper tree has format %d and this program reads format %d; run the release that wrote it", t.format, format))
	}
	return t
}

// Change is something that watchers may be waiting for.
type Change struct {
	Type wire.EventType
	Path string
	Zxid int64
	ACL  ACL // of the node, which says who may hear of it
}

// Tx makes changes. Its zero value is ready for Begin, and it can be used again after End.
type Tx struct {
	View
	// Changes grows with each change that takes effect. The caller empties it.
	Changes []Change

	store   record.Store
	now     int64 // milliseconds since 1970
	totals  Totals
	session Session // in which writes are made
	encoded []byte  // scratch
	work    int     // bytes of records that were written or searched through; see maxMultiWork
	// Two nodes are all that a write holds. Here they cost no allocation.
	node, parent Node
}

// Begin starts some changes, at a time in milliseconds since 1970.
func (t *Tx) Begin(store record.Store, now int64) {
	t.Reader, t.store, t.now, t.Client, t.session = store, store, now, nil, Session{}
	if t.totals = t.Totals(); t.totals.format == 0 {
		t.found()
	}
}

// End finishes the changes.
func (t *Tx) End() {
	if t.session.ID != 0 {
		t.put(sessionKey(sessionSpace, t.session.ID), &t.session)
	}
	t.put(t.pathKey(totalsSpace, ""), &t.totals)
}

// Zxid returns that of the last write.
func (t *Tx) Zxid() int64 { return t.totals.Zxid }

func (t *Tx) put(key []byte, r record.Record) {
	t.encoded = record.Append(t.encoded[:0], r)
	t.store.Set(key, t.encoded)
	t.work += len(t.encoded)
}

// The nodes that every tree has, and that cannot be deleted.
const (
	systemPath = "/zookeeper"
	configPath = "/zookeeper/config"
)

// FirstNodes is how many those are.
const FirstNodes = 4

func special(path string) bool {
	return path == "/" || path == systemPath || path == configPath || path == wire.QuotaRoot
}

func (t *Tx) found() {
	t.totals.format = format
	t.add("/", &Node{Children: 1}, []byte{})
	t.add(systemPath, &Node{Children: 2}, []byte{})
	t.add(configPath, &Node{ACLVersion: -1, ACL: ACL{{Perms: wire.PermRead, ID: wire.Anyone}}}, []byte{})
	t.add(wire.QuotaRoot, &Node{}, []byte{})
}
