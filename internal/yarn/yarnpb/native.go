package yarnpb

import (
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// NativeProtocol holds what Hyrax's tools need beyond Apache's calls.
const NativeProtocol = "hyrax.yarn.Manager"

// Its calls.
var (
	Overview = rpc.Native[struct{}, ClusterOverview](NativeProtocol, "overview")
	// RefreshQueues reads the queue file of the node that takes the call, and returns once the cluster uses it.
	RefreshQueues = rpc.Native[struct{}, struct{}](NativeProtocol, "refreshQueues")
)

// ClusterOverview is the resource manager's state in sum.
type ClusterOverview struct {
	Started  int64 // when the leader took over, in Unix milliseconds
	Capacity scheduler.Resource
	Apps     map[YarnApplicationStateProto]int
	Queues   scheduler.QueueInfo // the root, which also gives the policy and the totals in use

}
