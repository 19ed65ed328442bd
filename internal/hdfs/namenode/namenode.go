// Package namenode serves the namespace over Hadoop's ClientProtocol.
//
// Any node takes a call and passes it, with its caller and call id, to the
// leader of the namespace's group. The leader adds what only it knows (live
// nodes, lease renewals) and commits a command. A call that is sent again,
// by the client or after an election, is answered from the group's record.
package namenode

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	"github.com/hyrax-data/hyrax/internal/hdfs/commit"
	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/site"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/topology"
)

// CommandVersion is the version of the commands that Machine applies.
const CommandVersion = 2

// Machine is the namespace as a replicated state machine.
type Machine struct{}

// Apply implements replog.Machine.
func (Machine) Apply(tx *replog.Tx, command []byte) ([]byte, error) {
	return namespace.Apply(tx, tx.Time(), command)
}

// StartEpoch must be the first change to a state that was restored, or that may have missed commands.
func (Machine) StartEpoch(tx *replog.Tx) error {
	namespace.StartEpoch(tx, tx.Time())
	return nil
}

// Config gives a NameNode its surroundings.
type Config struct {
	Group *replog.Group // of Machine
	Mesh  *mesh.Node
	Keys  *auth.Keys
	// Clients is the server that takes the calls of clients and tasks.
	Clients *rpc.Server
	// Owner owns the root of a new namespace.
	Owner  string
	Site   site.Settings
	Logger *slog.Logger

	now        func() time.Time
	leaseSweep time.Duration
}

type service struct {
	Config
	// handlers holds the calls that the leader answers. It has no listener.
	handlers *rpc.Server
	relay    *mesh.Relay
	racks    *topology.Script
	term     atomic.Pointer[term]
	// termStarted is closed, and replaced, whenever term is.
	termStarted atomic.Pointer[chan struct{}]
}

// Start serves HDFS's metadata until the group is closed.
func Start(config Config) {
	if config.now == nil {
		config.now, config.leaseSweep = time.Now, time.Minute
	}
	s := &service{Config: config, handlers: rpc.NewServer(config.Logger), racks: topology.New(config.Site.TopologyScript)}
	s.termStarted.Store(new(make(chan struct{})))
	s.serveNames()
	s.serveAttributes()
	s.serveFiles()
	s.serveReopening()
	s.serveAdministration()
	s.serveChecks()
	s.serveCommits()
	s.serveDataNodes()
	s.serveConstants()
	s.relay = mesh.NewRelay(s.Mesh, "hyrax.hdfs.NameNode", s.handlers)
	for _, protocol := range []string{hdfspb.ClientProtocol, commit.Protocol, admin.Protocol} {
		s.handlers.HandleProtocol(protocol, refuseMethod)
		s.Clients.HandleProtocol(protocol, func(ctx context.Context, method string, request []byte) ([]byte, error) {
			return s.forward(ctx, protocol, method, request)
		})
	}
	s.Clients.SetQuick(func(_, method string) bool {
		return (method == hdfspb.GetFileInfo.Name || method == hdfspb.GetBlockLocations.Name) && s.Group.Alone()
	})
	s.Group.WhileLeader(s.lead)
}

// refuseMethod uses the class on which clients fall back to older calls.
func refuseMethod(_ context.Context, method string, _ []byte) ([]byte, error) {
	return nil, rpc.Errorf(rpc.ClassNoSuchMethod, "Hyrax does not serve the HDFS call %.100s", method)
}
