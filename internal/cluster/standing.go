package cluster

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const maxStanding = 4 << 10 // bytes

// Standing is what a node tells any other that holds the cluster's secret, member or not. A node asks for
// it and is never sent it unasked, so a backup that is restored for a trial cannot stop the real cluster.
type Standing struct {
	Epoch   uint64      // see mesh.TLS
	Removed bool        // the node that asks
	Led     bool        // the node that answers knows a leader
	End     replog.Mark // of its namespace's log, once that is open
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
	answers := map[mesh.ID]Standing{}
	var mu sync.Mutex
	var questions sync.WaitGroup
	for _, member := range members {
		if member.ID == node.Self() {
			continue
		}
		questions.Go(func() {
			conn, err := node.Dial(ctx, member.ID, mesh.StandingService)
			if err != nil {
				return
			}
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			var standing Standing
			if rpc.NewDecoder(io.LimitReader(conn, maxStanding)).Decode(&standing) == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[member.ID] = standing
			}
		})
	}
	questions.Wait()
	return answers
}
