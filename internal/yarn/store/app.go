package store

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// App is the record of an application. Its times are Unix milliseconds.
type App struct {
	ID                yarnpb.AppID
	Submitter         auth.Principal
	Name, Type, Queue string
	Tags              []string `cbor:",omitempty"`
	Priority          int      `cbor:",omitempty"`
	Submitted         int64
	// Viewers and Modifiers are access lists in Hadoop's form.
	Viewers, Modifiers string `cbor:",omitempty"`

	Kind Kind
	// Master is the size of a Managed application's master.
	Master scheduler.Resource `cbor:",omitempty"`
	// It fails once MaxFailures attempts have, within FailureWindow unless that is zero.
	MaxFailures   int           `cbor:",omitempty"`
	FailureWindow time.Duration `cbor:",omitempty"`
	Lifetime      time.Duration `cbor:",omitempty"`

	Attempts []Attempt // never empty
	// Kill says why it is to end. Its master has the last word, since it may have finished meanwhile.
	Kill    string   `cbor:",omitempty"`
	Outcome *Outcome `cbor:",omitempty"`
	// Done means that nothing of it runs any more. A master may outlive its Outcome, to tidy up.
	Done bool `cbor:",omitempty"`
}

// Kind says where an application's master runs.
type Kind uint8

// The kinds of application.
const (
	Native    Kind = iota + 1 // inside a node
	Managed                   // in a container
	Unmanaged                 // wherever its user starts it
)

// Attempt is one run of an application's master.
type Attempt struct {
	// Home is the node that holds the attempt's requests and containers. It is zero until one is chosen.
	Home           mesh.ID  `cbor:",omitempty"`
	Started, Ended int64    `cbor:",omitempty"`
	Endpoint       Endpoint `cbor:",omitempty"`
	Registered     bool     `cbor:",omitempty"`
	Failure        *Failure `cbor:",omitempty"`
	Spent          Spent    `cbor:",omitempty"`
}

// Endpoint is where a master says that it can be reached.
type Endpoint struct {
	Host string `cbor:",omitempty"`
	Port int32  `cbor:",omitempty"`
	URL  string `cbor:",omitempty"`
}

// Spent is an amount of resources times the milliseconds for which it was held.
type Spent struct{ MemoryMB, VCores int64 }

// Failure is why an attempt ended with no outcome.
type Failure struct {
	Reason  string
	Counted bool `cbor:",omitempty"` // the application was at fault, and not the cluster
}

// Outcome is how an application ended.
type Outcome struct {
	State       yarnpb.YarnApplicationStateProto
	Status      yarnpb.FinalApplicationStatusProto
	Diagnostics string `cbor:",omitempty"`
	Time        int64
}

// Finished is the outcome that a master reports itself, even if its work failed.
func Finished(status yarnpb.FinalApplicationStatusProto, diagnostics string) *Outcome {
	return &Outcome{yarnpb.YarnApplicationStateProto_FINISHED, status, diagnostics, time.Now().UnixMilli()}
}

// Failed is the outcome of an application whose masters did not last.
func Failed(why string) *Outcome {
	return &Outcome{yarnpb.YarnApplicationStateProto_FAILED, yarnpb.FinalApplicationStatusProto_APP_FAILED, why, time.Now().UnixMilli()}
}

// Killed is the outcome of an application that was told to end.
func Killed(why string) *Outcome {
	return &Outcome{yarnpb.YarnApplicationStateProto_KILLED, yarnpb.FinalApplicationStatusProto_APP_KILLED, why, time.Now().UnixMilli()}
}

// Latest returns the attempt that is under way, or else the last.
func (a *App) Latest() *Attempt { return &a.Attempts[len(a.Attempts)-1] }

// AttemptID names Latest.
func (a *App) AttemptID() yarnpb.AttemptID {
	return yarnpb.AttemptID{App: a.ID, Number: int32(len(a.Attempts))}
}

// State returns the application's state as clients see it.
func (a *App) State() yarnpb.YarnApplicationStateProto {
	switch {
	case a.Outcome != nil:
		return a.Outcome.State
	case a.Latest().Registered:
		return yarnpb.YarnApplicationStateProto_RUNNING
	}
	return yarnpb.YarnApplicationStateProto_ACCEPTED
}

// Queues is a scheduler's configuration as a node read it.
type Queues struct {
	Policy   string
	File     []byte
	Site     conf.Settings
	From     mesh.ID
	Modified int64 // of the file; zero if there is none
}
