package hdfsadmin

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	pb "github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
	"github.com/hyrax-data/hyrax/internal/java"
	"github.com/hyrax-data/hyrax/internal/mesh"
)

// sections are the report's lists of nodes, in the order of their DatanodeReportTypeProto from LIVE on.
var sections = []string{"Live", "Dead", "Decommissioning", "Entering maintenance", "In maintenance"}

func sectionFlag(title string) string {
	return "-" + strings.ToLower(strings.ReplaceAll(title, " ", ""))
}

func size[N int64 | uint64](bytes N) string {
	return fmt.Sprintf("%d (%s)", int64(bytes), java.FormatSize(int64(bytes), "B", 2))
}

func percent[N int64 | uint64](part, whole N, ofNothing float64) string {
	if whole > 0 {
		ofNothing = 100 * float64(part) / float64(whole)
	}
	return java.Fixed(ofNothing, 2) + "%"
}

func report(s *session, args []string) error {
	for _, arg := range args {
		if !slices.ContainsFunc(sections, func(title string) bool { return sectionFlag(title) == arg }) {
			return tool.UsageError("Hyrax does not support the option " + arg)
		}
	}
	if err := s.printTotals(); err != nil {
		return err
	}
	for i, title := range sections {
		asked := slices.Contains(args, sectionFlag(title))
		if len(args) > 0 && !asked {
			continue
		}
		nodes, err := s.datanodes(pb.DatanodeReportTypeProto_LIVE + pb.DatanodeReportTypeProto(i))
		if err != nil {
			return err
		} else if asked || len(nodes) > 0 {
			s.printf("%s datanodes (%d):\n\n", title, len(nodes))
		}
		for _, node := range nodes {
			s.printNode(node)
		}
	}
	return nil
}

func (s *session) datanodes(kind pb.DatanodeReportTypeProto) ([]*pb.DatanodeInfoProto, error) {
	response, err := pb.GetDatanodeReport.Call(s.ctx, s.namenode, &pb.GetDatanodeReportRequestProto{Type: &kind})
	return response.GetDi(), err
}

func (s *session) printTotals() error {
	safe, err := s.setSafeMode(pb.SafeModeActionProto_SAFEMODE_GET)
	if err != nil {
		return err
	}
	usage, usageErr := s.client.Usage()
	plain, plainErr := pb.GetFsReplicatedBlockStats.Call(s.ctx, s.namenode, &pb.GetFsReplicatedBlockStatsRequestProto{})
	coded, codedErr := pb.GetFsECBlockGroupStats.Call(s.ctx, s.namenode, &pb.GetFsECBlockGroupStatsRequestProto{})
	if err := cmp.Or(usageErr, plainErr, codedErr); err != nil {
		return err
	} else if safe {
		s.printf("Safe mode is ON\n")
	}
	const tail = "\tLow redundancy blocks with highest priority to recover: %d\n\tPending deletion blocks: %d\n"
	s.printf("Configured Capacity: %s\nPresent Capacity: %s\nDFS Remaining: %s\nDFS Used: %s\nDFS Used%%: %s\n",
		size(usage.Capacity), size(usage.Used+usage.Free), size(usage.Free), size(usage.Used), percent(usage.Used, usage.Used+usage.Free, 0))
	s.printf("Replicated Blocks:\n\tUnder replicated blocks: %d\n\tBlocks with corrupt replicas: %d\n\tMissing blocks: %d\n"+
		"\tMissing blocks (with replication factor 1): %d\n"+tail, plain.GetLowRedundancy(), plain.GetCorruptBlocks(), plain.GetMissingBlocks(),
		plain.GetMissingReplOneBlocks(), plain.GetHighestPrioLowRedundancyBlocks(), plain.GetPendingDeletionBlocks())
	s.printf("Erasure Coded Block Groups: \n\tLow redundancy block groups: %d\n\tBlock groups with corrupt internal blocks: %d\n\tMissing block groups: %d\n"+tail,
		coded.GetLowRedundancy(), coded.GetCorruptBlocks(), coded.GetMissingBlocks(), coded.GetHighestPrioLowRedundancyBlocks(), coded.GetPendingDeletionBlocks())
	s.printf("\n%s\n", strings.Repeat("-", 49))
	return nil
}

