package replog

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// cachedOverhead is about what a cached key takes beside its bytes.
	cachedOverhead = 96
	maxCachedValue = 1 << 10
)

// cache holds some of the machine's keys with their present values, or their
// absence, since a Pebble lookup costs ten times as much. Commits write through
// it. A reader may use an entry that has not changed since its snapshot.
type cache struct {
	mu       sync.RWMutex
	version  uint64 // counts the changes to the state
	changing bool
	current  *snapshot // nil until a reader asks for this version
	entries  map[string]cached
	bytes    int
	limit    int
}

type cached struct {
	value []byte
	found bool
	since uint64 // the value is known to be the same from this version on
}

func (e cached) size(key string) int { return cachedOverhead + len(key) + len(e.value) }

func newCache(limit int) *cache { return &cache{entries: map[string]cached{}, limit: limit} }

// snapshot is one version of the state, shared by its readers.
type snapshot struct {
	*pebble.Snapshot
	version uint64
	holders atomic.Int32
}

func (s *snapshot) release() {
	if s != nil && s.holders.Add(-1) == 0 {
		_ = s.Close() // it only leaves a list
	}
}

// snapshot returns the state as it is now, which the caller releases.
func (c *cache) snapshot(db *pebble.DB) *snapshot {
	c.mu.RLock()
	s := c.current
	if s != nil {
		s.holders.Add(1)
	}
	if c.mu.RUnlock(); s != nil {
		return s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s = &snapshot{Snapshot: db.NewSnapshot(), version: c.version}
	if s.holders.Add(1); c.current == nil && !c.changing {
		s.holders.Add(1)
		c.current = s
	}
	return s
}

// forgetSnapshot needs the lock, or no readers.
func (c *cache) forgetSnapshot() {
	c.current.release()
	c.current = nil
}

func (c *cache) get(key []byte, version uint64) (cached, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	e, known := c.entries[string(key)]
	return e, known && e.since <= version
}

// offer takes what was read at a version, unless that may be past.
func (c *cache) offer(key []byte, e cached, version uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if version == c.version && !c.changing {
		c.put(string(key), e, version)
	}
}

// commit runs change, which makes the given writes. Readers do not wait for it: the new values are not theirs to use.
// If it fails, the group stops.
func (c *cache) commit(written []write, change func() error) error {
	c.mu.Lock()
	c.forgetSnapshot()
	c.changing = true
	for _, w := range written {
		if w.found {
			c.put(w.key, w.cached, c.version+1)
		} else {
			c.drop(w.key) // most are never asked for again
		}
	}
	c.mu.Unlock()
	if err := change(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changing = false
	c.version++
	return nil
}

// replace is commit for a change to any keys.
func (c *cache) replace(change func() error) error {
	return c.commit(nil, func() error {
		c.mu.Lock()
		c.entries, c.bytes = map[string]cached{}, 0
		c.mu.Unlock()
		return change()
	})
}

func (c *cache) put(key string, e cached, since uint64) {
	if len(e.value) > maxCachedValue {
		c.drop(key)
		return
	}
	if c.bytes > c.limit {
		c.evict()
	}
	if old, known := c.entries[key]; known {
		c.bytes -= old.size(key)
	}
	e.since = since
	c.entries[key] = e
	c.bytes += e.size(key)
}

// evict makes some room by dropping the oldest of every few keys, in a map's order, which is random enough.
func (c *cache) evict() {
	const few = 4
	var victim string
	var oldest uint64
	seen := 0
	for key, e := range c.entries {
		if seen%few == 0 || e.since < oldest {
			victim, oldest = key, e.since
		}
		if seen++; seen%few == 0 || seen >= len(c.entries) {
			if c.drop(victim); c.bytes <= c.limit-c.limit/64 {
				return
			}
		}
	}
}

func (c *cache) drop(key string) {
	if e, known := c.entries[key]; known {
		c.bytes -= e.size(key)
		delete(c.entries, key)
	}
}
