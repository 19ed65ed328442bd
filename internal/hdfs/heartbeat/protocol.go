// Package heartbeat is what a DataNode and the leading NameNode say to each
// other, and the DataNode's end of it.
//
// Invariants:
//   - A node deletes a replica on an Orders only if its block was given out and
//     is gone. A replica of a block that lives goes only on a Verdict.
//   - A node makes one Report at a time, from looking at its replicas to carrying
//     out the Verdict. So what it says it holds, no earlier Verdict will take.
//   - It says that it lacks a replica only if it looked after the NameNode saw
//     the block finished.
package heartbeat

import (
	"github.com/hyrax-data/hyrax/internal/hdfs/blockstore"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const protocol = "hyrax.hdfs.Heartbeat"

// MaxReplicas is the most replicas that a Survey or Report holds.
const MaxReplicas = 1000

// The calls to the leader.
var (
	BeatMethod   = rpc.Native[Beat, Orders](protocol, "beat")
	SurveyMethod = rpc.Native[Survey, Doubts](protocol, "survey")
	ReportMethod = rpc.Native[Report, Verdict](protocol, "report")
)

// The calls to a DataNode.
var (
	InspectMethod = rpc.Native[Inspect, Replica](protocol, "inspect")
	SettleMethod  = rpc.Native[Settle, Replica](protocol, "settle")
	FetchMethod   = rpc.Native[Fetch, Replica](protocol, "fetch")
)

// Space is a node's room for blocks, in bytes, on the disks that work.
type Space struct {
	Capacity, Used, Free int64
	Replicas             int64
	FailedDisks          int
}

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
	// Report asks for a Report on these blocks, soon.
	Report []uint64
	// Survey asks for a survey, since the leader may have missed some orders.
	Survey bool
}

// Replica describes a node's copy of a block.
type Replica struct {
	Block, Stamp uint64
	Length       int64
	Missing      bool            `cbor:",omitempty"`
	Finalized    bool            `cbor:",omitempty"`
	Corrupt      bool            `cbor:",omitempty"`
	Cuts         blockstore.Cuts `cbor:",omitempty"`
	// Unsure answers an Inspect for a replica that is Missing, but may be on a disk that has failed.
	Unsure bool `cbor:",omitempty"`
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
type Verdict struct {
	// Delete holds blocks that are gone.
	Delete []uint64
	// Evict holds blocks that live on elsewhere. The node deletes its replicas
	// durably, and then reports on them again.
	Evict []uint64
}

// Inspect asks a node about one replica.
type Inspect struct {
	Block uint64
	// Seal first stops the replica's writer and makes its bytes durable.
	Seal bool
	// Verify first waits for a Report under way to be carried out, and then reads
	// the whole replica against its checksums. Corrupt then says what that found.
	Verify bool
}

// Settle ends a recovery or a truncation: the node stops the replica's writer,
// cuts it to Length, and finalizes it durably under Stamp. Saying it again does
// nothing. It is refused if the replica is missing or shorter, or if its stamp
// is below Oldest or above Stamp.
type Settle struct {
	Block, Oldest, Stamp uint64
	Length               int64
}

// Fetch has a node copy the first Length bytes of a block, and finalize them durably
// under Stamp. Where one of the nodes From fails or is damaged, the next takes over.
//
// A sound replica that is there already is kept, and so is any with a later
// stamp or a writer at the same stamp; the answer describes what the node then
// holds. A stale or damaged one is dropped only once the copy is whole.
type Fetch struct {
	Block, Stamp uint64
	Length       int64
	From         []uint64
	// Bandwidth, unless 0, is the bytes a second that all such fetches of the node share.
	Bandwidth int64
}
