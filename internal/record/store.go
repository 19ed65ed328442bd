package record

import "fmt"

// Reader reads an ordered key-value store. After a failure it finds nothing, and its owner drops whatever was concluded from that.
type Reader interface {
	// Get returns bytes that no one changes. It keeps no reference to key.
	Get(key []byte) (value []byte, found bool)
	// Scan visits the keys with prefix that are not below from, in order, until visit returns false.
	// Its arguments last only for the visit.
	Scan(prefix, from []byte, visit func(key, value []byte) bool)
	// Fail reports that the store holds something that cannot be so.
	Fail(err error)
	// Err returns the first failure.
	Err() error
}

// Store is a Reader that sees its own writes.
type Store interface {
	Reader
	Set(key, value []byte) // which copies both
	Delete(key []byte)
}

// Get fills r, which must be zero, with the record under a key, if there is one.
func Get(from Reader, key []byte, r Record) bool {
	value, found := from.Get(key)
	if found {
		checkStored(from, key, DecodeShared(value, r))
	}
	return found
}

// DecodeStored is Decode for what a Scan visits.
func DecodeStored(from Reader, key, value []byte, r Record) { checkStored(from, key, Decode(value, r)) }

func checkStored(from Reader, key []byte, err error) {
	if err != nil {
		from.Fail(fmt.Errorf("the record %q: %w", key, err))
	}
}
