package yarncli

import (
	"fmt"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

type nodeState = yarnpb.NodeStateProto

var nodeCommand = command{actions: []action{
	{"-status HOST:PORT", "Prints a node's report.", nodeStatus},
	{"-list [-all] [-states STATE,...] [-showDetails]", "Lists the nodes that run, all of them, or those in the states.", listNodes},
}}

func (s *session) nodes(states ...nodeState) ([]*yarnpb.NodeReportProto, error) {
	response, err := call(s, yarnpb.GetClusterNodes, &yarnpb.GetClusterNodesRequestProto{NodeStates: states})
	return response.GetNodeReports(), err
}

func formatResource(r *yarnpb.ResourceProto) string {
	return fmt.Sprintf("<memory:%d, vCores:%d>", r.GetMemory(), r.GetVirtualCores())
}

func listNodes(s *session) error {
	states, unknown := names.ParseSet[nodeState](s.flags.list("states"))
	switch {
	case s.flags.has("all"):
		states = nil
	case unknown != "":
		return refusal("The node state " + unknown + " is invalid.\nThe valid node state can be one of the following: " + names.Join(names.All[nodeState](), ",") + ".")
	case !s.flags.has("states"):
		states = []nodeState{yarnpb.NodeStateProto_NS_RUNNING}
	}
	nodes, err := s.nodes(states...)
	if err != nil {
		return err
	}
	const row = "%16s\t%15s\t%17s\t%28v\n"
	s.printf("Total Nodes:%d\n", len(nodes))
	s.printf(row, "Node-Id", "Node-State", "Node-Http-Address", "Number-of-Running-Containers")
	for _, n := range nodes {
		s.printf(row, n.NodeId.Plain(), names.Of(n.GetNodeState()), n.GetHttpAddress(), n.GetNumContainers())
		if s.flags.has("showDetails") {
			s.printf("Detailed Node Information :\n")
			s.fields("Configured Resources", formatResource(n.Capability), "Allocated Resources", formatResource(n.Used),
				"Resource Utilization by Node", "", "Resource Utilization by Containers", "", "Node-Labels", "")
		}
	}
	return nil
}

func nodeStatus(s *session) error {
	nodes, err := s.nodes()
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.NodeId.Plain() != s.flags.value("status") {
			continue
		}
		heard := time.UnixMilli(n.GetLastHealthReportTime())
		s.printf("Node Report : \n")
		s.fields("Node-Id", n.NodeId.Plain(), "Rack", n.GetRackName(), "Node-State", names.Of(n.GetNodeState()), "Node-Http-Address", n.GetHttpAddress(),
			"Last-Health-Update", fmt.Sprintf("%s:%02d%s", heard.Format("Mon 02/Jan/06 03:04:05"), heard.Nanosecond()/1e6, heard.Format("MST")),
			"Health-Report", n.GetHealthReport(), "Containers", n.GetNumContainers(),
			"Memory-Used", fmt.Sprint(n.Used.GetMemory(), "MB"), "Memory-Capacity", fmt.Sprint(n.Capability.GetMemory(), "MB"),
			"CPU-Used", fmt.Sprint(n.Used.GetVirtualCores(), " vcores"), "CPU-Capacity", fmt.Sprint(n.Capability.GetVirtualCores(), " vcores"),
			"Node-Labels", "", "Node Attributes", "", "Resource Utilization by Node", "", "Resource Utilization by Containers", "")
		s.printf("\n")
		return nil
	}
	s.printf("Could not find the node report for node id : %s\n", s.flags.value("status")) // with exit code 0, as in Apache
	return nil
}
