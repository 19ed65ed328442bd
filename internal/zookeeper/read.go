package zookeeper

import (
	"strings"

	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// maxMultiRead bounds the reply to a multiRead, which can name one large node many times.
const maxMultiRead = 16 << 20

// answer serves a request that writes nothing, and reports whether the connection goes on.
func (c *conn) answer(q *wire.Request) bool {
	group, began := c.server.config.Group, c.server.clock()
	_, err := group.Leader(c.ctx)
	if err == nil && q.Op == wire.OpSync {
		err = group.Read(c.ctx, func(replog.Reader) error { return nil })
	}
	switch {
	case err != nil:
		c.abort(err.Error())
		return false
	case group.Stalled():
		c.server.dismiss(errStalled)
		return false
	case q.Op == wire.OpAuth:
		return c.addAuth(q)
	case q.Op == wire.OpSASL:
		return c.stepSASL(q)
	}
	var full bool
	sound := c.look(func(v *tree.View) {
		zxid := c.machine.zxid
		mark := c.beginReply(q.Xid, zxid, wire.OK)
		if code := c.read(v, q); code != wire.OK {
			mark = c.beginReply(q.Xid, zxid, code)
		}
		if c.reply.End(mark); v.Reader.Err() == nil {
			full = c.queueReply()
		}
	})
	if c.counts.timed(1, began, c.server.clock()); full {
		c.out.flush()
	}
	return sound
}

// look runs read while no change can come into view, unless it calls letChangesPass. It reports false after a disk error.
func (c *conn) look(read func(*tree.View)) bool {
	c.machine.visible.RLock()
	c.locked = true
	defer c.unlock()
	return c.server.config.Group.ReadLocal(func(r replog.Reader) error {
		c.view.Reader, c.view.Client = r, c.identities()
		read(&c.view)
		return nil
	}) == nil
}

func (c *conn) unlock() {
	if c.locked {
		c.locked = false
		c.machine.visible.RUnlock()
	}
}

// letChangesPass comes before work that may be long. The view stays as it is, and later events wait for the reply.
func (c *conn) letChangesPass() {
	if c.locked {
		c.out.hold()
		c.unlock()
	}
}

// read appends a request's result to the reply.
func (c *conn) read(v *tree.View, q *wire.Request) (code wire.Code) {
	w, n, watches := &c.reply, &c.node, &c.machine.watches
	switch q.Op {
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		return c.readNode(v, q)
	case wire.OpGetACL:
		if code = v.Find(q.Path, n, wire.PermRead|wire.PermAdmin); code == wire.OK {
			w.ACL(v.Client.Shown(n.ACL))
			w.Stat(new(n.Stat()))
		}
	case wire.OpGetAllChildrenNumber:
		c.letChangesPass()
		if code = v.Find(q.Path, n, wire.PermRead); code == wire.OK {
			w.Int32(int32(v.Descendants(q.Path)))
		}
	case wire.OpGetEphemerals:
		c.letChangesPass()
		w.Texts(v.Ephemerals(c.session.ID, q.Path))
	case wire.OpMultiRead:
		return c.readSeveral(v, q.Steps)
	case wire.OpSync:
		w.Text(q.Path)
	case wire.OpWhoAmI:
		w.Int32(int32(len(v.Client)))
		for _, id := range v.Client {
			w.Text(id.Scheme)
			w.Text(tree.User(id))
		}
	case wire.OpAddWatch:
		watches.add(c, q.Path, lasting(q.Recursive))
		w.Int32(int32(wire.OK))
	case wire.OpCheckWatches, wire.OpRemoveWatches:
		if !watches.has(c, q.Path, kindsOf(q.Kind), q.Op == wire.OpRemoveWatches) {
			code = wire.NoWatcher
		}
	case wire.OpSetWatches, wire.OpSetWatches2:
		c.rearm(v, q.Rearm)
	}
	return code
}

func lasting(isRecursive bool) watchKinds {
	if isRecursive {
		return recursive
	}
	return persistent
}

func (c *conn) readNode(v *tree.View, q *wire.Request) wire.Code {
	w, n := &c.reply, &c.node
	code, kind := v.Find(q.Path, n, wire.PermRead), onData
	if q.Op == wire.OpGetChildren || q.Op == wire.OpGetChildren2 {
		kind = onChildren
	}
	if q.Op == wire.OpExists && strings.Contains(q.Path, "\x00") {
		return wire.BadArguments
	}
	if q.Watch && (code == wire.OK || code == wire.NoNode && q.Op == wire.OpExists) {
		c.machine.watches.add(c, q.Path, kind)
	}
	switch {
	case code != wire.OK:
		return code
	case q.Op == wire.OpGetData:
		w.Buffer(v.Data(q.Path, n))
	case kind == onChildren:
		c.listChildren(v, q.Path, n)
	}
	if q.Op != wire.OpGetChildren {
		w.Stat(new(n.Stat()))
	}
	return wire.OK
}

func (c *conn) listChildren(v *tree.View, path string, n *tree.Node) {
	w := &c.reply
	if w.Int32(n.Children); n.Children > 0 {
		c.letChangesPass()
		v.Children(path, w.Buffer)
	}
}

func (c *conn) readSeveral(v *tree.View, steps []wire.Request) wire.Code {
	c.letChangesPass()
	for i := range steps {
		step, before := &steps[i], len(c.reply)
		c.reply.Step(step.Op, wire.OK)
		step.Watch = false // as in Apache
		if code := c.readNode(v, step); code != wire.OK {
			c.reply = c.reply[:before]
			c.reply.FailedStep(code)
		}
		if len(c.reply) > maxMultiRead {
			return wire.BadArguments
		}
	}
	c.reply.EndSteps()
	return wire.OK
}

// rearm sets a client's watches again, and fires those whose nodes have changed since it last looked.
func (c *conn) rearm(v *tree.View, r *wire.Rearm) {
	watches, n := &c.machine.watches, &c.node
	var missed wire.Writer
	judge := func(path string, kind watchKinds, changed bool, event wire.EventType) {
		const noZxid = -1
		if !changed {
			watches.add(c, path, kind)
		} else if v.Client.May(wire.PermRead, n.ACL) {
			missed.Event(noZxid, event, path)
			c.counts.sent.Add(1)
		}
	}
	for _, path := range r.Data {
		if v.Load(path, n) {
			judge(path, onData, n.Mzxid > r.Zxid, wire.NodeDataChanged)
		} else {
			judge(path, onData, true, wire.NodeDeleted)
		}
	}
	for _, path := range r.Absent {
		judge(path, onData, v.Load(path, n), wire.NodeCreated)
	}
	for _, path := range r.Children {
		if v.Load(path, n) {
			judge(path, onChildren, n.Pzxid > r.Zxid, wire.NodeChildrenChanged)
		} else {
			judge(path, onChildren, true, wire.NodeDeleted)
		}
	}
	for _, path := range r.Persistent {
		watches.add(c, path, persistent)
	}
	for _, path := range r.Recursive {
		watches.add(c, path, recursive)
	}
	if v.Reader.Err() == nil {
		c.out.reply(missed)
	}
}
