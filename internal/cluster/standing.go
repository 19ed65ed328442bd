package cluster

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const maxStanding = 4 << 10 // bytes

// Standing is what a node tells any other that holds the cluster's secret, member or not. A node asks for
// it and is never sent it unasked, so a backup that is restored for a trial cannot stop the real cluster.
type Standing struct {
	Epoch   uint64      // see mesh.TLS
	Removed bool        // the node that asks
	Led     bool        // the node that answers knows a leader
	End     replog.Mark // of its namespace's log, once that is open
	TreeEnd replog.Mark // of its ZooKeeper log
}

// ServeStanding answers AskStanding until the mesh is closed. It fills in Removed.
func ServeStanding(node *mesh.Node, log *slog.Logger, describe func(context.Context) Standing) {
	go rpc.AcceptLoop(node.Listen(mesh.StandingService), log, func(conn net.Conn) {
		defer conn.Close()
		ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
		defer cancel()
		standing := describe(ctx)
		standing.Removed = node.Removed(mesh.PeerOf(conn))
		_ = conn.SetDeadline(time.Now().Add(pingTimeout))
		_ = rpc.NewEncoder(conn).Encode(standing) // it is asked for again
	})
}

// AskStanding returns the answers of those other members that give one before ctx ends.
func AskStanding(ctx context.Context, node *mesh.Node, members []mesh.Member) map[mesh.ID]Standing {
	others := slices.DeleteFunc(mesh.IDs(members), func(id mesh.ID) bool { return id == node.Self() })
	return wait.Gather(others, func(id mesh.ID) (standing Standing, err error) {
		conn, err := node.Dial(ctx, id, mesh.StandingService)
		if err != nil {
			return standing, err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		err = rpc.NewDecoder(io.LimitReader(conn, maxStanding)).Decode(&standing)
		return standing, err
	})
}
