package namenode

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

const (
	inspectTimeout = 2 * time.Second
	sealTimeout    = 30 * time.Second
)

// block returns the zero Block for one that no file holds.
func (c *call) block(id namespace.BlockID) (block namespace.Block, err error) {
	err = c.read(func(v namespace.View) error {
		block, _ = v.Block(id)
		return nil
	})
	return block, err
}

// inspect asks each node of a block about its replica. Where no answer comes, it gives nil.
func (c *call) inspect(block *namespace.Block, seal bool) []*heartbeat.Replica {
	timeout := inspectTimeout
	if seal {
		timeout = sealTimeout
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	replicas := make([]*heartbeat.Replica, len(block.Nodes))
	var questions sync.WaitGroup
	for i, node := range block.Nodes {
		questions.Go(func() {
			replica, err := heartbeat.InspectMethod.Call(ctx, c.Mesh.To(mesh.ID(node)), &heartbeat.Inspect{Block: uint64(block.ID), Seal: seal})
			if err == nil {
				replicas[i] = replica
			}
		})
	}
	questions.Wait()
	return replicas
}

// measure asks the nodes of an unfinished block how much of it they hold, and
// returns the length that counts, with the nodes that have that much.
func (c *call) measure(block *namespace.Block, seal bool) (int64, []namespace.NodeID, error) {
	replicas := c.inspect(block, seal)
	length := agreedLength(replicas)
	var holders []namespace.NodeID
	for i, replica := range replicas {
		if replica != nil && replica.Length >= length {
			holders = append(holders, block.Nodes[i])
		}
	}
	// An empty answer beside a silent node proves nothing: it may have lost its disk.
	if i := slices.Index(replicas, nil); length == 0 && i >= 0 && (seal || len(holders) == 0) {
		return 0, nil, fmt.Errorf("cannot tell the length of block %d, which was being written: node %v does not answer; start it",
			block.ID, mesh.ID(block.Nodes[i]))
	}
	return length, holders, nil
}

// agreedLength is a finalized replica's length, or else the shortest that is not
// 0: every byte that a writer had acked is on all of its nodes. Damaged replicas
// count only if there are no others.
func agreedLength(replicas []*heartbeat.Replica) int64 {
	var shortest, damaged int64
	for _, r := range replicas {
		switch {
		case r == nil || r.Length == 0:
		case r.Finalized:
			return r.Length
		case r.Corrupt:
			damaged = max(damaged, r.Length)
		case shortest == 0 || r.Length < shortest:
			shortest = r.Length
		}
	}
	if shortest == 0 {
		return damaged
	}
	return shortest
}
