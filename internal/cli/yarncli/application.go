package yarncli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

type (
	appReport = yarnpb.ApplicationReportProto
	appState  = yarnpb.YarnApplicationStateProto
)

var applicationCommand = command{
	actions: []action{
		{"-status ID [-appTypes TYPE]", "Prints an application's report. Its diagnostics say what it waits for.", appStatus},
		{"-list [-appTypes TYPE,...] [-appStates STATE,...] [-appTags TAG,...]", "Lists the applications that wait or run, or those in the states. ALL is every state.", listApps},
		{"-kill ID...", "Kills applications, and returns once they have ended.", killApps},
		{"-changeQueue QUEUE -appId ID", "Moves an application to another queue.", func(s *session) error { return s.move("appId", "changeQueue") }},
		{"-movetoqueue ID -queue QUEUE", "The same, in the older form.", func(s *session) error { return s.move("movetoqueue", "queue") }},
		{"-updatePriority PRIORITY -appId ID", "Changes an application's priority. A higher one is served first.", updatePriority},
	},
	refused: "launch stop start save destroy flex component components instances decommission upgrade enableFastLaunch updateLifetime clusterId",
}

var unfinished = []appState{yarnpb.YarnApplicationStateProto_SUBMITTED, yarnpb.YarnApplicationStateProto_ACCEPTED, yarnpb.YarnApplicationStateProto_RUNNING}

func (s *session) report(id yarnpb.AppID) (*appReport, error) {
	response, err := call(s, yarnpb.GetApplicationReport, &yarnpb.GetApplicationReportRequestProto{ApplicationId: id.Proto()})
	return response.GetApplicationReport(), err
}

// progress has at most two decimals.
func progress(a *appReport) string {
	text := strconv.FormatFloat(100*float64(a.GetProgress()), 'f', 2, 64)
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".") + "%"
}

func listApps(s *session) error {
	states, types, tags := s.flags.list("appStates"), s.flags.list("appTypes"), s.flags.list("appTags")
	filter := &yarnpb.GetApplicationsRequestProto{ApplicationStates: unfinished, ApplicationTags: javaSet(tags)}
	if slices.ContainsFunc(states, func(state string) bool { return strings.EqualFold(state, "ALL") }) {
		filter.ApplicationStates = names.All[appState]()
	} else if len(states) > 0 {
		var unknown string
		if filter.ApplicationStates, unknown = names.ParseSet[appState](states); unknown != "" {
			return refusal("The application state " + unknown + " is invalid.\nThe valid application state can be one of the following: ALL," + names.Join(names.All[appState](), ","))
		}
	}
	for i := range types {
		types[i] = strings.ToUpper(types[i])
	}
	filter.ApplicationTypes = javaSet(types)
	response, err := call(s, yarnpb.GetApplications, filter)
	if err != nil {
		return err
	}
	const row = "%30s\t%20s\t%20s\t%10s\t%10s\t%18s\t%18s\t%15s\t%35s\n"
	s.printf("Total number of applications (application-types: [%s], states: [%s] and tags: [%s]):%d\n",
		strings.Join(filter.ApplicationTypes, ", "), names.Join(filter.ApplicationStates, ", "), strings.Join(filter.ApplicationTags, ", "), len(response.Applications))
	s.printf(row, "Application-Id", "Application-Name", "Application-Type", "User", "Queue", "State", "Final-State", "Progress", "Tracking-URL")
	for _, a := range response.Applications {
		s.printf(row, a.ApplicationId.Plain(), a.GetName(), a.GetApplicationType(), a.GetUser(), a.GetQueue(),
			names.Of(a.GetYarnApplicationState()), names.Of(a.GetFinalApplicationStatus()), progress(a), orNull(a.OriginalTrackingUrl))
	}
	return nil
}

// javaSet drops repeats. Java would print the set in the order of its hashes, on which no script can rely.
func javaSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

func orNull(text *string) string {
	if text == nil {
		return "null"
	}
	return *text
}

