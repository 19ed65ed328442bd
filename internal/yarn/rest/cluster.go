package rest

import (
	"maps"
	"strings"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// release is the Apache release whose answers these follow. Clients choose features by it.
const release = "3.4.3"

func info(r *request) (object, error) {
	overview, err := call(r, yarnpb.Overview, &struct{}{})
	if err != nil {
		return nil, err
	}
	return object{"clusterInfo": object{
		"id": overview.Started, "startedOn": overview.Started, "state": "STARTED", "haState": "ACTIVE",
		"resourceManagerVersion": release, "resourceManagerBuildVersion": release + " by Hyrax",
		"hadoopVersion": release, "hadoopBuildVersion": release + " by Hyrax",
	}}, nil
}

func metrics(r *request) (object, error) {
	overview, err := call(r, yarnpb.Overview, &struct{}{})
	if err != nil {
		return nil, err
	}
	nodes, err := call(r, yarnpb.GetClusterNodes, &yarnpb.GetClusterNodesRequestProto{})
	if err != nil {
		return nil, err
	}
	count, submitted := map[string]int{}, 0
	for _, node := range nodes.NodeReports {
		count["node "+names.Of(node.GetNodeState())]++
	}
	for state, n := range overview.Apps {
		count[names.Of(state)], submitted = n, submitted+n
	}
	total, usage := overview.Capacity, overview.Queues.Usage
	return object{"clusterMetrics": object{
		"appsSubmitted": submitted, "appsCompleted": count["FINISHED"], "appsRunning": count["RUNNING"], "appsFailed": count["FAILED"], "appsKilled": count["KILLED"],
		"appsPending": count["NEW"] + count["NEW_SAVING"] + count["SUBMITTED"] + count["ACCEPTED"],

		"totalMB": total.MemoryMB, "allocatedMB": usage.Used.MemoryMB, "availableMB": max(total.MemoryMB-usage.Used.MemoryMB, 0),
		"totalVirtualCores": total.VCores, "allocatedVirtualCores": usage.Used.VCores, "availableVirtualCores": max(total.VCores-usage.Used.VCores, 0),
		"pendingMB": usage.Pending.MemoryMB, "pendingVirtualCores": usage.Pending.VCores,
		"reservedMB": overview.Queues.Reserved.MemoryMB, "reservedVirtualCores": overview.Queues.Reserved.VCores,
		"containersAllocated": usage.Containers, "containersPending": usage.PendingContainers, "containersReserved": overview.Queues.ReservedContainers,
		"totalUsedResourcesAcrossPartition": resource(usage.Used), "totalClusterResourcesAcrossPartition": resource(total),

		"totalNodes": len(nodes.NodeReports), "activeNodes": count["node RUNNING"], "lostNodes": count["node LOST"], "unhealthyNodes": count["node UNHEALTHY"],
		"decommissioningNodes": count["node DECOMMISSIONING"], "decommissionedNodes": count["node DECOMMISSIONED"],
		"rebootedNodes": count["node REBOOTED"], "shutdownNodes": count["node SHUTDOWN"],
	}}, nil
}

func resource(r scheduler.Resource) object { return object{"memory": r.MemoryMB, "vCores": r.VCores} }

func plain(r *yarnpb.ResourceProto) scheduler.Resource {
	return scheduler.Resource{MemoryMB: int(r.GetMemory()), VCores: int(r.GetVirtualCores())}
}

func describeNode(n *yarnpb.NodeReportProto) object {
	total, used := plain(n.Capability), plain(n.Used)
	free := scheduler.Resource{MemoryMB: max(total.MemoryMB-used.MemoryMB, 0), VCores: max(total.VCores-used.VCores, 0)}
	return object{
		"id": n.NodeId.Plain(), "nodeHostName": n.NodeId.GetHost(), "nodeHTTPAddress": n.GetHttpAddress(), "rack": n.GetRackName(), "version": release,
		"state": names.Of(n.GetNodeState()), "healthReport": n.GetHealthReport(), "lastHealthUpdate": n.GetLastHealthReportTime(), "numContainers": n.GetNumContainers(),
		"usedMemoryMB": used.MemoryMB, "availMemoryMB": free.MemoryMB, "usedVirtualCores": used.VCores, "availableVirtualCores": free.VCores,
		"usedResource": resource(used), "availableResource": resource(free), "totalResource": resource(total),
	}
}

// wrap puts a list in an object, which is empty if the list is, as Apache's JSON has it.
func wrap[T any](name string, items []T, describe func(T) object) object {
	if len(items) == 0 {
		return object{}
	}
	var list []object
	for _, item := range items {
		list = append(list, describe(item))
	}
	return object{name: list}
}

func listNodes(r *request) (object, error) {
	states := parseNames[yarnpb.NodeStateProto](r, "node state", r.list("states")...)
	nodes, err := call(r, yarnpb.GetClusterNodes, &yarnpb.GetClusterNodesRequestProto{NodeStates: states})
	return object{"nodes": wrap("node", nodes.GetNodeReports(), describeNode)}, err
}

func getNode(r *request) (object, error) {
	nodes, err := call(r, yarnpb.GetClusterNodes, &yarnpb.GetClusterNodesRequestProto{})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.NodeReports {
		if node.NodeId.Plain() == r.http.PathValue("node") {
			return object{"node": describeNode(node)}, nil
		}
	}
	return nil, rpc.Errorf(classNotFound, "nodeId, %.200s, is not found", r.http.PathValue("node"))
}

func schedulerInfo(r *request) (object, error) {
	overview, err := call(r, yarnpb.Overview, &struct{}{})
	if err != nil {
		return nil, err
	}
	var described object
	switch root := overview.Queues; root.Policy {
	case queues.Fair:
		described = object{"type": "fairScheduler", "rootQueue": fairQueue(root, overview.Capacity)}
	case queues.Capacity:
		described = capacityQueue(root, root, overview.Capacity)
		described["type"] = "capacityScheduler"
	default:
		nodes, err := call(r, yarnpb.GetClusterMetrics, &yarnpb.GetClusterMetricsRequestProto{})
		if err != nil {
			return nil, err
		}
		total := overview.Capacity.MemoryMB
		described = object{
			"type": "fifoScheduler", "qstate": "RUNNING", "capacity": 1, "usedCapacity": percent(root.Used, overview.Capacity) / 100,
			"numNodes": nodes.ClusterMetrics.GetNumActiveNms(), "numContainers": root.Containers,
			"totalNodeCapacity": total, "usedNodeCapacity": root.Used.MemoryMB, "availNodeCapacity": max(total-root.Used.MemoryMB, 0),
		}
	}
	return object{"scheduler": object{"schedulerInfo": described}}, nil
}

func fairQueue(q scheduler.QueueInfo, cluster scheduler.Resource) object {
	demand := scheduler.Resource{MemoryMB: q.Used.MemoryMB + q.Pending.MemoryMB, VCores: q.Used.VCores + q.Pending.VCores}
	described := object{
		"queueName": q.Path, "maxApps": q.MaxRunningApps, "preemptable": q.Preemptable,
		"schedulingPolicy": map[string]string{"fair": "fair", "drf": "DRF", "fifo": "FIFO"}[q.Order],
		"minResources":     resource(q.Guaranteed), "maxResources": resource(q.Max), "fairResources": resource(q.FairShare), "clusterResources": resource(cluster),
		"usedResources": resource(q.Used), "demandResources": resource(demand), "reservedResources": resource(q.Reserved),
		"amUsedResources": resource(q.Masters), "amMaxResources": resource(q.MasterLimit),
		"allocatedContainers": q.Containers, "pendingContainers": q.PendingContainers, "reservedContainers": q.ReservedContainers,
	}
	if q.Leaf {
		described["type"], described["numActiveApps"], described["numPendingApps"] = "fairSchedulerLeafQueueInfo", q.ActiveApps, q.PendingApps
	} else if len(q.Children) > 0 {
		described["childQueues"] = wrap("queue", q.Children, func(child scheduler.QueueInfo) object { return fairQueue(child, cluster) })
	}
	return described
}

func percent(part, whole scheduler.Resource) float32 {
	if whole.MemoryMB == 0 {
		return 0
	}
	return float32(100 * float64(part.MemoryMB) / float64(whole.MemoryMB))
}

func capacityQueue(q, parent scheduler.QueueInfo, cluster scheduler.Resource) object {
	capacities := func() object {
		return object{
			"capacity": percent(q.Guaranteed, parent.Guaranteed), "usedCapacity": percent(q.Used, q.Guaranteed), "maxCapacity": percent(q.Max, parent.Max),
			"absoluteCapacity": percent(q.Guaranteed, cluster), "absoluteUsedCapacity": percent(q.Used, cluster), "absoluteMaxCapacity": percent(q.Max, cluster),
		}
	}
	described, partition, state := capacities(), capacities(), "RUNNING"
	if partition["partitionName"] = ""; q.Draining {
		state = "DRAINING"
	} else if q.Stopped {
		state = "STOPPED"
	}
	maps.Copy(described, object{
		"queueName": q.Path[strings.LastIndex(q.Path, ".")+1:], "queuePath": q.Path, "state": state,
		"numApplications": q.ActiveApps + q.PendingApps, "maxParallelApps": q.MaxRunningApps,
		"resourcesUsed": resource(q.Used), "minEffectiveCapacity": resource(q.Guaranteed), "maxEffectiveCapacity": resource(q.Max),
		"allocatedContainers": q.Containers, "pendingContainers": q.PendingContainers, "reservedContainers": q.ReservedContainers,
		"capacities": object{"queueCapacitiesByPartition": []object{partition}},
	})
	if len(q.Children) > 0 {
		described["queues"] = wrap("queue", q.Children, func(child scheduler.QueueInfo) object { return capacityQueue(child, q, cluster) })
	}
	if q.Leaf {
		maps.Copy(described, object{
			"type": "capacitySchedulerLeafQueueInfo", "numActiveApplications": q.ActiveApps, "numPendingApplications": q.PendingApps, "numContainers": q.Containers,
			"maxApplications": q.MaxApps, "maxApplicationsPerUser": q.MaxAppsPerUser, "userLimit": 100 * q.UserShare, "userLimitFactor": q.UserFactor,
			"usedAMResource": resource(q.Masters), "AMResourceLimit": resource(q.MasterLimit), "preemptionDisabled": !q.Preemptable, "defaultPriority": q.DefaultPriority,
			"users": wrap("user", q.Users, func(u scheduler.UserInfo) object {
				return object{"username": u.Name, "resourcesUsed": resource(u.Used), "numActiveApplications": u.ActiveApps, "numPendingApplications": u.PendingApps}
			}),
		})
	}
	return described
}
