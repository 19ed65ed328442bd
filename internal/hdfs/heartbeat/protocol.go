// Package heartbeat is what a DataNode and the leading NameNode say to each
// other, and the DataNode's end of it.
//
// A DataNode deletes a replica only when the NameNode has read, from committed
// state, that its block was given out and is gone. It says that it lacks a
// replica only if it looked after the NameNode saw the block finished.
package heartbeat

import "github.com/hyrax-data/hyrax/internal/rpc"

const protocol = "hyrax.hdfs.Heartbeat"

// MaxReplicas is the most replicas that a Survey or Report holds.
const MaxReplicas = 1000

// The calls. Inspect goes to a DataNode, and the others to the leader.
var (
	BeatMethod    = rpc.Native[Beat, Orders](protocol, "beat")
	SurveyMethod  = rpc.Native[Survey, Doubts](protocol, "survey")
	ReportMethod  = rpc.Native[Report, Verdict](protocol, "report")
	InspectMethod = rpc.Native[Inspect, Replica](protocol, "inspect")
)

// Space is a node's room for blocks, in bytes.
type Space struct{ Capacity, Used, Free int64 }

// Receipt names one Orders.
type Receipt struct{ Term, Number uint64 }

// Beat says that a node is alive. The leader holds it for up to a second, so
// that it can give orders at once, and sees at once when the node dies.
type Beat struct {
	Space Space
	Done  Receipt // the last orders that were carried out
}

// Orders answers a Beat.
type Orders struct {
	Receipt Receipt
	Delete  []uint64
	// Survey asks for a survey, since the leader may have missed some orders.
	Survey bool
}

// Replica describes a node's copy of a block.
type Replica struct {
	Block, Stamp uint64
	Length       int64
	Missing      bool `cbor:",omitempty"`
	Finalized    bool `cbor:",omitempty"`
	Corrupt      bool `cbor:",omitempty"`
}

// Survey is a page of a full block report: a node's first replicas from the id
// From on. With fewer than MaxReplicas, it has no more.
type Survey struct {
	From     uint64
	Replicas []Replica
}

// Doubts answers a Survey with the blocks on which the two sides differ. The
// node looks at them again and sends a Report, then goes on at Next unless it is 0.
type Doubts struct {
	Blocks []uint64
	Next   uint64
}

// Report gives fresh news of some replicas.
type Report struct{ Replicas []Replica }

// Verdict answers a Report.
type Verdict struct{ Delete []uint64 }

// Inspect asks a node about one replica.
type Inspect struct {
	Block uint64
	// Seal first stops the replica's writer and makes its bytes durable.
	Seal bool
}
