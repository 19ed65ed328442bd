package tree

import (
	"fmt"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// maxTTL is Apache's limit, in milliseconds: about 34 years.
const maxTTL = 1<<40 - 1

// maxMultiWork bounds what a multi makes of its small requests: each can rewrite a node with a long ACL, or count a quota's subtree.
const maxMultiWork = 32 << 20

// Outcome is what a write came to. Only some ops give a path or a stat.
type Outcome struct {
	Code wire.Code
	Path string
	Stat wire.Stat
}

// Write makes a request that writes, but for a multi, in the session that Enter has named.
func (t *Tx) Write(q *wire.Request) Outcome {
	t.totals.Zxid++
	return t.step(q)
}

// Multi makes all of the writes under one zxid, or none. If one fails, the outcomes have only codes.
func (t *Tx) Multi(steps []wire.Request) (outcomes []Outcome, failed bool) {
	t.totals.Zxid++
	store, totals, changes := t.store, t.totals, len(t.Changes)
	undo := &undoable{Store: store}
	t.store, t.work = undo, 0
	defer func() { t.store = store }()
	outcomes = make([]Outcome, len(steps))
	for i := range steps {
		if outcomes[i] = t.step(&steps[i]); t.work > maxMultiWork {
			outcomes[i] = Outcome{Code: wire.BadArguments}
		} else if outcomes[i].Code == wire.OK {
			continue
		}
		undo.rollBack()
		t.totals, t.Changes = totals, t.Changes[:changes]
		clear(outcomes[:i])
		for untried := i + 1; untried < len(steps); untried++ {
			outcomes[untried].Code = wire.RuntimeInconsistency
		}
		return outcomes, true
	}
	undo.commit()
	return outcomes, false
}

// step checks all that can fail before it changes anything.
func (t *Tx) step(q *wire.Request) (o Outcome) {
	switch {
	case q.Op.Creates():
		o.Path, o.Code = t.create(q)
	case q.Op == wire.OpDelete:
		return Outcome{Code: t.delete(q.Path, q.Version)}
	case q.Op == wire.OpCloseSession:
		t.endSession(t.session.ID)
		t.session = Session{}
		return o
	case wire.CheckPath(q.Path) != nil:
		o.Code = wire.BadArguments
	case q.Op == wire.OpSetData:
		o.Code = t.setData(q.Path, q.Data, q.Version)
	case q.Op == wire.OpSetACL:
		o.Code = t.setACL(q.Path, q.ACL, q.Version)
	default:
		if o.Code = t.Find(q.Path, &t.node, wire.PermRead); o.Code == wire.OK {
			o.Code = checkVersion(q.Version, t.node.Version)
		}
	}
	if o.Code == wire.OK {
		o.Stat = t.node.Stat()
	}
	return o
}

func checkVersion(expected, actual int32) wire.Code {
	if expected != wire.AnyVersion && expected != actual {
		return wire.BadVersion
	}
	return wire.OK
}

// lifetimeOf reads a create's mode, which must fit its op.
func (t *Tx) lifetimeOf(q *wire.Request) (lifetime Lifetime, owner int64, valid bool) {
	plain := q.Op == wire.OpCreate || q.Op == wire.OpCreate2
	switch q.Mode {
	case wire.Persistent, wire.PersistentSequential:
		return Lasting, 0, plain
	case wire.Ephemeral, wire.EphemeralSequential:
		return Ephemeral, t.session.ID, plain
	case wire.Container:
		return Container, 0, q.Op != wire.OpCreateTTL
	case wire.WithTTL, wire.SequentialWithTTL:
		return Timed, q.TTL, q.TTL > 0 && q.TTL <= maxTTL
	}
	return 0, 0, false
}

// locatable reports whether a string is enough like a path for its parent to be looked for.
func locatable(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

func (t *Tx) create(q *wire.Request) (path string, code wire.Code) {
	lifetime, owner, valid := t.lifetimeOf(q)
	if path = q.Path; !valid || !locatable(path) {
		return "", wire.BadArguments
	}
	list, code := t.Client.resolve(q.ACL)
	parent, _ := wire.Split(path)
	if code == wire.OK {
		code = t.Find(parent, &t.parent, wire.PermCreate)
	}
	if q.Mode == wire.PersistentSequential || q.Mode == wire.EphemeralSequential || q.Mode == wire.SequentialWithTTL {
		path = fmt.Sprintf("%s%010d", path, t.parent.Creates)
	}
	switch {
	case code != wire.OK:
		return "", code
	case wire.CheckPath(path) != nil:
		return "", wire.BadArguments
	case t.Load(path, &t.node):
		return "", wire.NodeExists
	case t.parent.Lifetime == Ephemeral:
		return "", wire.NoChildrenForEphemerals
	case !t.withinQuota(path, 1, int64(len(q.Data))):
		return "", wire.QuotaExceeded
	}
	zxid := t.totals.Zxid
	t.node = Node{Czxid: zxid, Mzxid: zxid, Pzxid: zxid, Ctime: t.now, Mtime: t.now, Lifetime: lifetime, Owner: owner, ACL: list}
	t.add(path, &t.node, q.Data)
	t.note(wire.NodeCreated, path, &t.node)
	t.parent.Children, t.parent.Creates = t.parent.Children+1, t.parent.Creates+1
	t.childrenChanged(parent)
	t.startCounting(path)
	t.charge(path, 1, int64(len(q.Data)))
	return path, wire.OK
}

func (t *Tx) delete(path string, version int32) wire.Code {
	if !locatable(path) || special(path) {
		return wire.BadArguments
	}
	parent, _ := wire.Split(path)
	switch code := t.Find(parent, &t.parent, wire.PermDelete); {
	case code != wire.OK:
		return code
	case !t.Load(path, &t.node):
		return wire.NoNode
	case checkVersion(version, t.node.Version) != wire.OK:
		return wire.BadVersion
	case t.node.Children > 0:
		return wire.NotEmpty
	}
	t.remove(path, &t.node)
	return wire.OK
}

func (t *Tx) setData(path string, data []byte, version int32) wire.Code {
	n := &t.node
	code := t.Find(path, n, wire.PermWrite)
	growth := int64(len(data)) - int64(n.length)
	switch {
	case code != wire.OK:
		return code
	case !t.withinQuota(path, 0, growth):
		return wire.QuotaExceeded
	case checkVersion(version, n.Version) != wire.OK:
		return wire.BadVersion
	}
	n.Version, n.Mzxid, n.Mtime = n.Version+1, t.totals.Zxid, t.now
	t.saveWith(path, n, data)
	t.charge(path, 0, growth)
	t.note(wire.NodeDataChanged, path, n)
	return wire.OK
}

func (t *Tx) setACL(path string, given []wire.ACL, version int32) wire.Code {
	list, code := t.Client.resolve(given)
	if code == wire.OK {
		code = t.Find(path, &t.node, wire.PermAdmin)
	}
	if code == wire.OK {
		code = checkVersion(version, t.node.ACLVersion)
	}
	if code == wire.OK {
		t.node.ACL, t.node.ACLVersion = list, t.node.ACLVersion+1
		t.save(path, &t.node)
	}
	return code
}
