package zookeeper

import (
	"strings"
	"sync"

	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	// maxWatchBytes bounds a connection's watches, each of which counts as its path and watchOverhead.
	maxWatchBytes = 384 << 20
	// While all connections' watches take maxAllWatchBytes, the bound is crowdedWatchBytes.
	maxAllWatchBytes, crowdedWatchBytes = 1 << 30, 192 << 10
	watchOverhead                       = 384
)

// watchKinds is a set of wire.WatchKind.
type watchKinds uint8

const (
	onChildren  watchKinds = 1 << wire.ChildWatch
	onData      watchKinds = 1 << wire.DataWatch
	persistent  watchKinds = 1 << wire.PersistentWatch
	recursive   watchKinds = 1 << wire.RecursiveWatch
	oneShotOnly            = onChildren | onData
)

func kindsOf(kind wire.WatchKind) watchKinds {
	if kind == wire.AnyWatch {
		return ^watchKinds(0)
	}
	return 1 << kind
}

// triggers says which watches on a node each of its events fires.
var triggers = [...]watchKinds{
	wire.NodeCreated:         onData | persistent | recursive,
	wire.NodeDataChanged:     onData | persistent | recursive,
	wire.NodeDeleted:         onData | onChildren | persistent | recursive,
	wire.NodeChildrenChanged: onChildren | persistent,
}

// watchTable holds the watches of this node's connections.
type watchTable struct {
	mu     sync.Mutex
	byPath map[string]map[*conn]watchKinds
	// subtrees holds the recursive ones again, so that a change does not visit every watcher of its ancestors.
	subtrees map[string]map[*conn]watchKinds
	bytes    int
	fired    uint64 // counts events
	packet   wire.Writer
}

// watcher is a connection's part of the table, whose lock guards it.
type watcher struct {
	paths map[string]watchKinds
	bytes int
	heard uint64 // the last event that it was sent, which several of its watches may match
}

func setKinds(index *map[string]map[*conn]watchKinds, path string, c *conn, kinds watchKinds) {
	watchers := (*index)[path]
	switch {
	case kinds == 0:
		if delete(watchers, c); len(watchers) == 0 {
			delete(*index, path)
		}
	case watchers != nil:
		watchers[c] = kinds
	case *index == nil:
		*index = map[string]map[*conn]watchKinds{path: {c: kinds}}
	default:
		(*index)[path] = map[*conn]watchKinds{c: kinds}
	}
}

// set needs the lock, and keeps path.
func (t *watchTable) set(c *conn, path string, kinds watchKinds) {
	old := c.watcher.paths[path]
	if setKinds(&t.byPath, path, c, kinds); (old^kinds)&recursive != 0 {
		setKinds(&t.subtrees, path, c, kinds&recursive)
	}
	growth := (len(path) + watchOverhead) * (int(min(kinds, 1)) - int(min(old, 1)))
	if c.watcher.bytes, t.bytes = c.watcher.bytes+growth, t.bytes+growth; kinds == 0 {
		delete(c.watcher.paths, path)
	} else {
		c.watcher.paths[path] = kinds
	}
}

func (t *watchTable) add(c *conn, path string, kind watchKinds) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch old := c.watcher.paths[path]; {
	case old&kind != 0:
	case c.watcher.bytes > maxWatchBytes:
		c.abort("its watches take over 384 MiB; watch a subtree instead")
	case c.watcher.bytes > crowdedWatchBytes && t.bytes > maxAllWatchBytes:
		c.abort("the watches on this node take over 1 GiB; watch subtrees instead, or add nodes")
	default:
		t.set(c, strings.Clone(path), old|kind)
	}
}

// has reports whether a connection has any of some watches, and removes them if asked.
func (t *watchTable) has(c *conn, path string, kinds watchKinds, remove bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := c.watcher.paths[path]
	if remove && old&kinds != 0 {
		t.set(c, strings.Clone(path), old&^kinds)
	}
	return old&kinds != 0
}

func (t *watchTable) forget(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path := range c.watcher.paths {
		t.set(c, path, 0)
	}
}

func (t *watchTable) fire(changes []tree.Change, due *dueOutboxes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := 0; i < len(changes) && len(t.byPath) > 0; i++ {
		change, trigger := &changes[i], triggers[changes[i].Type]
		t.fired, t.packet = t.fired+1, t.packet[:0]
		var own string // the change's path points into its command, which the table must not keep
		for c, kinds := range t.byPath[change.Path] {
			if kinds&trigger != 0 {
				t.tell(c, change, due)
			}
			if used := kinds & trigger & oneShotOnly; used != 0 {
				if own == "" {
					own = strings.Clone(change.Path)
				}
				t.set(c, own, kinds&^used)
			}
		}
		for above := change.Path; trigger&recursive != 0 && len(t.subtrees) > 0 && above != "/"; {
			above, _ = wire.Split(above)
			for c := range t.subtrees[above] {
				t.tell(c, change, due)
			}
		}
	}
}

func (t *watchTable) tell(c *conn, change *tree.Change, due *dueOutboxes) {
	if c.watcher.heard == t.fired || !c.identities().May(wire.PermRead, change.ACL) {
		return
	}
	if c.watcher.heard = t.fired; len(t.packet) == 0 {
		t.packet.Event(change.Zxid, change.Type, change.Path)
	}
	c.counts.sent.Add(1)
	due.push(&c.out, t.packet)
}

// summary counts the connections that watch, the paths that they watch, and the pairs of those.
func (t *watchTable) summary(conns []*conn) (watchers, paths, watches int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range conns {
		watchers, watches = watchers+min(len(c.watcher.paths), 1), watches+len(c.watcher.paths)
	}
	return watchers, len(t.byPath), watches
}
