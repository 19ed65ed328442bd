package tree

import (
	"crypto/subtle"
	"encoding/binary"
	"math"
	"strings"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// Session is a client's lease on its ephemeral nodes.
type Session struct {
	ID       int64
	Timeout  int32 // milliseconds
	Password string
	// Attachment names the connection that has the session: it is the zxid at which that took it.
	Attachment int64
	// Batches counts that connection's batches of writes, so that none is applied after one that was lost.
	Batches int64
}

// Fields implements record.Record.
func (s *Session) Fields(c *record.Codec) {
	record.Number(c, &s.ID)
	record.Number(c, &s.Timeout)
	record.String(c, &s.Password)
	record.Number(c, &s.Attachment)
	record.Number(c, &s.Batches)
}

// Admits reports whether a connection with a password may take the session.
func (s *Session) Admits(password string) bool {
	return s.Attachment != Draining && subtle.ConstantTimeCompare([]byte(s.Password), []byte(password)) == 1
}

// LoadSession fills s with a session, if it lives.
func (v *View) LoadSession(id int64, s *Session) bool {
	*s = Session{}
	return record.Get(v.Reader, sessionKey(sessionSpace, id), s)
}

// Sessions returns every session.
func (v *View) Sessions() (sessions []Session) {
	v.Reader.Scan([]byte{sessionSpace}, nil, func(key, value []byte) bool {
		sessions = append(sessions, Session{})
		record.DecodeStored(v.Reader, key, value, &sessions[len(sessions)-1])
		return true
	})
	return sessions
}

// Ephemerals returns the paths of a session's nodes that start with a prefix.
func (v *View) Ephemerals(session int64, prefix string) []string {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	return v.ephemerals(session, prefix, "", math.MaxInt)
}

func (v *View) ephemerals(session int64, prefix, from string, limit int) (paths []string) {
	key := func(path string) []byte { return append(sessionKey(ephemeralSpace, session), path...) }
	v.Reader.Scan(key(prefix), key(from), func(key, _ []byte) bool {
		paths = append(paths, string(key[1+binary.Size(session):]))
		return len(paths) < limit
	})
	return paths
}

// DrainStep is how many nodes a step of Drain deletes. A session with fewer can end at once.
const DrainStep = 1000

// CountEphemerals counts a session's nodes, up to DrainStep.
func (v *View) CountEphemerals(session int64) int {
	return len(v.ephemerals(session, "", "", DrainStep))
}

// Attach gives a session to a new connection, with a new timeout, and returns it.
// If fresh is set the session must not exist, and otherwise it must, with that password.
func (t *Tx) Attach(s Session, fresh bool) (attached Session, ok bool) {
	if found := t.LoadSession(s.ID, &attached); found == fresh || s.ID == 0 || found && !attached.Admits(s.Password) {
		return Session{}, false
	}
	if t.totals.Zxid++; fresh {
		t.totals.Sessions++
	}
	t.session = Session{ID: s.ID, Timeout: s.Timeout, Password: s.Password, Attachment: t.totals.Zxid}
	return t.session, true
}

// Enter admits a connection's next batch of writes, which are then made as Client.
func (t *Tx) Enter(id, attachment, batch int64) wire.Code {
	code := wire.OK
	if !t.LoadSession(id, &t.session) {
		code = wire.SessionExpired
	} else if t.session.Batches++; t.session.Attachment != attachment || t.session.Batches != batch {
		code, t.session = wire.SessionMoved, Session{}
	}
	return code
}

// Expire ends a session, unless another connection has taken it since.
func (t *Tx) Expire(id, attachment int64) (ended bool) {
	var s Session
	if ended = t.LoadSession(id, &s) && s.Attachment == attachment; ended {
		t.totals.Zxid++
		t.endSession(id)
	}
	return ended
}

// Draining is the attachment of a session that is ending. No connection has it, or can take it.
const Draining = -1

// Drain is Expire in steps, each with its own zxid. It takes the path from which to go on, and returns the next, or "" once the session
// is gone. It also returns the session, which has the ID 0 if the step did nothing. Until the end its timeout is short, so that a
// leader takes over from a caller that has stopped.
func (t *Tx) Drain(id, attachment int64, from string) (s Session, next string) {
	const timeout = 1000
	if !t.LoadSession(id, &s) || s.Attachment != attachment && s.Attachment != Draining {
		return Session{}, ""
	}
	t.totals.Zxid++
	paths := t.ephemerals(id, "", from, DrainStep)
	if len(paths) < DrainStep {
		t.endSession(id)
		return s, ""
	}
	t.removeAll(paths)
	t.session = Session{ID: id, Timeout: timeout, Attachment: Draining}
	return t.session, paths[len(paths)-1]
}

func (t *Tx) removeAll(paths []string) {
	for _, path := range paths {
		t.Load(path, &t.node)
		t.remove(path, &t.node)
	}
}

func (t *Tx) endSession(id int64) {
	t.removeAll(t.Ephemerals(id, ""))
	t.store.Delete(sessionKey(sessionSpace, id))
	t.totals.Sessions--
}

// StartEpoch is for a state that has gone back in time. It moves the zxid past what a later state can have
// reached, and ends every session, since its client may know of changes that are lost.
func (t *Tx) StartEpoch() {
	// The clock keeps two restores of one backup apart: no ensemble takes 2^24 zxids a second.
	t.totals.Zxid = max(t.totals.Zxid+1<<40, min(max(t.now/1000, 0), math.MaxInt64>>25)<<24)
	for _, s := range t.Sessions() {
		t.Expire(s.ID, s.Attachment)
	}
}
