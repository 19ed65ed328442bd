// Package localize copies containers' resources to the node, and keeps them for the next container.
//
// Invariants:
//   - A resource is read with its submitter's rights, never the node's.
//   - A copy is shared only within its scope. It is PUBLIC only if the source's modes open it to others.
//   - A copy that is in use is never removed. The others go, least recently used first, once the cache is over its size.
package localize

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	maxCopies = 10_000
	// downloadsPerUser keeps one user's large or stuck files from holding up another's.
	downloadsPerUser = 4
)

// Config says where resources come from and where they go.
type Config struct {
	Launcher *launch.Launcher
	HDFS     func(auth.Principal) *hdfs.Client
	IsOurs   func(authority string) bool
	Size     int64 // in bytes, of the PUBLIC and PRIVATE copies
}

// Owner is whom a resource is fetched for.
type Owner struct {
	App       yarnpb.AppID
	Submitter auth.Principal
	Account   launch.Account
}

// A scope is who shares a copy. Several users can have one account, and one user several.
type scope struct {
	ownAccount    bool // others' copies may be on another disk, where they can reach them
	user, account string
	app           yarnpb.AppID
}

type key struct {
	scope
	Resource
}

type entry struct {
	key
	cancel context.CancelFunc
	ready  chan struct{}
	// These are set before ready closes.
	dir, path string
	size      int64
	err       error

	users    int // the download counts as one
	lastUsed uint64
}

// Cache is safe for concurrent use.
type Cache struct {
	config Config
	work   sync.WaitGroup

	mu      sync.Mutex
	entries map[key]*entry
	slots   map[string]chan struct{} // by user
	size    int64
	clock   uint64
}

// New returns an empty cache.
func New(config Config) *Cache {
	return &Cache{config: config, entries: map[key]*entry{}, slots: map[string]chan struct{}{}}
}

func (o Owner) scopeOf(r Resource) scope {
	s := scope{ownAccount: o.Account.Unix() == nil}
	if r.visibility != yarnpb.LocalResourceVisibilityProto_PUBLIC {
		s.user, s.account = o.Submitter.User, o.Account.String()
	}
	if r.visibility == yarnpb.LocalResourceVisibilityProto_APPLICATION {
		s.app = o.App
	}
	return s
}

// Get returns the path of a copy, which stays until release is called.
func (c *Cache) Get(ctx context.Context, owner Owner, r Resource) (path string, release func(), err error) {
	for {
		e, began := c.use(owner, r)
		select {
		case <-ctx.Done():
			c.release(e)
			return "", nil, context.Cause(ctx)
		case <-e.ready:
		}
		if e.err == nil {
			return e.path, func() { c.release(e) }, nil
		}
		if c.release(e); began { // another's failure may be due to who they are
			return "", nil, e.err
		}
	}
}

func (c *Cache) use(owner Owner, r Resource) (_ *entry, began bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := key{owner.scopeOf(r), r}
	if e := c.entries[k]; e != nil {
		e.users++
		return e, false
	}
	ctx, cancel := context.WithCancel(context.Background())
	e := &entry{key: k, cancel: cancel, ready: make(chan struct{}), users: 2}
	c.entries[k] = e
	slots := c.slots[owner.Submitter.User]
	if slots == nil {
		slots = make(chan struct{}, downloadsPerUser)
		c.slots[owner.Submitter.User] = slots
	}
	c.work.Go(func() {
		defer cancel()
		select {
		case slots <- struct{}{}:
			e.err = c.download(ctx, owner, e)
			<-slots
		case <-ctx.Done():
			e.err = ctx.Err()
		}
		c.settle(e)
	})
	return e, true
}

func (c *Cache) settle(e *entry) {
	c.mu.Lock()
	if e.app != (yarnpb.AppID{}) {
		e.size = 0
	}
	if c.size += e.size; e.err != nil {
		c.forget(e)
	}
	close(e.ready)
	c.mu.Unlock()
	c.release(e)
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	e.users, e.lastUsed = e.users-1, c.clock
	select {
	case <-e.ready:
	default:
		if e.users == 1 { // nobody waits for it
			e.cancel()
			c.forget(e)
		}
	}
	if e.users == 0 && c.entries[e.key] != e {
		c.remove(e)
	}
	if c.size > c.config.Size || len(c.entries) > maxCopies {
		c.evict()
	}
}

func (c *Cache) forget(e *entry) {
	if c.entries[e.key] == e {
		delete(c.entries, e.key)
	}
}

func (c *Cache) remove(e *entry) {
	c.forget(e)
	if c.size -= e.size; e.dir != "" {
		c.work.Go(func() { _ = launch.RemoveDir(e.dir) }) // what is left goes with the scratch directory
	}
}

func (c *Cache) evict() {
	byAge := func(a, b *entry) int { return cmp.Compare(a.lastUsed, b.lastUsed) }
	for _, e := range slices.SortedFunc(maps.Values(c.entries), byAge) {
		if e.users == 0 && e.app == (yarnpb.AppID{}) && (c.size > c.config.Size || len(c.entries) > maxCopies) {
			c.remove(e)
		}
	}
}

// Drop removes an application's own copies, which must have been released.
func (c *Cache) Drop(app yarnpb.AppID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if e.app == app {
			if c.forget(e); e.users == 0 {
				c.remove(e)
			}
		}
	}
}

// Close waits for downloads and removals. Every Get must have returned.
func (c *Cache) Close() { c.work.Wait() }
