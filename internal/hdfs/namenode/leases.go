package namenode

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
)

const (
	// After softLimit without a renewal, another client's create recovers a file;
	// after hardLimit the leader does so unasked. Both are Apache's.
	softLimit = time.Minute
	hardLimit = 20 * time.Minute

	inspectTimeout = 2 * time.Second
	sealTimeout    = 30 * time.Second
)

// leases holds when each client was last heard from. A new leader counts from
// its own start.
type leases struct {
	mu      sync.Mutex
	start   time.Time
	renewed map[string]time.Time
}

func newLeases(now time.Time) *leases { return &leases{start: now, renewed: map[string]time.Time{}} }

func (l *leases) renew(holder string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.renewed[holder] = now
}

// silence returns how long ago a holder was heard from.
func (l *leases) silence(holder string, now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if renewed, known := l.renewed[holder]; known {
		return now.Sub(renewed)
	}
	return now.Sub(l.start)
}

// forget drops the quiet clients that are not among holders.
func (l *leases) forget(holders map[string]bool, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.renewed, func(name string, renewed time.Time) bool { return !holders[name] && now.Sub(renewed) > softLimit })
}

func (c *call) renewLease(r *pb.RenewLeaseRequestProto) (*pb.RenewLeaseResponseProto, error) {
	if len(r.GetClientName()) <= namespace.MaxLabel { // no longer name holds a file
		c.leases.renew(r.GetClientName(), c.now())
	}
	return nil, nil
}

func (c *call) recoverLease(r *pb.RecoverLeaseRequestProto) (*pb.RecoverLeaseResponseProto, error) {
	file, err := c.file(r.GetSrc(), access.Write)
	if err == nil {
		err = c.recover(&file)
	}
	result, err := asResult(err, namespace.BeingWritten)
	return &pb.RecoverLeaseResponseProto{Result: result}, err
}

// recoverIfSilent reports whether it closed a file whose writer is past the soft limit.
func (c *call) recoverIfSilent(path string) bool {
	file, err := c.file(path, 0)
	return err == nil && c.leases.silence(file.Holder, c.now()) > softLimit && c.recover(&file) == nil
}

func (c *call) expireLeases() {
	// A create whose answer was lost renewed nothing, so a file counts as silent
	// only from the second sweep that meets it.
	var seen namespace.InodeID
	for pause(c.ctx, c.leaseSweep) {
		var expired []namespace.Inode
		holders, newest := map[string]bool{}, seen
		err := c.read(func(v namespace.View) error {
			v.OpenFiles(func(file namespace.Inode) {
				holders[file.Holder], newest = true, max(newest, file.ID)
				if file.ID <= seen && c.leases.silence(file.Holder, c.now()) > hardLimit {
					expired = append(expired, file)
				}
			})
			return nil
		})
		if seen = newest; err == nil {
			c.leases.forget(holders, c.now())
		}
		for _, file := range expired {
			if err := c.recover(&file); err != nil {
				c.Logger.Warn("cannot yet close a file whose writer is gone", "inode", file.ID, "writer", file.Holder, "error", err)
			}
		}
	}
}

// recover closes a file in its writer's stead, keeping all that was flushed.
func (c *call) recover(file *namespace.Inode) error {
	if !file.Open() {
		return nil
	}
	command := &namespace.Recover{File: file.ID, Tail: namespace.Written{Block: file.Tail}}
	var tail namespace.Block
	err := c.read(func(v namespace.View) error {
		tail, _ = v.Block(file.Tail) // if it is gone, the command is refused or does nothing
		return nil
	})
	if err == nil {
		command.Tail.Length, command.Nodes, err = c.measure(&tail, true)
	}
	if err == nil {
		_, err = c.commit(command, replog.Call{})
	}
	return err
}

// measure asks the nodes of an unfinished block how much of it they hold, and
// returns the length that counts, with the nodes that have that much.
func (c *call) measure(block *namespace.Block, seal bool) (int64, []namespace.NodeID, error) {
	timeout := inspectTimeout
	if seal {
		timeout = sealTimeout
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	replicas := make([]*heartbeat.Replica, len(block.Nodes)) // nil where no answer came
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
