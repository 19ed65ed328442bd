package yarn

import "github.com/hyrax-data/hyrax/internal/yarn/scheduler"

const sessionService = "yarn/1"

// update goes from a node to the manager. One field beside App is set.
type update struct {
	App       string     `cbor:",omitempty"`
	Open      *int64     `cbor:",omitempty"` // when the application was submitted
	Container *container `cbor:",omitempty"` // asked for, or held if it has a node
	Release   *uint64    `cbor:",omitempty"`
	Close     bool       `cbor:",omitempty"`
	// Offer ends the state that begins a session.
	Offer *Resource `cbor:",omitempty"`
}

// notice goes from the manager to a node. One field is set.
type notice struct {
	Event *scheduler.Event `cbor:",omitempty"`
	View  *view            `cbor:",omitempty"`
}

type view struct {
	Stamp int64 // Unix milliseconds, different for each session, which makes application ids unique
	Nodes []Node
}
