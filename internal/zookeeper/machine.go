package zookeeper

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/zookeeper/tree"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// CommandVersion is the version of the commands that a Machine applies.
const CommandVersion = 2

type commandKind uint8

// The log stores these numbers.
const (
	openSession   commandKind = iota + 1 // gives a tree.Session
	attachSession                        // the same
	writeBatch                           // gives the reply packets
	expireSession
	perishNodes
	importStep   // in packets
	drainSession // from the path in packets; gives the next
)

// command is a change to the tree. Each kind uses only some of the fields.
type command struct {
	kind    commandKind
	session tree.Session
	client  []wire.ID
	packets string // requests that write, as they came
	// term is that of the leader which found a session silent. It may have been cut off, so no other acts on its word.
	// It is 0 for a client's own wish.
	term  uint64
	paths []string
}

// proposal gives a command the oldest version that has its kind, so that the nodes of two releases can run together.
func (c *command) proposal(frees bool) replog.Proposal {
	p := replog.Proposal{Command: record.Append(make([]byte, 0, len(c.packets)+64), c), Version: 1, Frees: frees}
	if c.kind == drainSession {
		p.Version = 2
	}
	return p
}

func (c *command) Fields(codec *record.Codec) {
	record.Number(codec, &c.kind)
	record.String(codec, &c.packets)
	record.List(codec, &c.client, tree.IDFields)
	record.Number(codec, &c.term)
	record.List(codec, &c.paths, record.String)
	record.Nested(codec, &c.session)
}

// Machine is the tree as a replicated state machine, with the connections on this node that wait for its changes.
// Its zero value is ready.
type Machine struct {
	// Only the group's loop touches these.
	tx       tree.Tx
	command  command
	request  wire.Request
	sessions []sessionChange // since the last Reveal, as are tx.Changes
	applied  int64           // zxid
	due      dueOutboxes

	// visible is held while changes come into view and their events are queued. So whoever reads under it
	// misses no event, and sends no reply ahead of one.
	visible sync.RWMutex
	zxid    int64

	watches  watchTable
	attached attachments
	liveness liveness
}

// sessionChange is a session that has a new connection, or has ended.
type sessionChange struct {
	tree.Session
	ended bool
}

// Apply implements replog.Machine.
func (m *Machine) Apply(tx *replog.Tx, encoded []byte) (result []byte, err error) {
	c := &m.command
	*c = command{}
	if err := record.DecodeShared(encoded, c); err != nil {
		tx.Fail(fmt.Errorf("a ZooKeeper command: %w", err))
		return nil, err
	}
	m.tx.Begin(tx, tx.Time().UnixMilli())
	if m.tx.Importing() && (c.kind == openSession || c.kind == perishNodes) {
		return nil, errImporting
	}
	switch c.kind {
	case openSession, attachSession:
		session, ok := m.tx.Attach(c.session, c.kind == openSession)
		if !ok {
			return nil, wire.SessionExpired
		}
		m.sessions, result = append(m.sessions, sessionChange{Session: session}), record.Encode(new(session))
	case writeBatch:
		if code := m.tx.Enter(c.session.ID, c.session.Attachment, c.session.Batches); code != wire.OK {
			return nil, code
		}
		m.tx.Client = c.client
		result = m.writeAll(tx, unsafe.Slice(unsafe.StringData(c.packets), len(c.packets)))
	case expireSession:
		if c.term == tx.Term() && m.tx.Expire(c.session.ID, c.session.Attachment) {
			m.sessions = append(m.sessions, sessionChange{c.session, true})
		}
	case drainSession:
		if c.term != 0 && c.term != tx.Term() {
			break
		}
		session, next := m.tx.Drain(c.session.ID, c.session.Attachment, c.packets)
		if result = []byte(next); session.ID != 0 {
			m.sessions = append(m.sessions, sessionChange{session, next == ""})
		}
	case perishNodes:
		for _, path := range c.paths {
			m.tx.Perish(path)
		}
	case importStep:
		if result, err = m.applyImport(tx, c.packets); err != nil {
			return nil, err
		}
	default:
		tx.Fail(fmt.Errorf("a ZooKeeper command of kind %d: %w", c.kind, record.ErrMalformed))
	}
	m.tx.End()
	m.applied = m.tx.Zxid()
	return result, nil
}

// writeAll applies requests that their entry node has found well-formed.
func (m *Machine) writeAll(tx *replog.Tx, packets []byte) []byte {
	replies := make(wire.Writer, 0, min(len(packets), 4<<10))
	for q, r := &m.request, wire.NewReader(packets); r.Left() > 0; {
		if code := q.Decode(r.Buffer()); code != wire.OK || !q.Op.Writes() {
			tx.Fail(fmt.Errorf("a ZooKeeper request in the log: %w", record.ErrMalformed))
			break
		}
		if m.write(&replies, q); q.Op == wire.OpCloseSession {
			m.sessions = append(m.sessions, sessionChange{m.command.session, true})
			break
		}
	}
	return replies
}

func (m *Machine) write(w *wire.Writer, q *wire.Request) {
	if q.Op != wire.OpMulti {
		outcome := m.tx.Write(q)
		mark := w.BeginReply(q.Xid, m.tx.Zxid(), outcome.Code)
		if outcome.Code == wire.OK {
			appendOutcome(w, q.Op, &outcome)
		}
		w.End(mark)
		return
	}
	outcomes, failed := m.tx.Multi(q.Steps)
	mark := w.BeginReply(q.Xid, m.tx.Zxid(), wire.OK)
	for i := range outcomes {
		switch op := q.Steps[i].Op; {
		case failed:
			w.FailedStep(outcomes[i].Code)
		case op == wire.OpCheck:
			w.Step(op, wire.OK)
		case op.Creates() && op != wire.OpCreate:
			op = wire.OpCreate2
			fallthrough
		default:
			w.Step(op, wire.OK)
			appendOutcome(w, op, &outcomes[i])
		}
	}
	w.EndSteps()
	w.End(mark)
}

func appendOutcome(w *wire.Writer, op wire.Op, o *tree.Outcome) {
	if op.Creates() {
		w.Text(o.Path)
	}
	if op != wire.OpCreate && op != wire.OpDelete && op != wire.OpCloseSession {
		w.Stat(&o.Stat)
	}
}

// StartEpoch must be the first change to a state that was restored, or that may have missed commands.
func (m *Machine) StartEpoch(tx *replog.Tx) error {
	m.tx.Begin(tx, tx.Time().UnixMilli())
	m.tx.StartEpoch()
	m.tx.End()
	return nil
}

// Reveal implements replog.Observer.
func (m *Machine) Reveal(show func() error, replaced bool) error {
	m.visible.Lock()
	defer m.visible.Unlock()
	if err := show(); err != nil {
		return err
	}
	if m.zxid = m.applied; replaced { // no one knows which events were passed over, but clients replay their watches
		m.attached.endAll("this node has caught up from a snapshot")
	}
	m.watches.fire(m.tx.Changes, &m.due)
	for _, change := range m.sessions {
		m.attached.update(change)
		m.liveness.update(change)
	}
	clear(m.tx.Changes)
	m.tx.Changes, m.sessions = m.tx.Changes[:0], nil
	return nil
}

// Answered implements replog.Observer.
func (m *Machine) Answered() { m.due.send() }
