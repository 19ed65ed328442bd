package node

import (
	"context"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/cluster"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// AdminProtocol is what `hyrax up`, `down`, `token` and `env` speak to a node.
const AdminProtocol = "hyrax.Node"

// The methods of AdminProtocol. All but the first three are for the node's owner and root.
var (
	StatusMethod = rpc.Native[struct{}, Status](AdminProtocol, "status")
	HealthMethod = rpc.Native[struct{}, Health](AdminProtocol, "health")
	RosterMethod = rpc.Native[struct{}, cluster.Roster](AdminProtocol, "roster")
	RemoveMethod = rpc.Native[Removal, struct{}](AdminProtocol, "remove")
	// BackupMethod takes a directory on the node's machine, and returns the file that it wrote there.
	BackupMethod = rpc.Native[string, string](AdminProtocol, "backup")
	TokenMethod  = rpc.Native[TokenRequest, string](AdminProtocol, "token")
	StopMethod   = rpc.Native[struct{}, struct{}](AdminProtocol, "stop")
	// YieldMethod asks an embedded node to stop as soon as it has no other client.
	YieldMethod = rpc.Native[struct{}, struct{}](AdminProtocol, "yield")
)

// ErrNotAdministrator refuses a caller who may not stop or grow the cluster.
var ErrNotAdministrator = auth.Denied("only the node's owner and root may do this, and only on the node's own machine")

// Status describes a node to one caller.
type Status struct {
	Cluster  string
	Node     mesh.ID
	Embedded bool
	// HDFS has every member's RPC address, this node's first, and Web their WebHDFS addresses in the same order.
	HDFS, Web []mesh.Endpoint
	// ZooKeeper and SecureZooKeeper have those members that serve them, this node first.
	ZooKeeper, SecureZooKeeper []mesh.Endpoint
	// YARN is in the order of HDFS, and Shared has the settings that its clients must have in common with the nodes.
	YARN   []locate.ResourceManager
	Shared conf.Settings
	Only   string // see Config
	Dir    string // only administrators are told
}

// Health says whether the cluster can lose a node.
type Health struct {
	Nodes, Voters int
	Silent        []mesh.Endpoint // the voters that do not answer
}

// TokenRequest asks for a join token.
type TokenRequest struct {
	Uses     int
	Lifetime time.Duration
}

// ID names the node for as long as it keeps its data.
func (n *Node) ID() mesh.ID { return n.self.ID }

// Status describes the node to a client on its own machine.
func (n *Node) Status() Status { return n.status(rpc.Call{}) }

func (n *Node) status(call rpc.Call) Status {
	status := Status{Cluster: n.pin.String(), Node: n.self.ID, Embedded: n.config.Embedded, Only: n.config.Only, Shared: n.sharedSettings}
	address := func(member mesh.Member, port mesh.Port) mesh.Endpoint {
		if call.Local.IsValid() || call.Principal.Task {
			return member.AddressFor(port, call, n.self.ID)
		}
		return member.Advertised(port) // the caller is writing settings for other clients
	}
	lists := map[mesh.Port]*[]mesh.Endpoint{
		mesh.HDFS: &status.HDFS, mesh.Web: &status.Web, mesh.ZooKeeper: &status.ZooKeeper, mesh.SecureZooKeeper: &status.SecureZooKeeper,
	}
	roster := n.Roster()
	for i, member := range append([]mesh.Member{n.self}, roster.Members...) {
		if i > 0 && (member.ID == n.self.ID || roster.Displaced(member.ID)) {
			continue
		}
		if at := func(port mesh.Port) string { return address(member, port).String() }; member.Ports[mesh.YARN] != 0 {
			status.YARN = append(status.YARN, locate.ResourceManager{Clients: at(mesh.YARN), Masters: at(mesh.Masters), Web: at(mesh.YARNWeb), History: at(mesh.History)})
		}
		for port, list := range lists {
			if member.Ports[port] != 0 {
				*list = append(*list, address(member, port))
			}
		}
	}
	if call.Principal.Administers() {
		status.Dir = n.config.Dir
	}
	return status
}

// Roster returns the members as this node knows them.
func (n *Node) Roster() cluster.Roster {
	roster, _ := n.cluster.Roster()
	return roster
}

// Health calls every voter.
func (n *Node) Health(ctx context.Context) Health {
	members, voters := n.Roster().Members, n.control.Status().Voters
	health := Health{Nodes: len(members), Voters: len(voters)}
	members = slices.DeleteFunc(slices.Clone(members), func(m mesh.Member) bool { return !slices.Contains(voters, m.ID) })
	for _, member := range n.cluster.Silent(ctx, members) {
		health.Silent = append(health.Silent, member.Front())
	}
	return health
}

// IssueToken returns a join token.
func (n *Node) IssueToken(ctx context.Context, request TokenRequest) (string, error) {
	token, err := n.cluster.IssueToken(ctx, request.Uses, request.Lifetime)
	if err != nil {
		return "", err
	}
	return token.String(), nil
}

func (n *Node) serveAdmin() {
	StatusMethod.Handle(n.clients, func(ctx context.Context, _ *struct{}) (*Status, error) {
		return new(n.status(rpc.CallFrom(ctx))), nil
	})
	locate.IdentifyMethod.Handle(n.clients, func(context.Context, *struct{}) (*string, error) { return new(n.pin.String()), nil })
	HealthMethod.Handle(n.clients, func(ctx context.Context, _ *struct{}) (*Health, error) { return new(n.Health(ctx)), nil })
	RosterMethod.Handle(n.clients, func(context.Context, *struct{}) (*cluster.Roster, error) {
		roster := n.Roster()
		roster.Voters = n.control.Status().Voters // those that do, not those that are to
		return &roster, nil
	})
	RemoveMethod.Handle(n.clients, forAdministrators(func(ctx context.Context, removal *Removal) (*struct{}, error) {
		return nil, n.Remove(ctx, *removal)
	}))
	BackupMethod.Handle(n.clients, forAdministrators(func(ctx context.Context, dir *string) (*string, error) {
		path, err := n.Backup(ctx, *dir)
		return &path, err
	}))
	TokenMethod.Handle(n.clients, forAdministrators(func(ctx context.Context, request *TokenRequest) (*string, error) {
		if n.config.Embedded {
			return nil, ErrEmbedded
		}
		token, err := n.IssueToken(ctx, *request)
		return &token, err
	}))
	StopMethod.Handle(n.clients, forAdministrators(func(context.Context, *struct{}) (*struct{}, error) {
		n.stop(errStopRequested)
		return nil, nil
	}))
	YieldMethod.Handle(n.clients, forAdministrators(func(context.Context, *struct{}) (*struct{}, error) {
		if n.embedded != nil {
			n.embedded.yield()
		}
		return nil, nil
	}))
}

func forAdministrators[Req, Resp any](handle func(context.Context, *Req) (*Resp, error)) func(context.Context, *Req) (*Resp, error) {
	return func(ctx context.Context, request *Req) (*Resp, error) {
		if !rpc.CallFrom(ctx).Principal.Administers() {
			return nil, ErrNotAdministrator
		}
		return handle(ctx, request)
	}
}