// nodeName asks no name server, which could be slow.
func nodeName(node *pb.DatanodeInfoProto) string {
	id := node.GetId()
	return fmt.Sprintf("%s (%s)", net.JoinHostPort(strings.Trim(id.GetIpAddr(), "[]"), fmt.Sprint(id.GetXferPort())), id.GetHostName())
}

func rack(node *pb.DatanodeInfoProto) string { return cmp.Or(node.GetLocation(), mesh.DefaultRack) }

func (s *session) printNode(node *pb.DatanodeInfoProto) {
	s.printf("Name: %s\nHostname: %s\n", nodeName(node), node.GetId().GetHostName())
	if rack(node) != mesh.DefaultRack {
		s.printf("Rack: %s\n", rack(node))
	}
	state, _ := stateNames(node)
	s.printf("Decommission Status : %s\nConfigured Capacity: %s\nDFS Used: %s\nNon DFS Used: %s\nDFS Remaining: %s\nDFS Used%%: %s\nDFS Remaining%%: %s\n",
		state, size(node.GetCapacity()), size(node.GetDfsUsed()), size(node.GetNonDfsUsed()), size(node.GetRemaining()),
		percent(node.GetDfsUsed(), node.GetCapacity(), 100), percent(node.GetRemaining(), node.GetCapacity(), 0))
	// Hyrax has no block cache, and does not count transfers. Scripts find the lines after these by their place.
	s.printf("Configured Cache Capacity: 0 (0 B)\nCache Used: 0 (0 B)\nCache Remaining: 0 (0 B)\nCache Used%%: 100.00%%\nCache Remaining%%: 0.00%%\nXceivers: 0\n")
	date, reported := func(millis uint64) string { return time.UnixMilli(int64(millis)).Format(java.DateLayout) }, "Never"
	if node.GetLastBlockReportTime() != 0 {
		reported = date(node.GetLastBlockReportTime())
	}
	s.printf("Last contact: %s\nLast Block Report: %s\nNum of Blocks: %d\n\n\n", date(node.GetLastUpdate()), reported, node.GetNumBlocks())
}

func stateNames(node *pb.DatanodeInfoProto) (inReport, inTopology string) {
	names := map[pb.DatanodeInfoProto_AdminState][2]string{
		pb.DatanodeInfoProto_NORMAL:                  {"Normal", "In Service"},
		pb.DatanodeInfoProto_DECOMMISSION_INPROGRESS: {"Decommission in progress", "Decommission In Progress"},
		pb.DatanodeInfoProto_DECOMMISSIONED:          {"Decommissioned", "Decommissioned"},
		pb.DatanodeInfoProto_ENTERING_MAINTENANCE:    {"Entering maintenance", "Entering Maintenance"},
		pb.DatanodeInfoProto_IN_MAINTENANCE:          {"In maintenance", "In Maintenance"},
	}[node.GetAdminState()]
	return names[0], names[1]
}

func printTopology(s *session, _ []string) error {
	nodes, err := s.datanodes(pb.DatanodeReportTypeProto_ALL)
	racks := map[string][]string{}
	for _, node := range nodes {
		_, state := stateNames(node)
		racks[rack(node)] = append(racks[rack(node)], fmt.Sprintf("   %s %s\n", nodeName(node), state))
	}
	for _, name := range slices.Sorted(maps.Keys(racks)) {
		slices.Sort(racks[name])
		s.printf("Rack: %s\n%s\n", name, strings.Join(racks[name], ""))
	}
	return err
}
