package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

type (
	appReport = yarnpb.ApplicationReportProto
	appState  = yarnpb.YarnApplicationStateProto
)

func (r *request) appID() *yarnpb.ApplicationIdProto {
	id, err := yarnpb.ParseAppID(r.http.PathValue("app"))
	if err != nil {
		r.fail("%v", err)
	}
	return id.Proto()
}

// attemptID also takes the attempt's number alone, which is its id in a list of attempts.
func (r *request) attemptID() *yarnpb.ApplicationAttemptIdProto {
	app, text := r.appID().Plain(), r.http.PathValue("attempt")
	id, err := yarnpb.ParseAttemptID(text)
	if number, notNumber := strconv.ParseInt(text, 10, 32); notNumber == nil {
		id = yarnpb.AttemptID{App: app, Number: int32(number)}
	} else if err != nil {
		r.fail("%v", err)
	} else if id.App != app {
		r.fail("%s is not an attempt of %s", id, app)
	}
	return id.Proto()
}

func (r *request) report() (*appReport, error) {
	response, err := call(r, yarnpb.GetApplicationReport, &yarnpb.GetApplicationReportRequestProto{ApplicationId: r.appID()})
	return response.GetApplicationReport(), err
}

func elapsed(start, end int64) int64 { return max(cmp.Or(end, time.Now().UnixMilli())-start, 0) }

func describeApp(a *appReport) object {
	id, usage, ended := a.ApplicationId.Plain(), a.AppResource_Usage, names.Ended(a.GetYarnApplicationState())
	described := object{
		"id": id.String(), "clusterId": id.Stamp, "user": a.GetUser(), "name": a.GetName(), "queue": a.GetQueue(), "priority": a.Priority.GetPriority(),
		"applicationType": a.GetApplicationType(), "applicationTags": strings.Join(a.ApplicationTags, ","), "unmanagedApplication": a.GetUnmanagedApplication(),
		"state": names.Of(a.GetYarnApplicationState()), "finalStatus": names.Of(a.GetFinalApplicationStatus()), "diagnostics": a.GetDiagnostics(),
		"progress": 100 * finite(a.GetProgress()), "trackingUI": "UNASSIGNED", "timeouts": describeTimeouts(a),
		"startedTime": a.GetStartTime(), "launchTime": a.GetLaunchTime(), "finishedTime": a.GetFinishTime(), "elapsedTime": elapsed(a.GetStartTime(), a.GetFinishTime()),
		"allocatedMB": usage.GetUsedResources().GetMemory(), "allocatedVCores": usage.GetUsedResources().GetVirtualCores(), "runningContainers": usage.GetNumUsedContainers(),
		"reservedMB": usage.GetReservedResources().GetMemory(), "reservedVCores": usage.GetReservedResources().GetVirtualCores(),
		"memorySeconds": usage.GetMemorySeconds(), "vcoreSeconds": usage.GetVcoreSeconds(),
		"queueUsagePercentage": finite(usage.GetQueueUsagePercentage()), "clusterUsagePercentage": finite(usage.GetClusterUsagePercentage()),
	}
	if url := a.GetTrackingUrl(); url != "" && url != "N/A" {
		if described["trackingUrl"], described["trackingUI"] = url, "ApplicationMaster"; ended {
			described["trackingUI"] = "History"
		}
	}
	if a.GetRpcPort() > 0 {
		described["amRPCAddress"] = (&yarnpb.NodeIdProto{Host: a.Host, Port: a.RpcPort}).Plain()
	}
	if a.LogAggregationStatus != nil {
		described["logAggregationStatus"] = names.Of(a.GetLogAggregationStatus())
	}
	if ended {
		for _, key := range []string{"allocatedMB", "allocatedVCores", "reservedMB", "reservedVCores", "runningContainers"} {
			described[key] = -1
		}
	}
	return described
}

// finite keeps a master's odd number from spoiling a whole list, since JSON has no NaN.
func finite(x float32) float32 {
	if x >= 0 && x <= 1e6 {
		return x
	}
	return 0
}

func describeTimeouts(a *appReport) object {
	return wrap("timeout", a.GetAppTimeouts(), func(entry *yarnpb.AppTimeoutsMapProto) object {
		t := entry.ApplicationTimeout
		return object{"type": names.Of(t.GetApplicationTimeoutType()), "expiryTime": t.GetExpireTime(), "remainingTimeInSeconds": t.GetRemainingTime()}
	})
}

