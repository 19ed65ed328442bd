// Package namespace holds the rules of HDFS's metadata: the tree, the blocks of
// each file, and who writes which file. It keeps all of it in an ordered
// key-value store, and has no socket, clock or wire type.
//
// Invariants:
//   - Apply depends only on the store, the command and the time it is given.
//   - A command that returns an error must have its writes dropped.
//   - A command does bounded work. Deleting only unlinks; Reap frees.
//   - Each directory holds the totals of all below it.
//   - A replica leaves a block that lives only by Evict, which keeps enough others.
//   - Ids of inodes and blocks are never used again. A block has a record from
//     before its first byte is written until no file holds it.
//
// The keys, with numbers in 8 big-endian bytes:
//
//	n               the format and the counters
//	e parent name   an Inode, so that a listing is one scan
//	d directory     where a directory's entry is
//	o file          where an open file's entry is
//	f file end      a file's block that ends at that offset, except its last
//	b block         a Block
//	r number        an unlinked Inode that waits for Reap
//	w file          how far a change of replication has got
//	x inode         its extended attributes
//	m               the nodes that are being decommissioned
//	g block         a run of block ids, ending there, that a restore passed over
package namespace

import (
	"encoding/binary"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/record"
)

// View answers one user's questions from one consistent state.
type View struct {
	Reader record.Reader
	User   access.User

	room *room // may be nil
}

// tx is a command at work.
type tx struct {
	View
	store record.Store
	now   int64 // milliseconds since 1970

	counts      *counters // loaded on demand
	removal     removalCheck
	pending     []change
	quotaWaived bool
	result      Result
	scratch     []byte
}

const (
	countersSpace    = 'n'
	entrySpace       = 'e'
	directorySpace   = 'd'
	openSpace        = 'o'
	extentSpace      = 'f'
	blockSpace       = 'b'
	graveSpace       = 'r'
	replicationSpace = 'w'
	xattrSpace       = 'x'
	retiringSpace    = 'm'
	gapSpace         = 'g'
)

func key[T ~uint64](space byte, id T) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 24), space), uint64(id))
}

// idIn returns the number with which a key of a fixed length ends.
func idIn(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

func (v View) get(key []byte, r record.Record) bool { return record.Get(v.Reader, key, r) }

// need is get for a record that another one points to.
func (v View) need(key []byte, r record.Record) {
	if !v.get(key, r) {
		v.Reader.Fail(fmt.Errorf("the namespace lacks the record %q", key))
	}
}

func (v View) decode(key, value []byte, r record.Record) {
	record.DecodeStored(v.Reader, key, value, r)
}

func (t *tx) put(key []byte, r record.Record) {
	t.scratch = record.Append(t.scratch[:0], r)
	t.store.Set(key, t.scratch)
}

// format is the version of the keys and records.
const format = 2

// counters holds the last id given out of each kind, the graves not yet reaped, and what the superuser has set.
type counters struct {
	format                uint8
	inode                 InodeID
	block                 BlockID
	epoch                 uint64
	firstGrave, nextGrave uint64
	stamp                 uint64
	safeMode              bool
	bandwidth             int64
}

func (n *counters) Fields(c *record.Codec) {
	record.Number(c, &n.format)
	record.Number(c, &n.inode)
	record.Number(c, &n.block)
	record.Number(c, &n.epoch)
	record.Number(c, &n.firstGrave)
	record.Number(c, &n.nextGrave)
	record.Number(c, &n.stamp)
	record.Bool(c, &n.safeMode)
	record.Number(c, &n.bandwidth)
}

func (v View) counters() (n counters) {
	if v.get([]byte{countersSpace}, &n) && n.format > format {
		v.Reader.Fail(fmt.Errorf("the namespace has format %d and this program reads format %d; run the release that wrote it", n.format, format))
	}
	return n
}

// count returns the counters to change. Apply stores them.
func (t *tx) count() *counters {
	if t.counts == nil {
		t.counts = new(t.counters())
	}
	return t.counts
}

// Founded reports whether Found has nothing left to do.
func (v View) Founded() bool { return v.counters().format == format }
