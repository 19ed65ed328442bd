// Package plan describes a job as a graph of stages that pass opaque batches. It is plain data:
// front ends build it, and nothing here knows what an operator does.
package plan

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// A Job is what a client submits.
type Job struct {
	Name     string
	Queue    string // YARN's; empty leaves the choice to the scheduler
	Priority int    // within the queue, the highest first
	Runtime  Runtime
	Settings conf.Settings // handed to every task
	Files    []File
	Stages   []Stage
	// Open keeps the job running after its last task, until stages are added or it is sealed.
	Open bool
	// OutputDir, if set, is a new HDFS directory in which the tasks' files appear all at once.
	OutputDir string
	// MarkSuccess adds an empty _SUCCESS to it.
	MarkSuccess bool
}

// A Runtime says which processes run a job's operators.
type Runtime uint8

// The runtimes.
const (
	// Builtin is the node's warm executors, which run no code of users'.
	Builtin Runtime = iota
	// Commands is the node's own binary under the submitter's account, to run their commands.
	Commands
	// Program is the job's ProgramFile under the submitter's account.
	Program
)

// A File is one that the client sends with the job.
type File struct {
	Kind   FileKind
	Name   string `cbor:",omitempty"` // of a SideFile
	Size   int64
	Digest []byte `cbor:",omitempty"` // the SHA-256 of a ProgramFile, by which nodes cache it
	Data   []byte `cbor:",omitempty"` // all of it, or nothing if it is to be uploaded
}

// A FileKind says which tasks get a File.
type FileKind uint8

// The kinds of File.
const (
	InputFile   FileKind = iota // the tasks that list it
	SideFile                    // every task, by name
	ProgramFile                 // every task runs in it
)

// A Stage runs one operator once for each of its tasks.
type Stage struct {
	Name     string
	Operator string
	Config   []byte
	Tasks    []Task
	// Inputs are earlier stages, whose Output says how their batches reach this one.
	Inputs []int
	Output Output

	MemoryMB    int           // 0 for a core's share of the smallest node
	VCores      int           // 0 for 1
	MaxAttempts int           // 0 for DefaultAttempts
	Timeout     time.Duration // without progress; 0 for none
	MaxRunning  int           // tasks at once; 0 for any number
	MaxBackups  int           // second attempts at slow tasks at once; a pipelined stage gets none
}

// DefaultAttempts is how often a failing task is run.
const DefaultAttempts = 4

// Attempts returns how often one of the stage's tasks may fail.
func (s *Stage) Attempts() int {
	if s.MaxAttempts == 0 {
		return DefaultAttempts
	}
	return s.MaxAttempts
}

// A Task is one share of a stage's work.
type Task struct {
	Work   []byte   `cbor:",omitempty"` // for the operator
	Label  string   `cbor:",omitempty"` // names its input in a failure
	Prefer []string `cbor:",omitempty"` // the nodes that hold its input
	Files  []int    `cbor:",omitempty"` // the InputFiles that it reads
}

// Output is the edge that leaves a stage. Any number of later stages may read it.
type Output struct {
	Routing Routing
	// Partitions is the number of tasks in each reader of a Hash or Range edge.
	Partitions int
	// Pipelined lets readers start once the writers have started, and follow them.
	Pipelined bool
	// Pinned keeps the partitions in executors' memory for later stages, while there is room.
	Pinned bool
	// Compressed trades processor time for disk and network.
	Compressed bool
}

// Routing says which task reads which batches.
type Routing uint8

// The routings.
const (
	None      Routing = iota
	Hash              // task i reads partition i of every writer
	Range             // the same, where the operator makes each partition's keys precede the next's
	Broadcast         // every task reads all of every writer
	OneToOne          // task i reads all of writer i
	Client            // the client reads each writer
)

// Partitioned reports whether the readers divide each writer's output among them.
func (o Output) Partitioned() bool { return o.Routing == Hash || o.Routing == Range }

// Width returns how many partitions each task writes.
func (o Output) Width() int {
	switch {
	case o.Routing == None:
		return 0
	case o.Partitioned():
		return o.Partitions
	}
	return 1
}

// PartitionFor returns the partition that a reading task takes.
func (o Output) PartitionFor(reader int) int {
	if o.Partitioned() {
		return reader
	}
	return 0
}

// WritersFor returns the range of the stage's tasks that a reading task takes it from.
func (s *Stage) WritersFor(reader int) (from, to int) {
	if s.Output.Routing == OneToOne {
		return reader, reader + 1
	}
	return 0, len(s.Tasks)
}