func listApps(r *request) (object, error) {
	filter := &yarnpb.GetApplicationsRequestProto{
		ApplicationStates: parseNames[appState](r, "application-state", r.list("state", "states")...),
		ApplicationTypes:  r.list("applicationTypes"), ApplicationTags: r.list("applicationTags"), Users: r.list("user"), Queues: r.list("queue"),
		StartBegin: r.number("startedTimeBegin", 0), StartEnd: r.number("startedTimeEnd", 0),
		FinishBegin: r.number("finishedTimeBegin", 0), FinishEnd: r.number("finishedTimeEnd", 0),
	}
	if filter.StartEnd != nil && filter.GetStartBegin() > *filter.StartEnd || filter.FinishEnd != nil && filter.GetFinishBegin() > *filter.FinishEnd {
		r.fail("a range of times ends before it begins: swap its two ends")
	}
	if name := r.query.Get("name"); name != "" {
		filter.Name = &name
	}
	limit, statuses := r.number("limit", 1), parseNames[yarnpb.FinalApplicationStatusProto](r, "final status", r.list("finalStatus")...)
	if len(statuses) == 0 {
		filter.Limit = limit
	}
	response, err := call(r, yarnpb.GetApplications, filter)
	apps := slices.DeleteFunc(response.GetApplications(), func(a *appReport) bool {
		return len(statuses) > 0 && !slices.Contains(statuses, a.GetFinalApplicationStatus())
	})
	if limit != nil && err == nil && int64(len(apps)) > *limit {
		apps = apps[:*limit]
	}
	left := r.list("deSelects")
	return object{"apps": wrap("app", apps, func(a *appReport) object {
		described := describeApp(a)
		if slices.Contains(left, "timeouts") {
			delete(described, "timeouts")
		}
		return described
	})}, err
}

func appStatistics(r *request) (object, error) {
	states, types := parseNames[appState](r, "application-state", r.list("states")...), r.list("applicationTypes")
	if len(types) > 1 {
		r.fail("# of applicationTypes = %d, but at most one can be counted: ask for each in turn", len(types))
	}
	response, err := call(r, yarnpb.GetApplications, &yarnpb.GetApplicationsRequestProto{ApplicationStates: states, ApplicationTypes: types})
	count := map[appState]int{}
	for _, a := range response.GetApplications() {
		count[a.GetYarnApplicationState()]++
	}
	if len(states) == 0 {
		states = names.All[appState]()
	}
	return object{"appStatInfo": wrap("statItem", states, func(state appState) object {
		return object{"state": names.Of(state), "type": strings.ToLower(cmp.Or(strings.Join(types, ""), "*")), "count": count[state]}
	})}, err
}

func getApp(r *request) (object, error) {
	a, err := r.report()
	if err != nil {
		return nil, err
	}
	return object{"app": describeApp(a)}, nil
}

func getState(r *request) (object, error) {
	a, err := r.report()
	return object{"state": names.Of(a.GetYarnApplicationState())}, err
}

func getQueue(r *request) (object, error) {
	a, err := r.report()
	return object{"queue": a.GetQueue()}, err
}

func getPriority(r *request) (object, error) {
	a, err := r.report()
	return object{"priority": a.GetPriority().GetPriority()}, err
}

func getTimeouts(r *request) (object, error) {
	a, err := r.report()
	return object{"timeouts": describeTimeouts(a)}, err
}

func putState(r *request) (object, error) {
	var body struct{ State, Diagnostics string }
	if r.decode(&body); body.State != "KILLED" {
		r.fail("Only 'KILLED' is allowed as a target state.")
	}
	kill := &yarnpb.KillApplicationRequestProto{ApplicationId: r.appID()}
	if body.Diagnostics != "" {
		kill.Diagnostics = &body.Diagnostics
	}
	response, err := call(r, yarnpb.ForceKillApplication, kill)
	if err != nil {
		return nil, err
	}
	state, err := getState(r)
	if err != nil || response.GetIsKillCompleted() {
		return state, err
	}
	r.w.Header().Set("Location", "http://"+r.http.Host+r.http.URL.Path)
	writeJSON(r.w, http.StatusAccepted, state)
	return nil, nil
}

func putQueue(r *request) (object, error) {
	var body struct{ Queue string }
	if r.decode(&body); body.Queue == "" {
		r.fail(`the body must be like {"queue": "NAME"}`)
	}
	if _, err := call(r, yarnpb.MoveApplicationAcrossQueues, &yarnpb.MoveApplicationAcrossQueuesRequestProto{ApplicationId: r.appID(), TargetQueue: &body.Queue}); err != nil {
		return nil, err
	}
	return getQueue(r)
}

