// Package store keeps YARN's applications and queues in the control group.
//
// Invariants:
//   - Only the resource manager writes. A change counts only in the term that made it, so what the
//     manager of a term loaded and has written since is all that there is.
//   - An application's spec is written once, and dropped when it is done.
package store

import (
	"errors"
	"fmt"

	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// CommandTag begins this package's commands, among the control group's.
	CommandTag = 'y'
	// CommandVersion is the control group's first version with them.
	CommandVersion = 4
	// MaxSpec bounds a spec, and a note, in bytes.
	MaxSpec = 6 << 20

	appPrefix  = "yarn/app/"
	specPrefix = "yarn/spec/"
	notePrefix = "yarn/note/"
	queuesKey  = "yarn/queues"
)

// A Change is one write.
type Change struct {
	App *App `cbor:",omitempty"`
	// Spec is all that is needed to start App's master, and Note what that master last asked to have kept.
	Spec, Note []byte         `cbor:",omitempty"`
	Forget     []yarnpb.AppID `cbor:",omitempty"`
	Queues     *Queues        `cbor:",omitempty"`
}

type command struct {
	Term uint64
	Change
}

// Proposal returns the change as the manager of a term proposes it. Only a new application is refused on a full disk.
func (c Change) Proposal(term uint64) replog.Proposal {
	return replog.Proposal{Command: append([]byte{CommandTag}, encode(command{term, c})...), Version: CommandVersion, Frees: c.Spec == nil}
}

// Machine applies the changes.
type Machine struct{}

// Apply implements replog.Machine.
func (Machine) Apply(tx *replog.Tx, encoded []byte) ([]byte, error) {
	var c command
	if rpc.Decode(encoded[1:], &c) != nil {
		tx.Fail(errors.New("the control log holds a command that this release cannot read"))
	}
	if c.Term != tx.Term() {
		return nil, replog.ErrNotLeader
	}
	if c.App != nil {
		tx.Set(key(appPrefix, c.App.ID), encode(c.App))
		if c.App.Done {
			tx.Delete(key(specPrefix, c.App.ID))
		} else if c.Spec != nil {
			tx.Set(key(specPrefix, c.App.ID), c.Spec)
		}
		if c.Note != nil {
			tx.Set(key(notePrefix, c.App.ID), c.Note)
		}
	}
	for _, id := range c.Forget {
		tx.Delete(key(appPrefix, id))
		tx.Delete(key(notePrefix, id))
	}
	if c.Queues != nil {
		tx.Set([]byte(queuesKey), encode(c.Queues))
	}
	return nil, nil
}

// StartEpoch kills the unfinished applications of a cluster that is restored or recovered.
// The state may be from before they finished, and some work must not be done twice.
func (Machine) StartEpoch(tx *replog.Tx) {
	for _, app := range Apps(tx) {
		if !app.Done {
			app.Kill = "the cluster was restored or recovered while it ran"
			tx.Set(key(appPrefix, app.ID), encode(app))
		}
	}
}

// Apps returns every record.
func Apps(r replog.Reader) (apps []*App) {
	r.Scan([]byte(appPrefix), nil, func(_, value []byte) bool {
		apps = append(apps, decode[App](r, value))
		return true
	})
	return apps
}

// Find returns a record, or nil.
func Find(r replog.Reader, id yarnpb.AppID) *App { return load[App](r, key(appPrefix, id)) }

// Blobs returns an application's spec and note, either of which may be nil.
func Blobs(r replog.Reader, id yarnpb.AppID) (spec, note []byte) {
	spec, _ = r.Get(key(specPrefix, id))
	note, _ = r.Get(key(notePrefix, id))
	return spec, note
}

// LoadQueues returns nil if no node has ever had a configuration.
func LoadQueues(r replog.Reader) *Queues { return load[Queues](r, []byte(queuesKey)) }

func key(prefix string, id yarnpb.AppID) []byte { return []byte(prefix + id.String()) }

func encode(value any) []byte {
	encoded, _ := rpc.Encode(value) // plain data always encodes
	return encoded
}

func load[T any](r replog.Reader, key []byte) *T {
	if encoded, found := r.Get(key); found {
		return decode[T](r, encoded)
	}
	return nil
}

func decode[T any](r replog.Reader, encoded []byte) *T {
	value := new(T)
	if err := rpc.Decode(encoded, value); err != nil {
		r.Fail(fmt.Errorf("decode a %T: %w", value, err))
	}
	return value
}
