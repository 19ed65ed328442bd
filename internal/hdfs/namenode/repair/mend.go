package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// maxFailures is how many steps may fail before a block is left to the next audit.
const maxFailures = 3

// mend takes steps until a block needs none.
func (c *Crew) mend(id namespace.BlockID) error {
	var checked, avoid []namespace.NodeID
	var failures []error
	for steps := 0; len(failures) < maxFailures && steps < 2*namespace.MaxReplication; steps++ {
		block, err := c.block(id)
		if err != nil || !block.Finished() {
			return err
		}
		census := c.census()
		health := census.Assess(&block)
		for _, node := range health.Leaving { // evicted by the last step, or by an earlier leader
			c.leader.Ask(node, id)
		}
		unchecked := slices.IndexFunc(health.Damaged, func(node namespace.NodeID) bool { return !slices.Contains(checked, node) })
		switch remedy := census.Prescribe(&block, &health, avoid); {
		case unchecked >= 0: // anyone can accuse a replica
			checked = append(checked, health.Damaged[unchecked])
			_, err = c.confirm(&block, health.Damaged[unchecked], true)
		case len(remedy.CopyTo) > 0:
			if err = c.copy(census, &block, remedy.CopyTo[0], append(census.Shuffled(health.Sources()), health.Damaged...), 0); err != nil {
				avoid = append(avoid, remedy.CopyTo[0])
				for _, source := range health.Sources() { // which may be to blame instead
					_, _ = c.confirm(&block, source, true)
				}
			}
		case remedy.Evict != 0:
			err = c.evict(census, &block, remedy.Evict, health.Live)
		case len(health.Leaving) > 0 && health.Expected < int(block.Replication):
			return errors.New("a node that could take a copy has yet to delete its old one")
		case len(avoid) == 0:
			return nil
		default:
			return errors.Join(failures...)
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// Judge says how a replica stands to a finished block: it is Present, Absent or Damaged.
func Judge(block *namespace.Block, replica *heartbeat.Replica) namespace.Condition {
	switch {
	case replica.Missing:
		return namespace.Absent
	case replica.Corrupt || replica.Stamp < block.Stamp || replica.Length < block.Length:
		return namespace.Damaged
	case replica.Cuts.Spared(block.Stamp) < block.Length: // in a history that a restore gave up
		return namespace.Damaged
	}
	return namespace.Present
}

// ask calls a DataNode, and gives up when the node falls silent, however long the work may rightly take.
func ask[Req any](c *Crew, node namespace.NodeID, bytes int64, method rpc.Method[Req, heartbeat.Replica], request *Req) (replica *heartbeat.Replica, err error) {
	err = c.stream(node, bytes, func() error {
		ctx, cancel := context.WithCancel(c.ctx)
		defer cancel()
		go func() {
			defer cancel()
			for ctx.Err() == nil {
				census, changed := c.leader.Census()
				if census.Node(node).Presence != placement.Alive {
					return
				}
				select {
				case <-ctx.Done():
				case <-changed:
				case <-time.After(time.Second):
				}
			}
		}()
		replica, err = method.Call(ctx, c.leader.DataNode(node), request)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("node %v: %w", mesh.ID(node), err)
	}
	return replica, nil
}

// confirm reports whether a listed replica is sound, and records any news of it.
func (c *Crew) confirm(block *namespace.Block, node namespace.NodeID, readWhole bool) (sound bool, err error) {
	var bytes int64
	if readWhole {
		bytes = block.Length
	}
	replica, err := ask(c, node, bytes, heartbeat.InspectMethod, &heartbeat.Inspect{Block: uint64(block.ID), Verify: readWhole})
	if err != nil {
		return false, err
	}
	condition, suspect := Judge(block, replica), slices.Contains(block.Suspects, node)
	switch sound = condition == namespace.Present; {
	case sound && suspect && readWhole:
		condition = namespace.Verified
	case sound, suspect && condition == namespace.Damaged:
		return sound, nil
	default:
		c.log.Warn("a replica is damaged or lost", "block", block.ID, "node", mesh.ID(node))
	}
	return sound, c.leader.Commit(&namespace.Relocate{Sightings: []namespace.Sighting{block.Sighting(node, condition)}})
}

func (c *Crew) copy(census *placement.Census, block *namespace.Block, to namespace.NodeID, from []namespace.NodeID, bandwidth int64) error {
	fetch := &heartbeat.Fetch{Block: uint64(block.ID), Stamp: block.Stamp, Length: block.Length, Bandwidth: bandwidth}
	for _, sameRack := range []bool{true, false} {
		for _, source := range from {
			if (census.Node(source).Rack == census.Node(to).Rack) == sameRack {
				fetch.From = append(fetch.From, uint64(source))
			}
		}
	}
	replica, err := ask(c, to, block.Length, heartbeat.FetchMethod, fetch)
	if err != nil {
		return err
	}
	if Judge(block, replica) != namespace.Present {
		return fmt.Errorf("node %v kept another version of the block", mesh.ID(to))
	}
	news := []namespace.Sighting{block.Sighting(to, namespace.Verified)}
	for _, node := range slices.Concat(block.Nodes, block.Leaving) {
		if census.Node(node).ID == 0 { // it has been removed from the cluster
			news = append(news, block.Sighting(node, namespace.Absent))
		}
	}
	return c.leader.Commit(&namespace.Relocate{Sightings: news})
}

// evict marks a replica as leaving. Its node learns of that only when it is asked to report.
func (c *Crew) evict(census *placement.Census, block *namespace.Block, victim namespace.NodeID, live []namespace.NodeID) error {
	command := &namespace.Evict{Replica: block.Sighting(victim, namespace.Absent)}
	for _, node := range census.Shuffled(slices.Clone(live)) {
		if node == victim || len(command.Keepers) == int(block.Replication) {
			continue
		}
		if sound, err := c.confirm(block, node, len(command.Keepers) == 0); err != nil {
			return err
		} else if sound {
			command.Keepers = append(command.Keepers, node)
		}
	}
	return c.leader.Commit(command) // which counts the keepers
}