func appStatus(s *session) error {
	id, err := yarnpb.ParseAppID(s.flags.value("status"))
	if err != nil {
		return failure{err}
	}
	a, err := s.report(id)
	if err != nil {
		return notFound(err, "", id)
	}
	spent, preempted, aggregation := "N/A", "N/A", "N/A"
	if usage := a.AppResource_Usage; usage != nil {
		spent, preempted = fmt.Sprintf("%d MB-seconds, %d vcore-seconds", usage.GetMemorySeconds(), usage.GetVcoreSeconds()), "0 MB-seconds, 0 vcore-seconds"
	}
	if a.LogAggregationStatus != nil {
		aggregation = names.Of(a.GetLogAggregationStatus())
	}
	s.printf("Application Report : \n")
	s.fields("Application-Id", id, "Application-Name", a.GetName(), "Application-Type", a.GetApplicationType(), "User", a.GetUser(), "Queue", a.GetQueue(),
		"Application Priority", a.Priority.GetPriority(), "Start-Time", a.GetStartTime(), "Finish-Time", a.GetFinishTime(), "Progress", progress(a),
		"State", names.Of(a.GetYarnApplicationState()), "Final-State", names.Of(a.GetFinalApplicationStatus()),
		"Tracking-URL", orNull(a.OriginalTrackingUrl), "RPC Port", a.GetRpcPort(), "AM Host", orNull(a.Host),
		"Aggregate Resource Allocation", spent, "Aggregate Resource Preempted", preempted, "Log Aggregation Status", aggregation,
		"Diagnostics", a.GetDiagnostics(), "Unmanaged Application", a.GetUnmanagedApplication(),
		"Application Node Label Expression", "null", "AM container Node Label Expression", "null")
	for _, entry := range a.AppTimeouts {
		t := entry.ApplicationTimeout
		s.printf("\tTimeoutType : %s\tExpiryTime : %s\tRemainingTime : %dseconds\n", names.Of(t.GetApplicationTimeoutType()), t.GetExpireTime(), t.GetRemainingTime())
	}
	s.printf("\n")
	return nil
}

// notFound words a missing thing as Apache does. Part is "", "AppAttempt" or "Container": what id names, if not an application.
func notFound(err error, part string, id fmt.Stringer) error {
	missing, known := map[string]string{
		yarnpb.ClassAppNotFound: "Application", yarnpb.ClassAttemptNotFound: "Application Attempt", yarnpb.ClassContainerNotFound: "Container",
	}[rpc.ClassOf(err)]
	if !known {
		return err
	}
	if part != "" && missing != strings.Replace(part, "AppAttempt", "Application Attempt", 1) {
		missing += " for " + part
	}
	return refusal(fmt.Sprintf("%s with id '%s' doesn't exist in RM or Timeline Server.", missing, id))
}

func killApps(s *session) error {
	var ids []yarnpb.AppID
	for text := range strings.FieldsSeq(strings.Join(s.flags["kill"], " ")) {
		id, err := yarnpb.ParseAppID(text)
		if err != nil {
			return err
		}
		ids = append(ids, id)
	}
	result := failf("none of the applications exists")
	for _, id := range ids {
		switch a, err := s.report(id); {
		case rpc.ClassOf(err) == yarnpb.ClassAppNotFound:
			s.printf("Application with id '%s' doesn't exist in RM.\n", id)
			continue
		case err != nil:
			return err
		case names.Ended(a.GetYarnApplicationState()):
			s.printf("Application %s has already finished \n", id)
		default:
			s.printf("Killing application %s\n", id)
			if err := s.kill(id); err != nil {
				return err
			}
		}
		result = nil
	}
	return result
}

func (s *session) kill(id yarnpb.AppID) error {
	for {
		response, err := call(s, yarnpb.ForceKillApplication, &yarnpb.KillApplicationRequestProto{ApplicationId: id.Proto()})
		if err != nil || response.GetIsKillCompleted() {
			return err
		}
		wait.Sleep(s.ctx, 50*time.Millisecond)
	}
}

func (s *session) move(idFlag, queueFlag string) error {
	id, err := yarnpb.ParseAppID(s.flags.value(idFlag))
	if err != nil {
		return err
	}
	a, err := s.report(id)
	if err != nil {
		return err
	}
	if names.Ended(a.GetYarnApplicationState()) {
		s.printf("Application %s has already finished \n", id)
		return nil
	}
	queue := s.flags.value(queueFlag)
	s.printf("Moving application %s to queue %s\n", id, queue)
	if _, err = call(s, yarnpb.MoveApplicationAcrossQueues, &yarnpb.MoveApplicationAcrossQueuesRequestProto{ApplicationId: id.Proto(), TargetQueue: &queue}); err == nil {
		s.printf("Successfully completed move.\n")
	}
	return err
}

func updatePriority(s *session) error {
	id, badID := yarnpb.ParseAppID(s.flags.value("appId"))
	priority, err := s.flags.number("updatePriority", 0)
	if err = cmp.Or(badID, err); err != nil {
		return err
	}
	if priority != int64(int32(priority)) {
		return misuse("the priority %d is too far from 0", priority)
	}
	s.printf("Updating priority of an application %s\n", id)
	response, err := call(s, yarnpb.UpdateApplicationPriority, &yarnpb.UpdateApplicationPriorityRequestProto{ApplicationId: id.Proto(), ApplicationPriority: yarnpb.NewPriority(int(priority))})
	switch {
	case err != nil:
		return err
	case int64(response.ApplicationPriority.GetPriority()) == priority:
		s.printf("Successfully updated the application %s with priority '%d'\n", id, priority)
	default:
		s.printf("Updated priority of an application  %s to cluster max priority OR keeping old priority as application is in final states\n", id)
	}
	return nil
}
