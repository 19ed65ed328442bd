package wire

// Request is any request. Each op uses only some of the fields.
type Request struct {
	Xid int32
	Op  Op

	Path    string // or the scheme of an OpAuth
	Data    []byte
	ACL     []ACL
	Mode    Mode
	TTL     int64 // milliseconds
	Version int32

	Watch     bool
	Recursive bool // for OpAddWatch
	Kind      WatchKind
	Rearm     *Rearm

	Steps []Request // of OpMulti and OpMultiRead
}

// Rearm lists the watches that a client held on its last connection, and the last zxid that it saw there.
type Rearm struct {
	Zxid                                          int64
	Data, Absent, Children, Persistent, Recursive []string
}

// Decode fills q from a packet's body, into which q then points. It returns OK, or why the request cannot be served.
func (q *Request) Decode(body []byte) Code {
	r := NewReader(body)
	*q = Request{Xid: r.Int32(), Op: Op(r.Int32())}
	if code := q.decodeArguments(&r); !r.bad {
		return code
	}
	return MarshallingError
}

func (q *Request) decodeArguments(r *Reader) Code {
	switch q.Op {
	case OpPing, OpCloseSession, OpWhoAmI:
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		if q.Path, q.Data, q.ACL, q.Mode = r.Text(), r.Buffer(), r.ACL(), Mode(r.Int32()); q.Op == OpCreateTTL {
			q.TTL = r.Int64()
		}
	case OpDelete, OpCheck:
		q.Path, q.Version = r.Text(), r.Int32()
	case OpSetData:
		q.Path, q.Data, q.Version = r.Text(), r.Buffer(), r.Int32()
	case OpSetACL:
		q.Path, q.ACL, q.Version = r.Text(), r.ACL(), r.Int32()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		q.Path, q.Watch = r.Text(), r.Bool()
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber:
		q.Path = r.Text()
	case OpCheckWatches, OpRemoveWatches:
		if q.Path, q.Kind = r.Text(), WatchKind(r.Int32()); q.Kind < ChildWatch || q.Kind > RecursiveWatch {
			return MarshallingError
		}
	case OpAddWatch:
		q.Path = r.Text()
		mode := r.Int32()
		if q.Recursive = mode == 1; mode != 0 && mode != 1 {
			return MarshallingError
		}
	case OpSetWatches, OpSetWatches2:
		if q.Rearm = (&Rearm{Zxid: r.Int64(), Data: r.Texts(), Absent: r.Texts(), Children: r.Texts()}); q.Op == OpSetWatches2 {
			q.Rearm.Persistent, q.Rearm.Recursive = r.Texts(), r.Texts()
		}
	case OpAuth:
		_, q.Path, q.Data = r.Int32(), r.Text(), r.Buffer()
	case OpSASL:
		q.Data = r.Buffer()
	case OpMulti, OpMultiRead:
		return q.decodeSteps(r)
	case OpReconfig:
		return ReconfigDisabled
	default:
		return Unimplemented
	}
	return OK
}

func (q *Request) decodeSteps(r *Reader) Code {
	for op, more := r.Step(); more; op, more = r.Step() {
		allowed := op.Creates() || op == OpDelete || op == OpSetData || op == OpCheck
		if q.Op == OpMultiRead {
			allowed = op == OpGetData || op == OpGetChildren
		}
		if !allowed {
			return MarshallingError
		}
		q.Steps = append(q.Steps, Request{Op: op})
		_ = q.Steps[len(q.Steps)-1].decodeArguments(r) // only r can find fault with these
	}
	return OK
}

// Request appends a whole packet.
func (w *Writer) Request(q *Request) {
	mark := w.Begin()
	w.Int32(q.Xid)
	w.Int32(int32(q.Op))
	w.arguments(q)
	w.End(mark)
}

func (w *Writer) arguments(q *Request) {
	switch q.Op {
	case OpPing, OpCloseSession, OpWhoAmI:
	case OpAuth:
		w.Int32(0)
		w.Text(q.Path)
		w.Buffer(q.Data)
	case OpSASL:
		w.Buffer(q.Data)
	case OpSetWatches, OpSetWatches2:
		w.Int64(q.Rearm.Zxid)
		w.Texts(q.Rearm.Data)
		w.Texts(q.Rearm.Absent)
		if w.Texts(q.Rearm.Children); q.Op == OpSetWatches2 {
			w.Texts(q.Rearm.Persistent)
			w.Texts(q.Rearm.Recursive)
		}
	case OpMulti, OpMultiRead:
		for i := range q.Steps {
			w.Step(q.Steps[i].Op, -1)
			w.arguments(&q.Steps[i])
		}
		w.EndSteps()
	default:
		w.Text(q.Path)
		w.afterPath(q)
	}
}

func (w *Writer) afterPath(q *Request) {
	switch q.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		w.Buffer(q.Data)
		w.ACL(q.ACL)
		if w.Int32(int32(q.Mode)); q.Op == OpCreateTTL {
			w.Int64(q.TTL)
		}
	case OpDelete, OpCheck:
		w.Int32(q.Version)
	case OpSetData:
		w.Buffer(q.Data)
		w.Int32(q.Version)
	case OpSetACL:
		w.ACL(q.ACL)
		w.Int32(q.Version)
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		w.Bool(q.Watch)
	case OpCheckWatches, OpRemoveWatches:
		w.Int32(int32(q.Kind))
	case OpAddWatch:
		*w = append(*w, 0, 0, 0)
		w.Bool(q.Recursive)
	}
}
