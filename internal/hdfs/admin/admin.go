// Package admin describes the NameNode's calls that only Hyrax's own tools make.
package admin

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// Protocol is served on the HDFS port of every node.
const Protocol = "hyrax.hdfs.Admin"

// The calls. Retire and Balance are the superuser's.
var (
	NodesMethod   = rpc.Native[struct{}, []Node](Protocol, "nodes")
	RetireMethod  = rpc.Native[Retire, struct{}](Protocol, "retire")
	BalanceMethod = rpc.Native[Balance, Round](Protocol, "balance")
	ExamineMethod = rpc.Native[Examine, Findings](Protocol, "examine")
)

// Service says whether a node is to hold blocks.
type Service uint8

// The values are those of Apache's AdminState.
const (
	InService       Service = iota
	Decommissioning         // it takes no new block, and its replicas are being copied
	Decommissioned          // no block needs it
)

// Node is what the leader knows of a member's storage.
type Node struct {
	mesh.Member
	Service Service
	Leader  bool
	Alive   bool
	// Heard is zero for a node that has been silent since this leader was elected.
	Heard                          time.Time
	Capacity, Used, Free, Replicas int64
	FailedDisks                    int
}

// Retire decommissions nodes, or with Undo puts them back in service.
type Retire struct {
	Nodes []mesh.ID
	Undo  bool
}

// Balance asks for a few seconds of moving replicas from full nodes to empty ones.
type Balance struct {
	// Threshold is how far a node's share of used space may be from the cluster's, in percentage points.
	Threshold float64
	// Bandwidth is in bytes a second for each node. Zero takes the cluster's setting.
	Bandwidth int64
}

// Round answers a Balance. The cluster is balanced if Left is 0, and can get no closer if Blocks is.
type Round struct {
	Blocks, Moved int64 // replicas and bytes moved
	Left          int64 // bytes that were to move when the round began
}

// Examine asks about a file, or about a page of a directory's entries after a name. It needs the rights of a listing.
type Examine struct{ Path, After string }

// Findings answers an Examine. A file's one entry has no name.
type Findings struct {
	Entries []Entry
	More    bool
}

// Entry is a file or a directory.
type Entry struct {
	Name        string
	Dir, Open   bool
	Length      int64
	Replication int
	Blocks      []Block
}

// Block is the health of one block.
type Block struct {
	ID, Stamp  uint64
	Length     int64
	Unfinished bool
	// Live replicas are sound and on live nodes in service. Each replica is in one list.
	Live, Retiring, Damaged, Unreachable []mesh.ID
	// OneRack is set if the block should span two racks, and could, but does not.
	OneRack bool
	// Altered is set if the block was appended to after the state that was restored.
	Altered bool
}

// Missing reports whether no sound replica can be read.
func (b *Block) Missing() bool { return !b.Unfinished && len(b.Live)+len(b.Retiring) == 0 }
