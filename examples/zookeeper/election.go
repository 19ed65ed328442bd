package main

import (
	"context"
	"errors"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
)

const electionPath = "/election"

// awaitLeadership returns once the caller leads, which it does until unbroken ends.
// Either way the caller closes conn in the end, and that withdraws its node, even one whose creation was never answered.
func awaitLeadership(unbroken context.Context, conn *zk.Conn, name string) error {
	if err := ensure(conn, electionPath); err != nil {
		return err
	}
	own, err := conn.Create(electionPath+"/candidate-", []byte(name), zk.FlagEphemeral|zk.FlagSequence, open)
	if err != nil {
		return err
	}
	for unbroken.Err() == nil {
		candidates, _, err := conn.Children(electionPath)
		if err != nil {
			return err
		}
		slices.Sort(candidates)
		place := slices.Index(candidates, path.Base(own))
		if place < 0 {
			return errors.New("this candidate's node is gone")
		} else if place == 0 {
			break
		}
		// Each watches only the one before it, so a departure wakes one candidate.
		_, _, gone, err := conn.GetW(electionPath + "/" + candidates[place-1])
		if errors.Is(err, zk.ErrNoNode) {
			continue
		} else if err != nil {
			return err
		}
		select {
		case <-gone:
		case <-unbroken.Done():
		}
	}
	return context.Cause(unbroken)
}
