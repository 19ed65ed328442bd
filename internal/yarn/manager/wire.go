package manager

import (
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// SessionService is the stream that each node holds to the manager.
const SessionService = "yarn/2"

// An Update goes from a node to the manager. One field beside Attempt is set.
type Update struct {
	Attempt   yarnpb.AttemptID    `cbor:",omitzero"`
	Open      *Opening            `cbor:",omitempty"`
	Container *Container          `cbor:",omitempty"`
	Release   *uint64             `cbor:",omitempty"`
	Avoid     *[]scheduler.NodeID `cbor:",omitempty"`
	Status    *Status             `cbor:",omitempty"`
	Progress  *Progress           `cbor:",omitempty"`
	// Sync asks for a Standing, which follows the events that earlier updates cause.
	Sync uint64 `cbor:",omitempty"`
	// The first Offer ends the state that begins a session.
	Offer *Offer `cbor:",omitempty"`
}

// An Opening says that the node is an attempt's home.
type Opening struct {
	// Record is given while the manager may have none: for a new application, and one that is never stored.
	Record *store.App `cbor:",omitempty"`
	Spec   []byte     `cbor:",omitempty"` // of a new application that is to be stored
	New    bool       `cbor:",omitempty"`
}

// A Container is asked for, or held if it has a node.
type Container struct {
	scheduler.Request
	Node scheduler.NodeID `cbor:",omitempty"`
}

// Status is all that a home has to tell of its attempt. The manager stores each Version before it acknowledges it.
type Status struct {
	Version  uint64
	Endpoint *store.Endpoint `cbor:",omitempty"` // once the master has registered
	Note     []byte          `cbor:",omitempty"`
	Outcome  *store.Outcome  `cbor:",omitempty"`
	Failure  *store.Failure  `cbor:",omitempty"`
	Over     bool            `cbor:",omitempty"` // nothing of the attempt runs
}

// Progress is stored only along with something else.
type Progress struct {
	Fraction float32
	Spent    store.Spent
}

// An Offer is what a node has for containers. With a Problem it takes none.
type Offer struct {
	Capacity scheduler.Resource
	Problem  string `cbor:",omitempty"`
}

// A Notice goes from the manager to a node. One field beside Attempt is set.
type Notice struct {
	Attempt yarnpb.AttemptID `cbor:",omitzero"`
	// Run makes the node the home of the record's latest attempt.
	Run *store.App `cbor:",omitempty"`
	// Accepted gives the queue of a new application, and a later one that it is moved to.
	Accepted *Placement       `cbor:",omitempty"`
	Event    *scheduler.Event `cbor:",omitempty"`
	Standing *Standing        `cbor:",omitempty"`
	Stored   uint64           `cbor:",omitempty"` // a Status's Version
	Kill     string           `cbor:",omitempty"`
	// Dismiss refuses an Opening, or says that the attempt no longer counts.
	Dismiss *rpc.RemoteError `cbor:",omitempty"`
	View    *View            `cbor:",omitempty"`
}

// Placement is where an application stands among the others.
type Placement struct {
	Queue    string
	Priority int
	Durable  bool
	Largest  scheduler.Resource // the biggest container that the queue could grant
}

// Standing answers a Sync.
type Standing struct {
	Sync              uint64
	Headroom, Largest scheduler.Resource
	Waiting           string // what its first request waits for
}

// A View describes the cluster to one session.
type View struct {
	// Stamp is an even number of Unix milliseconds, different for each session, which makes native applications' ids unique.
	// Clients are given the next number, so that none can submit under the id that a native job is about to get.
	Stamp int64
	Nodes []Node
}

// Node is a usable node, and what it offers to containers.
type Node struct {
	ID       mesh.ID
	Capacity scheduler.Resource
}

const nodesProtocol = "hyrax.yarn.Nodes"

// The calls that only nodes make.
var (
	// Find returns an application's record, which is there for as long as clients can list it.
	Find = rpc.Native[yarnpb.AppID, store.App](nodesProtocol, "find")
	// SetQueues replaces the scheduler's configuration.
	SetQueues = rpc.Native[store.Queues, struct{}](nodesProtocol, "setQueues")
)
