package main

import (
	"context"
	"slices"

	"github.com/go-zookeeper/zk"
)

const serversPath = "/servers"

// register keeps a name in the list, with a node that ends with its session. It makes the node again whenever that goes:
// its own session may expire, and after a restart the node that is there belongs to the session before.
func register(ctx context.Context, conn *zk.Conn, name string) {
	path := serversPath + "/" + name
	follow(ctx, func() (<-chan zk.Event, error) {
		if err := ensure(conn, serversPath); err != nil {
			return nil, err
		}
		exists, _, changed, err := conn.ExistsW(path)
		if err == nil && !exists {
			_, err = conn.Create(path, nil, zk.FlagEphemeral, open)
		}
		return changed, err
	})
}

func followServers(ctx context.Context, conn *zk.Conn, show func(names []string)) {
	follow(ctx, func() (<-chan zk.Event, error) {
		if err := ensure(conn, serversPath); err != nil {
			return nil, err
		}
		names, _, changed, err := conn.ChildrenW(serversPath)
		if err == nil {
			slices.Sort(names)
			show(names)
		}
		return changed, err
	})
}