func putPriority(r *request) (object, error) {
	var body struct{ Priority *whole[int32] }
	if r.decode(&body); body.Priority == nil {
		r.fail(`the body must be like {"priority": 1}`)
	}
	response, err := call(r, yarnpb.UpdateApplicationPriority, &yarnpb.UpdateApplicationPriorityRequestProto{
		ApplicationId: r.appID(), ApplicationPriority: &yarnpb.PriorityProto{Priority: body.Priority.pointer()},
	})
	return object{"priority": response.GetApplicationPriority().GetPriority()}, err
}

func listAttempts(r *request) (object, error) {
	response, err := call(r, yarnpb.GetApplicationAttempts, &yarnpb.GetApplicationAttemptsRequestProto{ApplicationId: r.appID()})
	return object{"appAttempts": wrap("appAttempt", response.GetApplicationAttempts(), func(a *yarnpb.ApplicationAttemptReportProto) object {
		id := a.ApplicationAttemptId.Plain()
		described := object{
			"id": id.Number, "appAttemptId": id.String(), "appAttemptState": names.Of(a.GetYarnApplicationAttemptState()),
			"startTime": a.GetStartTime(), "finishedTime": a.GetFinishTime(), "containerId": "", "nodeId": "", "nodeHttpAddress": "", "logsLink": "",
		}
		if a.AmContainerId != nil {
			described["containerId"] = a.AmContainerId.Plain().String()
			// Only a master that still runs has a report.
			if master, err := call(r, yarnpb.GetContainerReport, &yarnpb.GetContainerReportRequestProto{ContainerId: a.AmContainerId}); err == nil {
				c := master.GetContainerReport()
				described["nodeId"], described["logsLink"] = c.GetNodeId().Plain(), c.GetLogUrl()
				described["nodeHttpAddress"] = strings.TrimPrefix(c.GetNodeHttpAddress(), "http://")
			}
		}
		return described
	})}, err
}

func getAttempt(r *request) (object, error) {
	response, err := call(r, yarnpb.GetApplicationAttemptReport, &yarnpb.GetApplicationAttemptReportRequestProto{ApplicationAttemptId: r.attemptID()})
	a := response.GetApplicationAttemptReport()
	described := object{
		"appAttemptId": a.GetApplicationAttemptId().Plain().String(), "appAttemptState": names.Of(a.GetYarnApplicationAttemptState()),
		"host": a.GetHost(), "rpcPort": a.GetRpcPort(), "trackingUrl": a.GetTrackingUrl(), "originalTrackingUrl": a.GetOriginalTrackingUrl(),
		"diagnosticsInfo": a.GetDiagnostics(), "startedTime": a.GetStartTime(), "finishedTime": a.GetFinishTime(),
	}
	if a.GetAmContainerId() != nil {
		described["amContainerId"] = a.AmContainerId.Plain().String()
	}
	return described, err
}

func describeContainer(c *yarnpb.ContainerReportProto) object {
	return object{
		"containerId": c.GetContainerId().Plain().String(), "containerState": names.Of(c.GetContainerState()), "priority": c.GetPriority().GetPriority(),
		"allocatedMB": c.GetResource().GetMemory(), "allocatedVCores": c.GetResource().GetVirtualCores(),
		"assignedNodeId": c.GetNodeId().Plain(), "nodeId": c.GetNodeId().Plain(), "nodeHttpAddress": c.GetNodeHttpAddress(), "logUrl": c.GetLogUrl(),
		"startedTime": c.GetCreationTime(), "finishedTime": c.GetFinishTime(), "elapsedTime": elapsed(c.GetCreationTime(), c.GetFinishTime()),
		"containerExitStatus": c.GetContainerExitStatus(),
	}
}

func listContainers(r *request) (object, error) {
	response, err := call(r, yarnpb.GetContainers, &yarnpb.GetContainersRequestProto{ApplicationAttemptId: r.attemptID()})
	return wrap("container", response.GetContainers(), describeContainer), err
}

func getContainer(r *request) (object, error) {
	attempt := r.attemptID().Plain()
	id, err := yarnpb.ParseContainerID(r.http.PathValue("container"))
	if err != nil {
		r.fail("%v", err)
	} else if id.Attempt != attempt {
		r.fail("%s is not a container of %s", id, attempt)
	}
	response, err := call(r, yarnpb.GetContainerReport, &yarnpb.GetContainerReportRequestProto{ContainerId: id.Proto()})
	return describeContainer(response.GetContainerReport()), err
}
