package manager

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

func (s *Service) serveCluster() {
	answer(s, yarnpb.Overview, (*call).overview)
	answer(s, yarnpb.GetClusterMetrics, (*call).metrics)
	answer(s, yarnpb.GetQueueInfo, (*call).queueInfo)
	answer(s, yarnpb.GetQueueUserAcls, (*call).queueRights)
	answer(s, yarnpb.GetClusterNodes, func(c *call, r *yarnpb.GetClusterNodesRequestProto) (*yarnpb.GetClusterNodesResponseProto, error) {
		reports := slices.DeleteFunc(c.nodeReports(), func(n *yarnpb.NodeReportProto) bool {
			return len(r.NodeStates) > 0 && !slices.Contains(r.NodeStates, n.GetNodeState())
		})
		return &yarnpb.GetClusterNodesResponseProto{NodeReports: reports}, nil
	})
	answer(s, yarnpb.GetClusterNodeLabels, func(*call, *yarnpb.GetClusterNodeLabelsRequestProto) (*yarnpb.GetClusterNodeLabelsResponseProto, error) {
		return nil, nil // no node has one
	})
	answer(s, yarnpb.GetResourceTypeInfo, func(*call, *yarnpb.GetAllResourceTypeInfoRequestProto) (*yarnpb.GetAllResourceTypeInfoResponseProto, error) {
		types := []*yarnpb.ResourceTypeInfoProto{{Name: new("memory-mb"), Units: new("Mi")}, {Name: new("vcores"), Units: new("")}}
		return &yarnpb.GetAllResourceTypeInfoResponseProto{ResourceTypeInfo: types}, nil
	})
}

// NodeID returns the name by which masters know a node, and reach its containers.
func NodeID(member mesh.Member) *yarnpb.NodeIdProto {
	address := member.Address(mesh.Containers)
	return &yarnpb.NodeIdProto{Host: &address.Host, Port: new(int32(address.Port))}
}

// WebAddress returns the HOST:PORT of a node's REST API.
func WebAddress(member mesh.Member) string { return member.Advertised(mesh.YARNWeb).String() }

func (m *manager) capacity() (total scheduler.Resource) {
	for _, s := range m.sessions {
		if s.usable() {
			total.MemoryMB += s.offer.Capacity.MemoryMB
			total.VCores += s.offer.Capacity.VCores
		}
	}
	return total
}

func (c *call) overview(*struct{}) (*yarnpb.ClusterOverview, error) {
	overview := &yarnpb.ClusterOverview{Started: c.started.UnixMilli(), Capacity: c.capacity(), Apps: map[yarnpb.YarnApplicationStateProto]int{}, Queues: c.core.Queues()}
	for _, a := range c.apps {
		overview.Apps[a.State()]++
	}
	return overview, nil
}

func (m *manager) nodeReports() (reports []*yarnpb.NodeReportProto) {
	for _, member := range m.Mesh.Members() {
		usage := m.core.NodeUsage(scheduler.NodeID(member.ID))
		report := &yarnpb.NodeReportProto{
			NodeId: NodeID(member), HttpAddress: new(WebAddress(member)), RackName: new(member.Location()), NodeState: new(yarnpb.NodeStateProto_NS_LOST),
			Used: resource(usage.Used), NumContainers: new(int32(usage.Containers)), Capability: resource(scheduler.Resource{}), HealthReport: new(""),
		}
		if s := m.sessions[member.ID]; s != nil && s.offer != nil {
			report.NodeState, report.Capability = new(yarnpb.NodeStateProto_NS_RUNNING), resource(s.offer.Capacity)
			report.HealthReport, report.LastHealthReportTime = &s.offer.Problem, new(time.Now().UnixMilli()) // it tells of any change at once
			if !s.usable() {
				report.NodeState = new(yarnpb.NodeStateProto_NS_UNHEALTHY)
			}
		}
		reports = append(reports, report)
	}
	return reports
}

func (c *call) metrics(*yarnpb.GetClusterMetricsRequestProto) (*yarnpb.GetClusterMetricsResponseProto, error) {
	count := map[yarnpb.NodeStateProto]int32{}
	for _, node := range c.nodeReports() {
		count[node.GetNodeState()]++
	}
	active, unhealthy := count[yarnpb.NodeStateProto_NS_RUNNING], count[yarnpb.NodeStateProto_NS_UNHEALTHY]
	return &yarnpb.GetClusterMetricsResponseProto{ClusterMetrics: &yarnpb.YarnClusterMetricsProto{
		NumNodeManagers: new(active + unhealthy), NumActiveNms: &active, NumUnhealthyNms: &unhealthy, NumLostNms: new(count[yarnpb.NodeStateProto_NS_LOST]),
	}}, nil
}

