package main

import (
	"cmp"
	"context"

	"github.com/go-zookeeper/zk"
)

const lockPath = "/lock"

// withLock runs work while no other session holds the lock. Work must stop when unbroken ends. A process that was paused
// learns of that too late, so work also gets a number that rises with each holder: what it writes to should refuse lower ones.
// After an error the caller closes conn, which frees the lock.
func withLock(unbroken context.Context, conn *zk.Conn, work func(fence int64) error) error {
	lock := zk.NewLock(conn, lockPath, open)
	keep := context.AfterFunc(unbroken, conn.Close) // nothing else ends the wait
	if err := lock.Lock(); !keep() || err != nil {
		return cmp.Or(context.Cause(unbroken), err)
	}
	stat, err := conn.Set(lockPath, nil, -1)
	if err := cmp.Or(context.Cause(unbroken), err); err != nil { // or else the number may be a new session's
		return err
	}
	if err := work(stat.Mzxid); err != nil {
		return err
	}
	return lock.Unlock()
}
