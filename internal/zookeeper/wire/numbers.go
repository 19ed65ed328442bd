package wire

import "fmt"

// DefaultPort is where clients look for a server.
const DefaultPort = 2181

// MaxPacket is the length of the longest request, as jute.maxbuffer.
const MaxPacket = 1<<20 - 1

// Op is the kind of a request.
type Op int32

// The kinds.
const (
	OpError                Op = -1 // in the reply to a multi
	OpCloseSession         Op = -11
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
)

// Creates reports whether the op makes a node.
func (op Op) Creates() bool {
	return op == OpCreate || op == OpCreate2 || op == OpCreateContainer || op == OpCreateTTL
}

// Writes reports whether the op takes a zxid.
func (op Op) Writes() bool {
	return op.Creates() || op == OpDelete || op == OpSetData || op == OpSetACL || op == OpCheck || op == OpMulti || op == OpCloseSession
}

// The xids that are no request's own.
const (
	EventXid = -1
	PingXid  = -2
	AuthXid  = -4
)

// Code is the outcome of a request. Any but OK is an error.
type Code int32

// The outcomes.
const (
	OK                      Code = 0
	RuntimeInconsistency    Code = -2 // a multi's op was not tried
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	BadArguments            Code = -8
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	SessionMoved            Code = -118
	NoWatcher               Code = -121
	ReconfigDisabled        Code = -123
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
)

var codeTexts = map[Code]string{
	RuntimeInconsistency: "an earlier operation failed", MarshallingError: "the request is malformed", Unimplemented: "the server does not have this operation",
	BadArguments: "the path, the flags or the size is not allowed", NoNode: "there is no such node", NoAuth: "the node's ACL forbids it",
	BadVersion: "the node has another version", NoChildrenForEphemerals: "an ephemeral node cannot have children", NodeExists: "the node exists",
	NotEmpty: "the node has children", SessionExpired: "the session has ended", InvalidACL: "the ACL is not valid", AuthFailed: "authentication failed",
	SessionMoved: "the session has moved to another connection", NoWatcher: "there is no such watch", ReconfigDisabled: "members are changed with hyrax admin",
	AuthRequired: "the server needs SASL, a client certificate, or --trust for this address", QuotaExceeded: "a quota is exceeded",
}

func (c Code) Error() string {
	if text, known := codeTexts[c]; known {
		return text
	}
	return fmt.Sprint("ZooKeeper error ", int32(c))
}

// Mode is the kind of node that a create makes.
type Mode int32

// The modes.
const (
	Persistent Mode = iota
	Ephemeral
	PersistentSequential
	EphemeralSequential
	Container
	WithTTL
	SequentialWithTTL
)

// EventType says what happened to a watched node.
type EventType int32

// The types.
const (
	NodeCreated EventType = iota + 1
	NodeDeleted
	NodeDataChanged
	NodeChildrenChanged
)

// WatchKind names watches in a request to check or remove them.
type WatchKind int32

// The kinds.
const (
	ChildWatch WatchKind = iota + 1
	DataWatch
	AnyWatch
	PersistentWatch
	RecursiveWatch
)

// Perms is a set of rights.
type Perms int32

// The rights.
const (
	PermRead Perms = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = 1<<iota - 1
)

// AnyVersion matches every version.
const AnyVersion = -1
