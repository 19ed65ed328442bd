// Package historypb holds the protocol by which MapReduce's clients follow a job.
package historypb

import "github.com/hyrax-data/hyrax/internal/rpc"

// A job's master and the history server take the same calls, each under its own name.
const (
	MasterProtocol = "org.apache.hadoop.mapreduce.v2.api.MRClientProtocolPB"
	Protocol       = "org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB"
)

// The calls.
var (
	GetJobReport                   = rpc.Proto[GetJobReportRequestProto, GetJobReportResponseProto](Protocol, "getJobReport")
	GetCounters                    = rpc.Proto[GetCountersRequestProto, GetCountersResponseProto](Protocol, "getCounters")
	GetTaskAttemptCompletionEvents = rpc.Proto[GetTaskAttemptCompletionEventsRequestProto, GetTaskAttemptCompletionEventsResponseProto](Protocol, "getTaskAttemptCompletionEvents")
	GetTaskReports                 = rpc.Proto[GetTaskReportsRequestProto, GetTaskReportsResponseProto](Protocol, "getTaskReports")
	GetDiagnostics                 = rpc.Proto[GetDiagnosticsRequestProto, GetDiagnosticsResponseProto](Protocol, "getDiagnostics")
	KillJob                        = rpc.Proto[KillJobRequestProto, KillJobResponseProto](Protocol, "killJob")
)
