// Package yarnpb holds the part of YARN's wire protocols that Hyrax serves, and the ids that users see.
package yarnpb

import "github.com/hyrax-data/hyrax/internal/rpc"

// The protocols' names on the wire.
const (
	ClientProtocol    = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol    = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	ContainerProtocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

// The Java classes of YARN's errors. Clients act on the exact name.
const (
	ClassYarn                   = exceptions + "YarnException"
	ClassAppNotFound            = exceptions + "ApplicationNotFoundException"
	ClassAttemptNotFound        = exceptions + "ApplicationAttemptNotFoundException" // ends a master
	ClassContainerNotFound      = exceptions + "ContainerNotFoundException"
	ClassNotRegistered          = exceptions + "ApplicationMasterNotRegisteredException" // makes a master register and ask again
	ClassInvalidMasterRequest   = exceptions + "InvalidApplicationMasterRequestException"
	ClassInvalidResourceRequest = exceptions + "InvalidResourceRequestException"

	exceptions = "org.apache.hadoop.yarn.exceptions."
)

// Anywhere is the place of a request that counts the containers wanted in all.
const Anywhere = "*"

// A container's exit statuses that are not its program's. Masters decide by them whom to blame.
const (
	ExitInvalid         = -1000 // it has not ended
	ExitAborted         = -100  // released, or lost with its node
	ExitDisksFailed     = -101
	ExitPreempted       = -102
	ExitOverMemory      = -104
	ExitKilledByMaster  = -105
	ExitKilledByManager = -106
	ExitAppFinished     = -107
)

// The calls of clients.
var (
	GetNewApplication           = rpc.Proto[GetNewApplicationRequestProto, GetNewApplicationResponseProto](ClientProtocol, "getNewApplication")
	SubmitApplication           = rpc.Proto[SubmitApplicationRequestProto, SubmitApplicationResponseProto](ClientProtocol, "submitApplication")
	GetApplicationReport        = rpc.Proto[GetApplicationReportRequestProto, GetApplicationReportResponseProto](ClientProtocol, "getApplicationReport")
	GetApplications             = rpc.Proto[GetApplicationsRequestProto, GetApplicationsResponseProto](ClientProtocol, "getApplications")
	ForceKillApplication        = rpc.Proto[KillApplicationRequestProto, KillApplicationResponseProto](ClientProtocol, "forceKillApplication")
	FailApplicationAttempt      = rpc.Proto[FailApplicationAttemptRequestProto, FailApplicationAttemptResponseProto](ClientProtocol, "failApplicationAttempt")
	MoveApplicationAcrossQueues = rpc.Proto[MoveApplicationAcrossQueuesRequestProto, MoveApplicationAcrossQueuesResponseProto](ClientProtocol, "moveApplicationAcrossQueues")
	UpdateApplicationPriority   = rpc.Proto[UpdateApplicationPriorityRequestProto, UpdateApplicationPriorityResponseProto](ClientProtocol, "updateApplicationPriority")
	GetApplicationAttemptReport = rpc.Proto[GetApplicationAttemptReportRequestProto, GetApplicationAttemptReportResponseProto](ClientProtocol, "getApplicationAttemptReport")
	GetApplicationAttempts      = rpc.Proto[GetApplicationAttemptsRequestProto, GetApplicationAttemptsResponseProto](ClientProtocol, "getApplicationAttempts")
	GetContainerReport          = rpc.Proto[GetContainerReportRequestProto, GetContainerReportResponseProto](ClientProtocol, "getContainerReport")
	GetContainers               = rpc.Proto[GetContainersRequestProto, GetContainersResponseProto](ClientProtocol, "getContainers")
	SignalContainer             = rpc.Proto[SignalContainerRequestProto, SignalContainerResponseProto](ClientProtocol, "signalToContainer")
	GetClusterMetrics           = rpc.Proto[GetClusterMetricsRequestProto, GetClusterMetricsResponseProto](ClientProtocol, "getClusterMetrics")
	GetClusterNodes             = rpc.Proto[GetClusterNodesRequestProto, GetClusterNodesResponseProto](ClientProtocol, "getClusterNodes")
	GetQueueInfo                = rpc.Proto[GetQueueInfoRequestProto, GetQueueInfoResponseProto](ClientProtocol, "getQueueInfo")
	GetQueueUserAcls            = rpc.Proto[GetQueueUserAclsInfoRequestProto, GetQueueUserAclsInfoResponseProto](ClientProtocol, "getQueueUserAcls")
	GetClusterNodeLabels        = rpc.Proto[GetClusterNodeLabelsRequestProto, GetClusterNodeLabelsResponseProto](ClientProtocol, "getClusterNodeLabels")
	GetResourceTypeInfo         = rpc.Proto[GetAllResourceTypeInfoRequestProto, GetAllResourceTypeInfoResponseProto](ClientProtocol, "getResourceTypeInfo")
)

// The calls of application masters.
var (
	RegisterApplicationMaster = rpc.Proto[RegisterApplicationMasterRequestProto, RegisterApplicationMasterResponseProto](MasterProtocol, "registerApplicationMaster")
	Allocate                  = rpc.Proto[AllocateRequestProto, AllocateResponseProto](MasterProtocol, "allocate")
	FinishApplicationMaster   = rpc.Proto[FinishApplicationMasterRequestProto, FinishApplicationMasterResponseProto](MasterProtocol, "finishApplicationMaster")
)

// The calls to a node.
var (
	StartContainers      = rpc.Proto[StartContainersRequestProto, StartContainersResponseProto](ContainerProtocol, "startContainers")
	StopContainers       = rpc.Proto[StopContainersRequestProto, StopContainersResponseProto](ContainerProtocol, "stopContainers")
	GetContainerStatuses = rpc.Proto[GetContainerStatusesRequestProto, GetContainerStatusesResponseProto](ContainerProtocol, "getContainerStatuses")
	SignalToContainer    = rpc.Proto[SignalContainerRequestProto, SignalContainerResponseProto](ContainerProtocol, "signalToContainer")
)
