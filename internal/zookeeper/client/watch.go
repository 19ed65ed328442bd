package client

import (
	"slices"
	"sync"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// The events that the client itself gives to watchers that were removed.
const (
	DataWatchRemoved wire.EventType = wire.NodeChildrenChanged + 1 + iota
	ChildWatchRemoved
	PersistentWatchRemoved
)

// NoZxid is that of an event which happened while the client was away, or whose server does not say.
const NoZxid = -1

// Event is a change to a watched node.
type Event struct {
	Type wire.EventType
	Path string
	Zxid int64
}

// Watcher hears of an event once, however many of its watches match.
// A persistent watch misses what happens while the client is Disconnected; the others do not.
type Watcher struct{ Notify func(Event) }

type watchKind int

const (
	onData watchKind = iota
	onAbsent
	onChildren
	persistent
	recursive
)

type watchKey struct {
	path string // on the server
	kind watchKind
}

type watchTable map[watchKey][]*Watcher

// triggers says which watches on a node each of its events fires.
var triggers = map[wire.EventType][]watchKind{
	wire.NodeCreated:         {onData, onAbsent, persistent, recursive},
	wire.NodeDataChanged:     {onData, onAbsent, persistent, recursive},
	wire.NodeDeleted:         {onData, onAbsent, onChildren, persistent, recursive},
	wire.NodeChildrenChanged: {onChildren, persistent},
}

var removals = []struct {
	named wire.WatchKind
	kinds []watchKind
	event wire.EventType
}{
	{wire.DataWatch, []watchKind{onData, onAbsent}, DataWatchRemoved},
	{wire.ChildWatch, []watchKind{onChildren}, ChildWatchRemoved},
	{wire.PersistentWatch, []watchKind{persistent}, PersistentWatchRemoved},
	{wire.RecursiveWatch, []watchKind{recursive}, PersistentWatchRemoved},
}

func watchSetBy(q *wire.Request, code wire.Code) (kind watchKind, set bool) {
	switch {
	case code != wire.OK:
		return onAbsent, q.Op == wire.OpExists && code == wire.NoNode
	case q.Op == wire.OpAddWatch && q.Recursive:
		return recursive, true
	case q.Op == wire.OpAddWatch:
		return persistent, true
	case q.Op == wire.OpGetChildren || q.Op == wire.OpGetChildren2:
		return onChildren, true
	}
	return onData, q.Op == wire.OpExists || q.Op == wire.OpGetData
}

func include(set []*Watcher, more ...*Watcher) []*Watcher {
	for _, watcher := range more {
		if !slices.Contains(set, watcher) {
			set = append(set, watcher)
		}
	}
	return set
}

func (t watchTable) add(key watchKey, watcher *Watcher) { t[key] = include(t[key], watcher) }

// take moves watchers from the table to a set.
func (t watchTable) take(set []*Watcher, path string, kinds ...watchKind) []*Watcher {
	for _, kind := range kinds {
		set = include(set, t[watchKey{path, kind}]...)
		delete(t, watchKey{path, kind})
	}
	return set
}

// fire returns the watchers of an event, and forgets the watches that it uses up.
func (t watchTable) fire(event wire.EventType, path string) (set []*Watcher) {
	for _, kind := range triggers[event] {
		if kind < persistent {
			set = t.take(set, path, kind)
		} else {
			set = include(set, t[watchKey{path, kind}]...)
		}
	}
	for slices.Contains(triggers[event], recursive) && path != "/" {
		path, _ = wire.Split(path)
		set = include(set, t[watchKey{path, recursive}]...)
	}
	return set
}

// rearm returns the requests that set every watch on a new connection.
func (t watchTable) rearm(zxid int64) (requests []wire.Request) {
	const batchBytes = 128 << 10
	size := batchBytes
	for key := range t {
		if size += 4 + len(key.path); size > batchBytes {
			requests, size = append(requests, wire.Request{Op: wire.OpSetWatches, Rearm: &wire.Rearm{Zxid: zxid}}), 4+len(key.path)
		}
		q := &requests[len(requests)-1]
		list := [...]*[]string{&q.Rearm.Data, &q.Rearm.Absent, &q.Rearm.Children, &q.Rearm.Persistent, &q.Rearm.Recursive}[key.kind]
		if *list = append(*list, key.path); key.kind >= persistent {
			q.Op = wire.OpSetWatches2 // which servers before 3.6 lack
		}
	}
	return requests
}

func (c *Client) tell(watchers []*Watcher, event Event) {
	for _, watcher := range watchers {
		c.notices.add(func() { watcher.Notify(event) })
	}
}

// notices runs functions in order. The queue has no bound, since one of them may be waiting for a reply that is behind more events.
type notices struct {
	mu      sync.Mutex
	queue   []func()
	running bool
}

func (n *notices) add(notice func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.queue = append(n.queue, notice); !n.running {
		n.running = true
		go n.run()
	}
}

func (n *notices) run() {
	for {
		n.mu.Lock()
		batch := n.queue
		n.queue, n.running = nil, len(batch) > 0
		n.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, notice := range batch {
			notice()
		}
	}
}
