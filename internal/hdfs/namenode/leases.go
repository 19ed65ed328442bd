package namenode

import (
	"maps"
	"sync"
	"time"

	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// After softLimit without a renewal, another client's create recovers a file;
	// after hardLimit the leader does so unasked. Both are Apache's.
	softLimit = time.Minute
	hardLimit = 20 * time.Minute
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
	for wait.Sleep(c.ctx, c.leaseSweep) {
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
	tail, err := c.block(file.Tail) // if it is gone, the command is refused or does nothing
	if err == nil {
		command.Tail.Length, command.Nodes, err = c.measure(&tail, true)
	}
	if err == nil {
		_, err = c.commit(command, replog.Call{})
	}
	return err
}
