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
func (v *View) Ephemerals(session int64, prefix string) (paths []string) {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	v.Reader.Scan(append(sessionKey(ephemeralSpace, session), prefix...), nil, func(key, _ []byte) bool {
		paths = append(paths, string(key[1+binary.Size(session):]))
		return true
	})
	return paths
}

// Attach gives a session to a new connection, with a new timeout, and returns it.
// If fresh is set the session must not exist, and otherwise it must, with that password.
func (t *Tx) Attach(s Session, fresh bool) (attached Session, ok bool) {
	if found := t.LoadSession(s.ID, &attached); found == fresh || s.ID == 0 ||
		found && subtle.ConstantTimeCompare([]byte(attached.Password), []byte(s.Password)) != 1 {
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

func (t *Tx) endSession(id int64) {
	for _, path := range t.Ephemerals(id, "") {
		t.Load(path, &t.node)
		t.remove(path, &t.node)
	}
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
