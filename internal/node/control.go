package node

import (
	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
)

// controlVersion is the newest version of the control group's commands.
const controlVersion = max(cluster.CommandVersion, store.CommandVersion)

// controlMachine holds the state of the services that share the control group. A command's first byte says whose it is.
type controlMachine struct{}

// Apply implements replog.Machine.
func (controlMachine) Apply(tx *replog.Tx, command []byte) ([]byte, error) {
	if len(command) > 0 && command[0] == store.CommandTag {
		return store.Machine{}.Apply(tx, command)
	}
	return cluster.Machine{}.Apply(tx, command)
}

func (controlMachine) startEpoch(tx *replog.Tx, self mesh.Member) error {
	store.Machine{}.StartEpoch(tx)
	return cluster.Machine{}.StartEpoch(tx, self)
}
