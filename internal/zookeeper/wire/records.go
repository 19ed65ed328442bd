package wire

import "bytes"

// Stat describes a node. Times are in milliseconds since 1970.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime  int64
	Version, Cversion, Aversion int32
	EphemeralOwner              int64
	DataLength, NumChildren     int32
	Pzxid                       int64
}

// Stat appends a node's description.
func (w *Writer) Stat(s *Stat) {
	for _, n := range [...]int64{s.Czxid, s.Mzxid, s.Ctime, s.Mtime} {
		w.Int64(n)
	}
	w.Int32(s.Version)
	w.Int32(s.Cversion)
	w.Int32(s.Aversion)
	w.Int64(s.EphemeralOwner)
	w.Int32(s.DataLength)
	w.Int32(s.NumChildren)
	w.Int64(s.Pzxid)
}

// Stat reads a node's description.
func (r *Reader) Stat() Stat {
	return Stat{r.Int64(), r.Int64(), r.Int64(), r.Int64(), r.Int32(), r.Int32(), r.Int32(), r.Int64(), r.Int32(), r.Int32(), r.Int64()}
}

// ID is an identity, or a pattern for some.
type ID struct{ Scheme, Name string }

// Anyone matches every client.
var Anyone = ID{"world", "anyone"}

// ACL is one entry of a node's access list.
type ACL struct {
	Perms Perms
	ID
}

// OpenACL lets anyone do anything. No one changes it.
var OpenACL = []ACL{{PermAll, Anyone}}

var encodedOpenACL = func() (w Writer) {
	w.ACL(OpenACL)
	return w
}()

// ACL appends an access list.
func (w *Writer) ACL(list []ACL) {
	w.Int32(int32(len(list)))
	for _, entry := range list {
		w.Int32(int32(entry.Perms))
		w.Text(entry.Scheme)
		w.Text(entry.Name)
	}
}

// ACL reads an access list, which the caller does not change.
func (r *Reader) ACL() []ACL {
	if rest, open := bytes.CutPrefix(r.rest, encodedOpenACL); open {
		r.rest = rest
		return OpenACL
	}
	list := make([]ACL, r.Count(12))
	for i := range list {
		list[i] = ACL{Perms(r.Int32()), ID{r.Text(), r.Text()}}
	}
	return list
}

// PasswordSize is the length of a session's password.
const PasswordSize = 16

// Greeting is the first packet in each direction. Only a client's has LastZxid.
// A server's with no Timeout says that the session has expired.
type Greeting struct {
	LastZxid int64
	Timeout  int32 // milliseconds
	Session  int64
	Password []byte
	// HasReadOnly says that the packet ends with the flag that clients before 3.4 lack. It is always written as false.
	HasReadOnly bool
}

// Greeting appends a whole packet.
func (w *Writer) Greeting(g *Greeting, fromClient bool) {
	mark := w.Begin()
	if w.Int32(0); fromClient { // the protocol's version
		w.Int64(g.LastZxid)
	}
	w.Int32(g.Timeout)
	w.Int64(g.Session)
	if w.Buffer(g.Password); g.HasReadOnly {
		w.Bool(false)
	}
	w.End(mark)
}

// Greeting reads a packet's body.
func (r *Reader) Greeting(fromClient bool) (g Greeting) {
	if r.Int32(); fromClient {
		g.LastZxid = r.Int64()
	}
	g.Timeout, g.Session, g.Password = r.Int32(), r.Int64(), r.Buffer()
	g.HasReadOnly = r.Left() > 0
	return g
}

// Event appends a whole packet that reports a change.
func (w *Writer) Event(zxid int64, kind EventType, path string) {
	const connected = 3
	mark := w.BeginReply(EventXid, zxid, OK)
	w.Int32(int32(kind))
	w.Int32(connected)
	w.Text(path)
	w.End(mark)
}

// Step starts one entry of a multi, or of its reply.
func (w *Writer) Step(op Op, code Code) {
	w.Int32(int32(op))
	w.Bool(false)
	w.Int32(int32(code))
}

// FailedStep appends the entry of a reply for an op that did not take effect.
func (w *Writer) FailedStep(code Code) {
	w.Step(OpError, code)
	w.Int32(int32(code))
}

// EndSteps ends a multi, or its reply.
func (w *Writer) EndSteps() {
	w.Int32(-1)
	w.Bool(true)
	w.Int32(-1)
}

// Step reads the start of an entry of a multi or of its reply, and reports false at the end.
func (r *Reader) Step() (op Op, more bool) {
	op, done, _ := Op(r.Int32()), r.Bool(), r.Int32()
	return op, !done && !r.bad
}
