// Package node builds a running Hyrax node. It is the only place where services are wired together.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/dataflow"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/platform"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/zookeeper"
)

// promotionPatience is how long a new node waits for its vote before it serves without one.
const promotionPatience = 5 * time.Second

// errStopRequested is the cause of an orderly stop.
var errStopRequested = errors.New("the node was asked to stop")

// errKilled is the cause of a stop in which the node does nothing for the others.
var errKilled = fmt.Errorf("%w at once", errStopRequested)

// Node is one member of a cluster, with all of its services.
type Node struct {
	config Config
	log    *slog.Logger
	lock   *Lock

	identityMu sync.Mutex
	identity   *identity

	self      mesh.Member
	keys      *auth.Keys
	pin       auth.Pin
	listeners map[mesh.Port]net.Listener
	socket    net.Listener
	tutorial  net.Listener // nil unless the node has tutorialPort
	clients   *rpc.Server  // calls from clients and tasks, on the Unix socket and the ports of HDFS, YARN and history
	mesh      *mesh.Node
	control   *replog.Group
	cluster   *cluster.Cluster
	tree      *replog.Group
	zookeeper *zookeeper.Server
	embedded  *embedded // nil unless the node is embedded

	// A node that is only ZooKeeper has none of these.
	namespace      *replog.Group
	yarn           *yarn.Service
	launcher       *launch.Launcher
	dataflow       *dataflow.Service
	runApp         func(*yarn.App)
	sharedSettings conf.Settings // see locate.YARNFiles
	datanodes      transfer.Pool // for the node's own clients

	built, ready chan struct{} // closed once every service is there, and once the node first serves
	readyOnce    sync.Once
	takingBlocks <-chan struct{} // closed once the NameNode places blocks here

	ctx       context.Context // ends, with the cause, when the node must stop
	stop      context.CancelCauseFunc
	closers   []func()
	closeOnce sync.Once
}

// Start builds a node and opens it to clients. Calls are held until it is ready.
func Start(ctx context.Context, config Config) (*Node, error) {
	if !platform.CanRunNode {
		return nil, errors.New("a node needs Linux or macOS.\nPoint the tools at a cluster with --cluster HOST")
	}
	n := newNode(config)
	if err := inTurn(ctx, n.establish, n.startCluster, n.startHadoop, n.startZooKeeper, n.startBackups, n.open); err != nil {
		n.Close()
		return nil, explainDisk(err, config.Dir)
	}
	return n, nil
}

func inTurn(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) startHadoop(ctx context.Context) error {
	if n.config.Only != "" {
		return n.standInForHDFS(ctx)
	}
	return inTurn(ctx, n.startNameNode, n.startDataNode, n.startTrash, n.startYARN, n.startWeb)
}

func newNode(config Config) *Node {
	n := &Node{config: config.withDefaults(), listeners: map[mesh.Port]net.Listener{}, built: make(chan struct{}), ready: make(chan struct{})}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	return n
}

// open lets calls in. Being last, its closer runs first: clients see their connections end and try another node.
func (n *Node) open(context.Context) error {
	gate := auth.NewGate(n.keys, uint32(os.Geteuid()), n.config.Trust)
	n.serveAdmin()
	n.serveImport()
	close(n.built)
	n.cluster.Steward()
	var watchers sync.WaitGroup
	watchers.Go(n.watchStanding)
	watchers.Go(n.hangUpWhenLeaderless)
	n.onClose(watchers.Wait)
	n.mesh.Start()
	n.onClose(n.mesh.Close)
	n.onClose(n.resign)
	n.onClose(n.clients.Close)
	n.onClose(n.zookeeper.Close) // also now, so that its clients leave before the leadership does
	if n.dataflow != nil {
		n.yarn.Start(n.runApp)
		n.onClose(n.dataflow.Drain)
	}
	n.serveZooKeeper()
	if n.config.Embedded {
		n.serveEmbedded(gate)
	} else {
		go n.clients.Serve(n.socket, gate)
	}
	for _, listener := range []net.Listener{n.listeners[mesh.HDFS], n.tutorial, n.listeners[mesh.YARN], n.listeners[mesh.History]} {
		if listener != nil {
			go n.clients.Serve(listener, gate)
		}
	}
	return nil
}

// resign spares the others an election.
func (n *Node) resign() {
	if errors.Is(context.Cause(n.ctx), errKilled) {
		return
	}
	var groups sync.WaitGroup
	for _, group := range n.Groups() {
		groups.Go(group.Resign)
	}
	groups.Wait()
}

// AwaitReady returns once the node is a member, at its present addresses, of a cluster that has a majority, and takes blocks.
func (n *Node) AwaitReady(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.ctx, func() { cancel(context.Cause(n.ctx)) })()
	if err := n.cluster.Announce(ctx); err != nil {
		return explainDisk(err, n.config.Dir)
	}
	if n.takingBlocks != nil {
		select {
		case <-n.takingBlocks:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if !n.loadIdentity().Established {
		patience, stop := context.WithTimeout(ctx, promotionPatience)
		defer stop()
		n.logFailure("give this node its vote", n.cluster.AwaitVoters(patience))
	}
	n.readyOnce.Do(func() { close(n.ready) })
	return explainDisk(n.updateIdentity(func(id *identity) { id.Established = true }), n.config.Dir)
}

// Stopping is closed when the node was asked to stop, or cannot go on. It must still be closed.
func (n *Node) Stopping() <-chan struct{} { return n.ctx.Done() }

// Err returns why the node cannot go on, or nil.
func (n *Node) Err() error {
	if cause := context.Cause(n.ctx); !errors.Is(cause, errStopRequested) {
		return explainDisk(cause, n.config.Dir)
	}
	return nil
}

// DirIntact is false if the data directory was removed under the node. The process should then exit without Close,
// which would write to a path that may by now be another node's.
func (n *Node) DirIntact() bool { return n.lock.Intact() }

// Close stops the services, in the reverse of the order in which they started.
func (n *Node) Close() {
	n.closeOnce.Do(func() {
		n.stop(errStopRequested)
		for _, closer := range slices.Backward(n.closers) {
			closer()
		}
	})
}

// Kill is Close for a test that has cut the node off: it does not try to hand its leadership on.
func (n *Node) Kill() {
	n.stop(errKilled)
	n.Close()
}

func (n *Node) onClose(closer func()) { n.closers = append(n.closers, closer) }

// fail stops the node for good, because one of its services cannot go on.
func (n *Node) fail(err error) {
	if n.ctx.Err() == nil {
		n.log.Error("stopping", "cause", err)
		n.stop(err)
	}
}

func (n *Node) logFailure(action string, err error) {
	if err != nil {
		n.log.Warn("could not "+action, "error", err)
	}
}

func explainDisk(err error, dir string) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full: %w.\nFree some space on it, or move the directory to a larger disk, and start the node again", dir, err)
	}
	return err
}
