package agent

import (
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/task"
)

// Service is the mesh service on which an agent takes sessions.
const Service = "dataflow-tasks/2"

// An Order goes from a supervisor to an agent. The first of a session has Begin.
type Order struct {
	Begin  *Begin     `cbor:",omitempty"`
	Run    *task.Spec `cbor:",omitempty"`
	Kill   uint64     `cbor:",omitempty"` // an attempt that is no longer wanted
	Commit uint64     `cbor:",omitempty"` // an attempt that may commit
	End    bool       `cbor:",omitempty"` // the agent hangs up once it has cleaned up
}

// Begin describes a session's job.
type Begin struct {
	Job       string
	Submitter auth.Principal
	Runtime   plan.Runtime
	Files     []plan.File
	Secret    []byte
}

// A Report goes from an agent to a supervisor.
type Report struct {
	Attempt      uint64         `cbor:",omitempty"`
	Started      bool           `cbor:",omitempty"`
	AsksToCommit bool           `cbor:",omitempty"`
	Progress     *task.Progress `cbor:",omitempty"`
	Outcome      *task.Outcome  `cbor:",omitempty"`
}
