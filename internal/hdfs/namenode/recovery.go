package namenode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	inspectTimeout = 2 * time.Second
	// syncTimeout covers a node's making a replica durable, or copying one.
	syncTimeout = 20 * time.Second
)

// answers holds what the nodes that answered said of their replicas.
type answers map[namespace.NodeID]*heartbeat.Replica

// askAll makes the same call to several nodes at once.
func askAll[Req any](c *call, nodes []namespace.NodeID, timeout time.Duration, method rpc.Method[Req, heartbeat.Replica], request *Req) answers {
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	return wait.Gather(nodes, func(node namespace.NodeID) (*heartbeat.Replica, error) {
		replica, err := method.Call(ctx, c.Mesh.To(mesh.ID(node)), request)
		if err != nil {
			c.Logger.Debug("a node did not answer about a replica", "node", mesh.ID(node), "call", method.Name, "error", err)
		}
		return replica, err
	})
}

// inspect asks a block's nodes about their replicas. It waits for silent nodes only if the others have nothing.
func (c *call) inspect(block *namespace.Block, seal bool) answers {
	question, timeout := &heartbeat.Inspect{Block: uint64(block.ID), Seal: seal}, inspectTimeout
	if seal {
		timeout = syncTimeout
	}
	census := c.fullCensus()
	alive := slices.DeleteFunc(slices.Clone(block.Nodes), func(id namespace.NodeID) bool { return census.Node(id).Presence != placement.Alive })
	all := askAll(c, alive, timeout, heartbeat.InspectMethod, question)
	if _, holders := all.agree(block); len(holders) == 0 && len(alive) < len(block.Nodes) {
		return askAll(c, block.Nodes, inspectTimeout, heartbeat.InspectMethod, question)
	}
	return all
}

// agree returns the length of an unfinished block, and the nodes that hold that much.
//
// The longest replica counts. Every byte in it is the writer's, and it has all that was acked, which a
// shorter one may have lost in a crash. Damaged replicas count only if there are no others.
func (all answers) agree(block *namespace.Block) (length int64, holders []namespace.NodeID) {
	for _, corrupt := range []bool{false, true} {
		for _, node := range block.Nodes {
			r := all[node]
			if r == nil || r.Corrupt != corrupt || r.Stamp < block.Stamp {
				continue
			}
			held := min(r.Length, r.Cuts.Spared(block.Stamp)) // the rest is from a history that a restore gave up
			if held < max(block.Kept, 1) {
				continue
			} else if block.Cut {
				held = block.Kept
			}
			if held > length {
				length, holders = held, nil
			}
			if held == length {
				holders = append(holders, node)
			}
		}
		if length > 0 {
			break
		}
	}
	return length, holders
}

// absentee returns a member that may hold bytes of the block, and could not say.
func (c *call) absentee(block *namespace.Block, all answers) error {
	for _, node := range block.Nodes {
		why := "does not answer; start it, or remove it from the cluster"
		if replica := all[node]; replica != nil && replica.Unsure {
			why = "has a disk that has failed; bring the disk back, or mark it replaced"
		} else if replica != nil {
			continue
		}
		if _, member := c.Mesh.Member(mesh.ID(node)); member {
			return &namespace.Error{Fault: namespace.Recovering, Message: fmt.Sprintf("cannot tell the length of block %d, which was being written: node %v %s", block.ID, mesh.ID(node), why)}
		}
	}
	return nil
}

// measure returns how much of an unfinished block a reader may read, and from which nodes.
func (c *call) measure(block *namespace.Block) (int64, []namespace.NodeID, error) {
	all := c.inspect(block, false)
	length, holders := all.agree(block)
	if length == 0 && !slices.ContainsFunc(block.Nodes, func(node namespace.NodeID) bool { return all[node] != nil && !all[node].Unsure }) {
		return 0, nil, c.absentee(block, all)
	}
	return length, holders, nil
}

// recover closes a file in its writer's stead, keeping all that was flushed. If it fails, the leader keeps trying.
func (c *call) recover(file *namespace.Inode) error {
	if !file.Open() {
		return nil
	}
	// Two at once would keep overtaking each other.
	finished := make(chan struct{})
	for {
		other, running := c.recoveries.LoadOrStore(file.ID, finished)
		if !running {
			break
		}
		select {
		case <-other.(chan struct{}):
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
	defer close(finished)
	defer c.recoveries.Delete(file.ID)
	err := c.own().seize(file) // which outlasts the caller
	if err != nil && c.reign.Err() != nil {
		return replog.ErrNotLeader
	}
	return err
}

func (c *call) seize(file *namespace.Inode) error {
	seized, err := c.submit(&namespace.Seize{File: file.ID, Holder: file.Holder})
	if err != nil || len(seized.Blocks) == 0 {
		return err
	}
	block := &seized.Blocks[0]
	command := &namespace.Recover{File: file.ID, Tail: namespace.Written{Block: block.ID}, Stamp: seized.Epoch}
	if command.Tail.Length, command.Nodes, err = c.settle(block, seized.Epoch); err == nil {
		if declared := seized.Inode.TailLength; command.Tail.Length < declared || declared > 0 && len(command.Nodes) == 0 {
			c.Logger.Error("the nodes of a file that was being written have lost bytes of its last block", "inode", file.ID, "block", block.ID, "synced", declared, "found", command.Tail.Length)
			if len(command.Nodes) == 0 { // they are lost, not undone: the block stays in the file, for fsck to name
				command.Tail.Length = declared
			}
		}
		_, err = c.submit(command)
	}
	if err != nil {
		c.stuck.Store(true)
	}
	return err
}

// settle makes the replicas of a seized block final and alike, and returns their length and nodes.
func (c *call) settle(block *namespace.Block, stamp uint64) (int64, []namespace.NodeID, error) {
	all := c.inspect(block, true)
	length, holders := all.agree(block)
	if length == 0 {
		return 0, nil, c.absentee(block, all)
	}
	settled := askAll(c, holders, syncTimeout, heartbeat.SettleMethod, &heartbeat.Settle{Block: uint64(block.ID), Oldest: block.Stamp, Stamp: stamp, Length: length})
	holders = slices.DeleteFunc(holders, func(node namespace.NodeID) bool { return settled[node] == nil })
	if len(holders) == 0 {
		return 0, nil, &namespace.Error{Fault: namespace.Recovering, Message: fmt.Sprintf("no node could finish block %d; their logs say why", block.ID)}
	}
	// The shorter replicas catch up before they are declared stale, so that the block is never down to one.
	fetch := &heartbeat.Fetch{Block: uint64(block.ID), Stamp: stamp, Length: length}
	for _, node := range holders {
		fetch.From = append(fetch.From, uint64(node))
	}
	behind := slices.DeleteFunc(slices.Clone(block.Nodes), func(node namespace.NodeID) bool { return all[node] == nil || settled[node] != nil })
	for node, replica := range askAll(c, behind, syncTimeout, heartbeat.FetchMethod, fetch) {
		if replica.Stamp == stamp && replica.Length == length && !replica.Corrupt {
			holders = append(holders, node)
		}
	}
	return length, holders, nil
}