// walk visits a queue and all below it, each with its parent.
func walk(queue, parent *scheduler.QueueInfo, visit func(queue, parent *scheduler.QueueInfo)) {
	visit(queue, parent)
	for i := range queue.Children {
		walk(&queue.Children[i], queue, visit)
	}
}

func (c *call) queueInfo(r *yarnpb.GetQueueInfoRequestProto) (*yarnpb.GetQueueInfoResponseProto, error) {
	root, path, depth := c.core.Queues(), c.core.Path(r.GetQueueName()), 0
	if r.GetIncludeChildQueues() {
		if depth = 1; r.GetRecursive() {
			depth = math.MaxInt
		}
	}
	var info *yarnpb.QueueInfoProto
	walk(&root, &root, func(queue, parent *scheduler.QueueInfo) {
		if queue.Path == path {
			info = describeQueue(queue, parent, depth)
		}
	})
	if info == nil {
		return nil, nil // which is how Apache's tools learn that there is no such queue
	}
	for _, a := range c.scheduled {
		if r.GetIncludeApplications() && isWithin(a.Queue, path) {
			info.Applications = append(info.Applications, c.report(a))
		}
	}
	return &yarnpb.GetQueueInfoResponseProto{QueueInfo: info}, nil
}

// describeQueue gives capacities as parts of the parent's, and use as a part of the queue's own.
func describeQueue(q, parent *scheduler.QueueInfo, depth int) *yarnpb.QueueInfoProto {
	state, share, whole := yarnpb.QueueStateProto_Q_RUNNING, q.Guaranteed, parent.Guaranteed
	if q.Draining {
		state = yarnpb.QueueStateProto_Q_DRAINING
	} else if q.Stopped {
		state = yarnpb.QueueStateProto_Q_STOPPED
	}
	if q.Policy == queues.Fair {
		share, whole = q.FairShare, parent.FairShare
	}
	long, short := func(n int) *int64 { return new(int64(n)) }, func(n int) *int32 { return new(int32(min(n, math.MaxInt32))) }
	info := &yarnpb.QueueInfoProto{
		QueueName: &q.Path, QueuePath: &q.Path, State: &state, SchedulerType: new(fmt.Sprintf("%c%sScheduler", q.Policy[0]-'a'+'A', q.Policy[1:])),
		Capacity: new(fraction(share, whole)), MaximumCapacity: new(fraction(q.Max, parent.Max)), CurrentCapacity: new(fraction(q.Used, share)),
		Weight: new(float32(q.Weight)), MaxParallelApps: short(q.MaxRunningApps), PreemptionDisabled: new(!q.Preemptable),
		MinResourceMemory: long(q.Guaranteed.MemoryMB), MinResourceVCore: short(q.Guaranteed.VCores),
		MaxResourceMemory: long(q.Max.MemoryMB), MaxResourceVCore: short(q.Max.VCores),
		SteadyFairShareMemory: long(q.FairShare.MemoryMB), SteadyFairShareVCore: short(q.FairShare.VCores),
		QueueStatistics: &yarnpb.QueueStatisticsProto{
			NumAppsRunning: long(q.ActiveApps), NumAppsPending: long(q.PendingApps),
			AvailableMemoryMB: long(max(q.Max.MemoryMB-q.Used.MemoryMB, 0)), AllocatedMemoryMB: long(q.Used.MemoryMB), PendingMemoryMB: long(q.Pending.MemoryMB),
			AvailableVCores: long(max(q.Max.VCores-q.Used.VCores, 0)), AllocatedVCores: long(q.Used.VCores), PendingVCores: long(q.Pending.VCores),
			AllocatedContainers: long(q.Containers), PendingContainers: long(q.PendingContainers),
		},
	}
	for i := 0; i < len(q.Children) && depth > 0; i++ {
		info.ChildQueues = append(info.ChildQueues, describeQueue(&q.Children[i], q, depth-1))
	}
	return info
}

func (c *call) queueRights(*yarnpb.GetQueueUserAclsInfoRequestProto) (*yarnpb.GetQueueUserAclsInfoResponseProto, error) {
	root, caller, response := c.core.Queues(), userOf(c.client.Principal), &yarnpb.GetQueueUserAclsInfoResponseProto{}
	walk(&root, &root, func(queue, _ *scheduler.QueueInfo) {
		rights := &yarnpb.QueueUserACLInfoProto{QueueName: &queue.Path}
		if c.core.MaySubmit(caller, queue.Path) {
			rights.UserAcls = append(rights.UserAcls, yarnpb.QueueACLProto_QACL_SUBMIT_APPLICATIONS)
		}
		if c.core.MayAdminister(caller, queue.Path) {
			rights.UserAcls = append(rights.UserAcls, yarnpb.QueueACLProto_QACL_ADMINISTER_QUEUE)
		}
		response.QueueUserAcls = append(response.QueueUserAcls, rights)
	})
	return response, nil
}
