package main

import (
	"context"

	"github.com/go-zookeeper/zk"
)

const configPath = "/config"

func pushConfig(conn *zk.Conn, value []byte) error {
	if err := ensure(conn, configPath); err != nil {
		return err
	}
	_, err := conn.Set(configPath, value, -1) // a version in place of -1 would refuse to replace another's change
	return err
}

// followConfig gives apply the present value and later ones. Of several in quick succession it may give only the last.
func followConfig(ctx context.Context, conn *zk.Conn, apply func(value []byte)) {
	follow(ctx, func() (<-chan zk.Event, error) {
		if err := ensure(conn, configPath); err != nil {
			return nil, err
		}
		value, _, changed, err := conn.GetW(configPath)
		if err == nil {
			apply(value)
		}
		return changed, err
	})
}
