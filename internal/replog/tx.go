package replog

import (
	"bytes"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Reader reads the machine's own keys. Its methods return no errors: after a
// disk error they find nothing, whatever the caller concluded is dropped, and
// the group stops.
type Reader interface {
	// Get returns a copy of the value of key.
	Get(key []byte) (value []byte, found bool)
	// Scan visits the keys that start with prefix and are not below from, in
	// order, until visit returns false. Its arguments last only for the visit.
	Scan(prefix, from []byte, visit func(key, value []byte) bool)
	// Fail reports state or a command that cannot be decoded. It stops the group.
	Fail(err error)
}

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
	e, known := r.cache.get(key, r.version)
	if !known {
		if e.value, e.found = r.get(r.machineKey(key)); r.err == nil {
			r.cache.offer(key, e, r.version)
		}
	}
	return bytes.Clone(e.value), e.found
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

// prefixEnd returns the first key after all that start with prefix, whose first
// byte must not be 0xff.
func prefixEnd(prefix []byte) []byte {
	n := len(prefix)
	for prefix[n-1] == 0xff {
		n--
	}
	return append(prefix[:n-1:n-1], prefix[n-1]+1)
}

// Tx is a command's access to the state. It is a Reader that sees its own
// writes, except those made after a Scan began. It lasts only for Apply.
type Tx struct {
	reader
	batch   *pebble.Batch
	written map[string]cached
	time    time.Time
	index   uint64
}

// Time is the leader's clock when it took the command. A new leader's can be
// earlier than the last one's.
func (tx *Tx) Time() time.Time { return tx.time }

// Index is the command's place in the log: unique, and rising.
func (tx *Tx) Index() uint64 { return tx.index }

// Get returns a copy of the value of key.
func (tx *Tx) Get(key []byte) (value []byte, found bool) {
	if e, own := tx.written[string(key)]; own {
		return bytes.Clone(e.value), e.found
	}
	return tx.reader.Get(key)
}

// Set stores a copy of value under key.
func (tx *Tx) Set(key, value []byte) {
	tx.written[string(key)] = cached{value: bytes.Clone(value), found: true}
	tx.Fail(tx.batch.Set(tx.machineKey(key), value, nil))
}

// Delete removes key, if it is there.
func (tx *Tx) Delete(key []byte) {
	tx.written[string(key)] = cached{}
	tx.Fail(tx.batch.Delete(tx.machineKey(key), nil))
}

func (tx *Tx) dropWrites() {
	tx.batch.Reset()
	clear(tx.written)
}
