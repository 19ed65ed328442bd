// Package jobclient submits jobs to the dataflow engine and follows them. It holds the wire
// types, which any node serves on its HDFS port, and imports no server.
package jobclient

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
)

// Protocol names the calls.
const Protocol = "hyrax.dataflow.Jobs"

// The calls. Upload and Extend are for the job's submitter alone, and the later ones also for the superuser.
var (
	SubmitMethod  = rpc.Native[plan.Job, SubmitResponse](Protocol, "submit")
	UploadMethod  = rpc.Native[UploadRequest, struct{}](Protocol, "upload")
	ExtendMethod  = rpc.Native[ExtendRequest, struct{}](Protocol, "extend")
	WatchMethod   = rpc.Native[WatchRequest, Status](Protocol, "watch")
	ResultsMethod = rpc.Native[ResultsRequest, ResultsResponse](Protocol, "results")
	// CloseMethod kills a job that is running, and frees the results of one that has ended.
	CloseMethod = rpc.Native[Ref, struct{}](Protocol, "close")
)

// Lease is how long a job that depends on its client outlives the client's last call.
const Lease = 2 * time.Minute

// A Ref names a job. Every request about one embeds it.
type Ref struct {
	Node string // where it was submitted
	Job  string
}

// JobID returns the job's name, such as job_1700000000000_0001.
func (r Ref) JobID() string { return r.Job }

// SubmitResponse names the new job, which starts once its Missing files are uploaded.
type SubmitResponse struct {
	Ref
	Missing []int
}

// UploadRequest continues one of a job's files.
type UploadRequest struct {
	Ref
	File   int
	Offset int64
	Data   []byte
}

// ExtendRequest adds stages to an open job.
type ExtendRequest struct {
	Ref
	First  int // the index that the first of Stages gets, which makes a repeat harmless
	Stages []plan.Stage
	Seal   bool
}

// WatchRequest waits until the job has ended, or Wait has passed, or the first Stages stages,
// if that is not 0, have finished.
type WatchRequest struct {
	Ref
	Wait   time.Duration
	Stages int
}

// Status is how far a job has come.
type Status struct {
	Job      string
	Ended    bool
	Err      string // why it failed
	Stages   []StageStatus
	Waiting  string // why no task is running, if none is
	Message  string // the latest status that a task gave
	Retries  int    // how many attempts have failed or been interrupted
	Retried  string // what happened to the last of them
	Counters []task.Counter
}

// Fraction returns how much of the job is done, with each stage counting alike.
func (s *Status) Fraction() (done float32) {
	for _, stage := range s.Stages {
		done += float32(stage.Fraction) / float32(len(s.Stages))
	}
	return done
}

// StageStatus is how far a stage has come.
type StageStatus struct {
	Name        string
	Tasks, Done int
	Fraction    float64
}

// ResultsRequest asks for more of the batches of one task whose output is routed to the client.
// A job has one reader, which takes one task at a time.
type ResultsRequest struct {
	Ref
	Stage, Task int
	Call        int // counts this task's calls from 0, which makes a repeat harmless
}

// ResultsResponse holds the next batches. It may have none, if none came for a while.
type ResultsResponse struct {
	Batches [][]byte
	End     bool
}
