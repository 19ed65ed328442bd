package namespace

import (
	"slices"

	"github.com/hyrax-data/hyrax/internal/record"
)

// SafeMode reports whether changes are refused.
func (v View) SafeMode() bool { return v.counters().safeMode }

// SetSafeMode is the superuser's.
type SetSafeMode struct{ On bool }

// Fields implements record.Record.
func (s *SetSafeMode) Fields(c *record.Codec) { record.Bool(c, &s.On) }

func (s *SetSafeMode) apply(t *tx) error {
	t.count().safeMode = s.On
	return t.User.CheckSuper()
}

// checkSafeMode lets through the commands that change no file and delete no replica.
func (t *tx) checkSafeMode(command Command) error {
	switch command.(type) {
	case *Found, *SetSafeMode, *Relocate, *Retire, *SetBandwidth:
		return nil
	}
	if t.SafeMode() {
		return refuse(InSafeMode, `Cannot change anything. Name node is in safe mode. It was turned on manually. Use "hdfs dfsadmin -safemode leave" to turn safe mode off.`)
	}
	return nil
}

// Bandwidth returns the balancer's limit for each node, or 0 if none was set.
func (v View) Bandwidth() int64 { return v.counters().bandwidth }

// SetBandwidth is the superuser's.
type SetBandwidth struct{ BytesPerSecond int64 }

// Fields implements record.Record.
func (s *SetBandwidth) Fields(c *record.Codec) { record.Number(c, &s.BytesPerSecond) }

func (s *SetBandwidth) apply(t *tx) error {
	if t.count().bandwidth = s.BytesPerSecond; s.BytesPerSecond < 0 {
		return refuse(BadArgument, "the bandwidth must be above 0 bytes a second, or 0 for the default")
	}
	return t.User.CheckSuper()
}

type nodeList []NodeID

func (l *nodeList) Fields(c *record.Codec) { record.List(c, (*[]NodeID)(l), record.Number) }

// Retiring returns the nodes that are being, or have been, decommissioned.
func (v View) Retiring() []NodeID {
	var nodes nodeList
	v.get([]byte{retiringSpace}, &nodes)
	return nodes
}

// Retire decommissions some nodes and puts others back in service. It is the superuser's.
type Retire struct {
	Add, Remove []NodeID
	// Members lists the cluster's nodes, of which one must stay in service.
	Members []NodeID
}

// Fields implements record.Record.
func (r *Retire) Fields(c *record.Codec) {
	record.List(c, &r.Add, record.Number)
	record.List(c, &r.Remove, record.Number)
	record.List(c, &r.Members, record.Number)
}

func (r *Retire) apply(t *tx) error {
	if err := t.User.CheckSuper(); err != nil {
		return err
	}
	nodes := without(slices.Concat(t.Retiring(), r.Add), r.Remove...)
	if len(r.Add) > 0 && len(without(r.Members, nodes...)) == 0 {
		return refuse(Impossible, "that would leave no node in service to hold the blocks; add a node first")
	}
	slices.Sort(nodes)
	t.put([]byte{retiringSpace}, new(nodeList(slices.Compact(nodes))))
	return nil
}
