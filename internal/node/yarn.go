package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/history"
	"github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/launch"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/masters"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// startYARN starts all that runs jobs. The node offers its capacity only when it opens.
func (n *Node) startYARN(context.Context) (err error) {
	site, err := n.config.YARN.read()
	if err != nil {
		return err
	}
	if n.launcher, err = launch.New(filepath.Join(n.config.Dir, scratchFolder)); err != nil {
		return err
	}
	n.onClose(func() { n.logFailure("clear the scratch directory", n.launcher.Close()) })
	n.yarn = yarn.New(yarn.Config{
		Mesh: n.mesh, Group: n.control, Keys: n.keys, Settings: site.manager, Passive: n.config.Embedded, Logger: n.log,
		Capacity: n.config.Capacity, Queues: site.queues, Clients: n.clients,
	})
	n.onClose(n.yarn.Close)
	n.sharedSettings = site.shared
	containers, err := n.startContainers()
	if err != nil {
		return err
	}
	apache := masters.Start(masters.Config{
		Mesh: n.mesh, Keys: n.keys, YARN: n.yarn, Settings: site.manager, Containers: containers, Logger: n.log,
		Masters: n.serveTokens(mesh.Masters, token.ManagerGate(n.keys)),
	})
	n.onClose(apache.Close)
	n.dataflow = dataflow.Start(dataflow.Config{
		Mesh: n.mesh, Keys: n.keys, Launcher: n.launcher, Logger: n.log, Shuffle: n.listeners[mesh.Shuffle], MapOutput: containers.Shuffle(),
		HDFS: n.self.Address(mesh.HDFS).String(), YARN: n.yarn, Files: n.filesOf, Transient: n.config.Embedded, Clients: n.clients,
	})
	n.onClose(n.dataflow.Close)
	histories := history.Start(history.Config{YARN: n.yarn, Clients: n.clients, Files: n.filesOf, Settings: site.history})
	n.runApp = func(app *yarn.App) {
		if app.Record.Kind == store.Native {
			n.dataflow.Resume(app)
			return
		}
		if app.Record.Type == historypb.AppType {
			owner := auth.Principal{User: auth.AccountName(uint32(os.Geteuid())), Super: true}
			n.logFailure("prepare the directory for jobs' history", histories.Prepare(n.ctx, owner))
		}
		apache.Run(app)
	}
	return nil
}

func (n *Node) filesOf(user auth.Principal) *hdfs.Client {
	return n.clientAs(rpc.Call{Principal: user})
}

func (n *Node) startContainers() (*nodemanager.Manager, error) {
	agent, dir := masters.NewAgent(), filepath.Join(n.config.Dir, containersFolder)
	n.onClose(func() { _ = os.Remove(dir) }) // unless logs are left
	containers, err := nodemanager.Start(nodemanager.Config{
		Launcher: n.launcher, Keys: n.keys, Logger: n.log, Dir: dir, Site: n.config.YARN.Settings,
		Host: n.self.Host, Port: n.self.Ports[mesh.Containers], HTTPPort: n.self.Ports[mesh.YARNWeb], ShufflePort: n.self.Ports[mesh.Shuffle],
		HDFS: n.filesOf, IsOurs: n.isOurs, Tokens: n.containerTokens, Health: n.yarn.SetHealth,
		ClientFiles: n.containerFiles,
		Report:      func(s nodemanager.Status) { agent.Report(s.Grant.ID, s.Ended, s.ExitStatus, s.Diagnostics) },
	})
	if err != nil {
		return nil, err
	}
	n.onClose(containers.Close)
	agent.Start(n.mesh, n.control, containers, n.log)
	n.onClose(agent.Close)
	containers.Serve(n.serveTokens(mesh.Containers, token.NodeGate(n.keys)))
	n.serveContainers(containers)
	return containers, nil
}

// serveTokens returns the server of a port that only application masters use. It takes connections once the node is built.
func (n *Node) serveTokens(port mesh.Port, gate rpc.Authenticator) *rpc.Server {
	server := rpc.NewLimitedServer(n.log, rpc.ClientLimits())
	n.onClose(server.Close)
	go func() {
		select {
		case <-n.built:
			server.Serve(n.listeners[port], gate)
		case <-n.ctx.Done():
		}
	}()
	return server
}

// serveContainers takes clients' calls about a container to its node.
func (n *Node) serveContainers(containers *nodemanager.Manager) {
	own := rpc.NewServer(n.log)
	relay := mesh.NewRelay(n.mesh, "hyrax.yarn.Node", own)
	nodeNamed := func(name string) rpc.Caller {
		return rpc.CallerFunc(func(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
			roster := n.Roster()
			for _, member := range roster.Members {
				if manager.NodeID(member).Plain() == name && !roster.Displaced(member.ID) {
					return relay.Invoke(ctx, member.ID, protocol, method, request)
				}
			}
			return nil, fmt.Errorf("there is no node %.100q: see `hyrax yarn node -list -all`", name)
		})
	}
	logs.Fetch.Handle(own, containers.LiveLogs)
	logs.Fetch.Handle(n.clients, func(ctx context.Context, request *logs.Request) (*logs.Response, error) {
		return logs.Fetch.Call(ctx, nodeNamed(request.Node), request)
	})
	yarnpb.SignalToContainer.Handle(own, func(_ context.Context, request *yarnpb.SignalContainerRequestProto) (*yarnpb.SignalContainerResponseProto, error) {
		return nil, containers.Signal(request.ContainerId.Plain(), request.GetCommand())
	})
	yarnpb.SignalContainer.Handle(n.clients, func(ctx context.Context, request *yarnpb.SignalContainerRequestProto) (*yarnpb.SignalContainerResponseProto, error) {
		node, err := n.yarn.NodeOfOwn(ctx, request.ContainerId)
		if err != nil {
			return nil, err
		}
		return yarnpb.SignalToContainer.Call(ctx, nodeNamed(node), request)
	})
}
