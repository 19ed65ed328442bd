// Package task is what runs in a worker: an operator's view of its task, and the executor
// process that runs one task after another for its node.
//
// The node starts an executor with ModeVariable set. The executor reads Orders from descriptor
// 3 and writes Reports to descriptor 4, framed by package wire. Its first Report gives its
// Version. For each task it then sends any number of Reports, the last with an Outcome. The
// node stops a task by killing the process, and never uses an executor again after a failure.
package task

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

// Version is that of the protocol and of the shuffle files. Users' programs carry their own.
const Version = 2

// ModeVariable is the environment variable that makes a process an executor.
const ModeVariable = "HYRAX_EXECUTOR"

// The values of ModeVariable.
const (
	// ModeBuiltin runs under the node's account for any user, so it must run no code of theirs.
	ModeBuiltin = "builtin"
	// ModeCommands is the node's binary under the submitter's account, for one job.
	ModeCommands = "commands"
	// ModeProgram is the submitter's own program under their account, for one job.
	ModeProgram = "program"
)

// Limits on what a task reports.
const (
	MaxReport      = 4 << 20
	MaxFiles       = 4096
	MaxCounters    = 1000
	MaxCounterName = 256
	maxErrorText   = 32 << 10
)

// An Order is a message to an executor.
type Order struct {
	Run    *Spec
	Unpin  bool // the job whose partitions it holds has ended
	Commit bool // the answer to AsksToCommit; an attempt that may not commit is killed
}

// A Spec describes one attempt at a task. The node chooses every local path in it.
type Spec struct {
	Job          string
	Attempt      uint64 // unique in the job, and never 0
	Index, Tasks int    // this task's place in its stage
	Try          int    // how many attempts came before
	Operator     string
	Config       []byte // the same for the whole stage
	Work         []byte // this task's own, such as its split
	Settings     conf.Settings
	MemoryMB     int
	Timeout      time.Duration

	Inputs []Input
	Output Output

	Staged    map[int]string    // the local paths of this task's staged inputs, by their place in the job
	SideFiles map[string]string // local paths by name
	WorkDir   string            // the task may create it, and must remove it; the job's tasks on a node share its parent

	// FilePrefix starts the HDFS path of each file that the task creates. If it is empty the
	// files travel through Output to the client.
	FilePrefix     string
	Cluster, Token string
	Secret         []byte // the job's, for the shuffle
}

// An Input is one partition of each of some outputs.
type Input struct {
	Partition int
	Sources   []shuffle.Source
	Pinned    bool
}

// Output says where a task's batches go. With no partitions it has none.
type Output struct {
	Path       string
	Partitions int
	Pipelined  bool
	Pinned     bool
	Compressed bool
	ToClient   bool
}

// A Report is a message from an executor. Any report shows that the task is making progress.
type Report struct {
	Version      int       `cbor:",omitempty"`
	Whole        int64     `cbor:",omitempty"` // how much of a pipelined output may be read
	AsksToCommit bool      `cbor:",omitempty"`
	Progress     *Progress `cbor:",omitempty"`
	Outcome      *Outcome  `cbor:",omitempty"`
}

// Progress is how far a running task has come.
type Progress struct {
	Fraction float64
	Status   string
}

// An Outcome is how an attempt ended.
type Outcome struct {
	Err      string // empty on success
	Lost     uint64 // if it failed for want of an input, the attempt that wrote that
	Counters []Counter
	Files    []string // the names of the files that it created, in order; see StoredPath
}

// A Counter is a named sum.
type Counter struct {
	Group, Name string
	Value       int64
}
