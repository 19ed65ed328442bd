package replog

import (
	"bytes"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/hyrax-data/hyrax/internal/record"
)

// Reader reads the machine's own keys. Any failure stops the group.
type Reader = record.Reader

type reader struct {
	source  pebble.Reader
	cache   *cache
	version uint64 // of source, as the cache counts
	key     []byte // scratch
	err     error
}

func (r *reader) machineKey(key []byte) []byte {
	r.key = append(append(r.key[:0], machineSpace), key...)
	return r.key
}

func (r *reader) Get(key []byte) ([]byte, bool) {
	if e, known := r.cache.get(key, r.version); known {
		return e.value, e.found
	}
	return r.search(key)
}

// search is Get for a key that the cache lacks.
func (r *reader) search(key []byte) (value []byte, found bool) {
	if value, found = r.get(r.machineKey(key)); r.err == nil {
		r.cache.offer(key, cached{value: value, found: found}, r.version)
	}
	return value, found
}

func (r *reader) get(key []byte) ([]byte, bool) {
	value, closer, err := r.source.Get(key)
	if err != nil {
		if !errors.Is(err, pebble.ErrNotFound) {
			r.Fail(err)
		}
		return nil, false
	}
	value = bytes.Clone(value)
	r.Fail(closer.Close())
	return value, true
}

func (r *reader) Scan(prefix, from []byte, visit func(key, value []byte) bool) {
	if bytes.Compare(from, prefix) < 0 {
		from = prefix
	}
	lower, upper := append([]byte{machineSpace}, from...), prefixEnd(r.machineKey(prefix))
	if bytes.Compare(lower, upper) >= 0 {
		return
	}
	it, err := r.source.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		r.Fail(err)
		return
	}
	for more := it.First(); more; more = it.Next() {
		value, err := it.ValueAndErr()
		if r.Fail(err); err != nil || !visit(it.Key()[1:], value) {
			break
		}
	}
	r.Fail(it.Close())
}

func (r *reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) Err() error { return r.err }

// prefixEnd returns the first key after all that start with prefix, whose first
// byte must not be 0xff.
func prefixEnd(prefix []byte) []byte {
	n := len(prefix)
	for prefix[n-1] == 0xff {
		n--
	}
	return append(prefix[:n-1:n-1], prefix[n-1]+1)
}

// lastKey returns the highest key with a prefix, or nil.
func lastKey(db *pebble.DB, prefix []byte) (last []byte, err error) {
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: prefix, UpperBound: prefixEnd(prefix)})
	if err != nil {
		return nil, err
	}
	if it.Last() {
		last = bytes.Clone(it.Key())
	}
	return last, it.Close()
}

// Tx is a command's access to the state. It is a Reader that sees its own
// writes, except those made after a Scan began. It lasts only for Apply.
type Tx struct {
	reader
	batch *pebble.Batch // the group's own records
	// pending holds the writes of this command, and of those before it that Pebble does not have yet.
	pending     writes
	overlay     *pebble.Batch // the same again, from the command's first Scan on
	db          *pebble.DB
	unwritten   unwritten
	time        time.Time
	index, term uint64
}

// Time is the leader's clock when it took the command. A new leader's can be
// earlier than the last one's.
func (tx *Tx) Time() time.Time { return tx.time }

// Index is the command's place in the log: unique, and rising.
func (tx *Tx) Index() uint64 { return tx.index }

// Term is that of the leader which took the command.
func (tx *Tx) Term() uint64 { return tx.term }

// Get implements Reader.
func (tx *Tx) Get(key []byte) (value []byte, found bool) {
	e, known := tx.pending.get(key)
	if !known {
		e, known = tx.cache.get(key, tx.version)
	}
	if known {
		return e.value, e.found
	}
	absent, err := tx.unwritten.absent(tx.db, key)
	if tx.Fail(err); absent {
		return nil, false
	}
	if value, found = tx.search(key); !found {
		tx.Fail(tx.unwritten.missed(tx.db, key))
	}
	return value, found
}

// Scan implements Reader.
func (tx *Tx) Scan(prefix, from []byte, visit func(key, value []byte) bool) {
	if tx.overlay == nil {
		tx.overlay = tx.db.NewIndexedBatch()
		tx.source = tx.overlay
		for _, w := range tx.pending.list {
			tx.store(tx.overlay, w)
		}
	}
	tx.reader.Scan(prefix, from, visit)
}

// Set stores a copy of value under key.
func (tx *Tx) Set(key, value []byte) { tx.write(key, cached{value: bytes.Clone(value), found: true}) }

// Delete removes key, if it is there.
func (tx *Tx) Delete(key []byte) { tx.write(key, cached{}) }

func (tx *Tx) write(key []byte, e cached) {
	if w := tx.pending.put(key, e); tx.overlay != nil {
		tx.store(tx.overlay, w)
	}
}

func (tx *Tx) store(batch *pebble.Batch, w write) {
	tx.key = append(append(tx.key[:0], machineSpace), w.key...)
	if w.found {
		tx.Fail(batch.Set(tx.key, w.value, nil))
	} else {
		tx.Fail(batch.Delete(tx.key, nil))
	}
}
