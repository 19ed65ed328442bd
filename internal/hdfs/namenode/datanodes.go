package namenode

import (
	"math"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/repair"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
)

const (
	beatInterval = time.Second
	// surveyBudget bounds the blocks that one page of a survey reads.
	surveyBudget = 10 * heartbeat.MaxReplicas
)

func (s *service) serveDataNodes() {
	serve(s, s.Mesh.Server(), heartbeat.BeatMethod, (*call).beat)
	serve(s, s.Mesh.Server(), heartbeat.SurveyMethod, (*call).survey)
	serve(s, s.Mesh.Server(), heartbeat.ReportMethod, (*call).report)
}

func (c *call) dataNode() namespace.NodeID { return namespace.NodeID(mesh.CallerOf(c.ctx)) }

func (c *call) beat(b *heartbeat.Beat) (*heartbeat.Orders, error) {
	node, now, known := c.dataNode(), c.now(), b.Done.Term == c.number
	if !known {
		b.Done.Number = 0
	}
	hasOrders := c.roster.Beat(now, node, placement.Space(b.Space), b.Done.Number)
	if known { // a node's first beat is answered at once, to start its survey
		select {
		case <-hasOrders:
		case <-time.After(beatInterval):
		case <-c.reign.Done():
			return nil, replog.ErrNotLeader
		case <-c.ctx.Done():
			c.roster.Lost(now, node)
			return nil, c.ctx.Err()
		}
	}
	orders := &heartbeat.Orders{Receipt: heartbeat.Receipt{Term: c.number}}
	orders.Receipt.Number, orders.Delete, orders.Report, orders.Survey = c.roster.Orders(node)
	return orders, nil
}

// news returns what a replica's description adds to its block's record, or 0.
func news(block *namespace.Block, node namespace.NodeID, replica heartbeat.Replica) namespace.Condition {
	condition, listed := repair.Judge(block, &replica), slices.Contains(block.Nodes, node)
	switch leaving := slices.Contains(block.Leaving, node); {
	case leaving:
		return condition
	case block.Finished() && condition == namespace.Present && replica.Stamp > block.Stamp && !block.Altered:
		return namespace.Ahead
	case !block.Finished(), condition == namespace.Absent && !listed, condition == namespace.Present && listed:
	case condition != namespace.Damaged || !slices.Contains(block.Suspects, node):
		return condition
	}
	return 0
}

// survey merges a page of a node's replicas with the blocks in the same range.
func (c *call) survey(page *heartbeat.Survey) (*heartbeat.Doubts, error) {
	node, replicas, doubts := c.dataNode(), page.Replicas, new(heartbeat.Doubts)
	if n := len(replicas); n >= heartbeat.MaxReplicas {
		doubts.Next = replicas[n-1].Block + 1
	}
	doubtBefore := func(id uint64) {
		for ; len(replicas) > 0 && replicas[0].Block < id; replicas = replicas[1:] {
			doubts.Blocks = append(doubts.Blocks, replicas[0].Block)
		}
	}
	err := c.read(func(v namespace.View) error {
		budget := surveyBudget
		v.AllBlocks(namespace.BlockID(page.From), func(block namespace.Block) bool {
			id := uint64(block.ID)
			if doubts.Next != 0 && id >= doubts.Next {
				return false
			}
			if doubtBefore(id); budget == 0 {
				doubts.Next, replicas = id, nil
				return false
			}
			budget--
			replica := heartbeat.Replica{Block: id, Missing: true}
			if len(replicas) > 0 && replicas[0].Block == id {
				replica, replicas = replicas[0], replicas[1:]
			}
			if news(&block, node, replica) != 0 {
				doubts.Blocks = append(doubts.Blocks, id)
			}
			return true
		})
		return nil
	})
	doubtBefore(math.MaxUint64)
	return doubts, err
}

func (c *call) report(r *heartbeat.Report) (*heartbeat.Verdict, error) {
	node, verdict := c.dataNode(), new(heartbeat.Verdict)
	var relocate namespace.Relocate
	var strangers int
	census := c.fullCensus()
	err := c.read(func(v namespace.View) error {
		issued, safeMode := v.Issued(), v.SafeMode()
		for _, replica := range r.Replicas {
			switch block, found := v.Block(namespace.BlockID(replica.Block)); {
			case found:
				condition := news(&block, node, replica)
				if slices.Contains(block.Leaving, node) && !replica.Missing {
					// The replicas that were to stay may have been lost since the eviction.
					if !safeMode && len(census.Assess(&block).Live) >= int(block.Replication) {
						verdict.Evict = append(verdict.Evict, replica.Block)
						continue
					}
					relocate.Sightings = append(relocate.Sightings, namespace.Sighting{Block: block.ID, Node: node, Condition: namespace.Spared})
				} else if (condition == namespace.Absent || condition == namespace.Damaged) && slices.Contains(block.Nodes, node) {
					c.Logger.Warn("a replica is damaged or lost", "block", block.ID, "node", mesh.ID(node))
				}
				if condition != 0 {
					relocate.Sightings = append(relocate.Sightings, block.Sighting(node, condition))
				}
			case replica.Missing:
			case issued(namespace.BlockID(replica.Block)):
				verdict.Delete = append(verdict.Delete, replica.Block)
			default:
				strangers++
			}
		}
		return nil
	})
	if strangers > 0 {
		c.Logger.Warn("a node holds blocks that this namespace never gave out; they are left alone", "node", mesh.ID(node), "blocks", strangers)
	}
	if c.reign.Err() != nil { // a report that a partition has held up is older than the records
		return nil, replog.ErrNotLeader
	}
	if err == nil && len(relocate.Sightings) > 0 {
		_, err = c.commit(&relocate, replog.Call{})
	}
	for _, s := range relocate.Sightings {
		if s.Condition == namespace.Absent { // in case a copy arrived while the report was on its way
			c.roster.Ask(node, s.Block)
		}
	}
	return verdict, err
}
