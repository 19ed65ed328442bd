package namenode

import (
	"context"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/admin"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/repair"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// countPatience is how long a report waits for fresh counts, before it gives the last ones.
const countPatience = 2 * time.Second

func (s *service) serveAdministration() {
	serve(s, s.handlers, pb.GetFsStats, (*call).getFsStats)
	serve(s, s.handlers, pb.GetFsReplicatedBlockStats, (*call).getBlockStats)
	serve(s, s.handlers, pb.GetDatanodeReport, (*call).getDatanodeReport)
	serve(s, s.handlers, pb.SetSafeMode, (*call).setSafeMode)
	serve(s, s.handlers, pb.RefreshNodes, (*call).refreshNodes)
	serve(s, s.handlers, pb.SetBalancerBandwidth, (*call).setBalancerBandwidth)
	serve(s, s.handlers, admin.NodesMethod, (*call).nodes)
	serve(s, s.handlers, admin.RetireMethod, (*call).retire)
	serve(s, s.handlers, admin.BalanceMethod, (*call).balance)
	// Every change is durable when it is answered, so there is never anything to save.
	serve(s, s.handlers, pb.SaveNamespace, func(c *call, _ *pb.SaveNamespaceRequestProto) (*pb.SaveNamespaceResponseProto, error) {
		return &pb.SaveNamespaceResponseProto{Saved: new(true)}, c.user.CheckSuper()
	})
	s.serveServiceState()
}

// orUnknown gives -1 for every count until a new leader has made its first.
func orUnknown(counts *repair.Counts) *repair.Counts {
	if counts == nil {
		return &repair.Counts{Short: -1, Endangered: -1, Damaged: -1, Missing: -1, MissingUnreplicated: -1}
	}
	return counts
}

func (c *call) recount() *repair.Counts {
	c.fullCensus()
	ctx, cancel := context.WithTimeout(c.ctx, countPatience)
	defer cancel()
	return orUnknown(c.crew.Recount(ctx))
}

// getFsStats serves df, which must not cost a count.
func (c *call) getFsStats(*pb.GetFsStatusRequestProto) (*pb.GetFsStatsResponseProto, error) {
	total, counts := c.fullCensus().Total(), orUnknown(c.crew.Counts())
	return &pb.GetFsStatsResponseProto{
		Capacity: new(uint64(total.Capacity)), Used: new(uint64(total.Used)), Remaining: new(uint64(total.Free)),
		UnderReplicated: new(uint64(counts.Short)), CorruptBlocks: new(uint64(counts.Damaged)), MissingBlocks: new(uint64(counts.Missing)),
		MissingReplOneBlocks: new(uint64(counts.MissingUnreplicated)), PendingDeletionBlocks: new(uint64(c.roster.PendingDeletions())),
	}, nil
}

func (c *call) getBlockStats(*pb.GetFsReplicatedBlockStatsRequestProto) (*pb.GetFsReplicatedBlockStatsResponseProto, error) {
	counts := c.recount()
	return &pb.GetFsReplicatedBlockStatsResponseProto{
		LowRedundancy: new(uint64(counts.Short)), CorruptBlocks: new(uint64(counts.Damaged)), MissingBlocks: new(uint64(counts.Missing)),
		MissingReplOneBlocks: new(uint64(counts.MissingUnreplicated)), HighestPrioLowRedundancyBlocks: new(uint64(counts.Endangered)),
		BlocksInFuture: new(uint64(0)), PendingDeletionBlocks: new(uint64(c.roster.PendingDeletions())),
	}, nil
}

func (c *call) nodes(*struct{}) (*[]admin.Node, error) {
	census, counts := c.fullCensus(), new(repair.Counts)
	if slices.ContainsFunc(census.Nodes, func(n placement.Node) bool { return n.Retiring }) {
		counts = c.recount()
	}
	var nodes []admin.Node
	for _, n := range census.Nodes {
		member, _ := c.Mesh.Member(mesh.ID(n.ID))
		node := admin.Node{
			Member: member, Leader: member.ID == c.Mesh.Self(), Alive: n.Presence == placement.Alive, Heard: c.roster.Heard(n.ID),
			Capacity: n.Capacity, Used: n.Used, Free: n.Free, Replicas: n.Replicas, FailedDisks: n.FailedDisks,
		}
		if holding, counted := counts.Holding[n.ID]; n.Retiring && counted && holding == 0 {
			node.Service = admin.Decommissioned
		} else if n.Retiring {
			node.Service = admin.Decommissioning
		}
		nodes = append(nodes, node)
	}
	return &nodes, c.ctx.Err()
}

func (c *call) getDatanodeReport(r *pb.GetDatanodeReportRequestProto) (*pb.GetDatanodeReportResponseProto, error) {
	nodes, err := c.nodes(nil)
	report, locator := new(pb.GetDatanodeReportResponseProto), c.newLocator()
	for _, n := range *nodes {
		wanted := map[pb.DatanodeReportTypeProto]bool{
			pb.DatanodeReportTypeProto_ALL: true, pb.DatanodeReportTypeProto_LIVE: n.Alive, pb.DatanodeReportTypeProto_DEAD: !n.Alive,
			pb.DatanodeReportTypeProto_DECOMMISSIONING: n.Service == admin.Decommissioning,
		}
		if info := locator.node(namespace.NodeID(n.ID)); info != nil && wanted[r.GetType()] {
			info.Capacity, info.Remaining, info.NonDfsUsed = new(uint64(n.Capacity)), new(uint64(n.Free)), new(uint64(max(n.Capacity-n.Used-n.Free, 0)))
			info.DfsUsed, info.BlockPoolUsed, info.NumBlocks = new(uint64(n.Used)), new(uint64(n.Used)), new(uint32(n.Replicas))
			info.LastUpdate, info.AdminState = new(uint64(max(n.Heard.UnixMilli(), 0))), new(pb.DatanodeInfoProto_AdminState(n.Service))
			report.Di = append(report.Di, info)
		}
	}
	return report, err
}

func (c *call) setSafeMode(r *pb.SetSafeModeRequestProto) (*pb.SetSafeModeResponseProto, error) {
	on := r.GetAction() == pb.SafeModeActionProto_SAFEMODE_ENTER
	if r.GetAction() == pb.SafeModeActionProto_SAFEMODE_GET {
		return &pb.SetSafeModeResponseProto{Result: &on}, c.read(func(v namespace.View) error {
			on = v.SafeMode()
			return nil
		})
	}
	_, err := c.submit(&namespace.SetSafeMode{On: on})
	if err == nil && !on {
		c.crew.Audit()
		c.wakeReaper()
	}
	return &pb.SetSafeModeResponseProto{Result: &on}, err
}
