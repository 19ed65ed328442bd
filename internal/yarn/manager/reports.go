package manager

import (
	"cmp"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// unavailable is what Apache's clients take for a field that is not known, or not for them to see.
const unavailable = "N/A"

// MasterContainer is the number of a master's container.
const MasterContainer = 1

func resource(r scheduler.Resource) *yarnpb.ResourceProto {
	return yarnpb.NewResource(r.MemoryMB, r.VCores)
}

func (a *app) finishTime() int64 {
	if a.Outcome == nil {
		return 0
	}
	return a.Outcome.Time
}

// report shares no memory that changes with the application, since it is encoded outside the lock.
func (c *call) report(a *app) *yarnpb.ApplicationReportProto {
	report := &yarnpb.ApplicationReportProto{
		ApplicationId: a.ID.Proto(), CurrentApplicationAttemptId: a.AttemptID().Proto(), User: new(a.Submitter.User), Queue: new(a.Queue),
		Name: new(a.Name), ApplicationType: new(a.Type), ApplicationTags: a.Tags, Priority: yarnpb.NewPriority(a.Priority),
		YarnApplicationState: new(a.State()), FinalApplicationStatus: new(yarnpb.FinalApplicationStatusProto_APP_UNDEFINED), Progress: new(a.progress),
		SubmitTime: new(a.Submitted), StartTime: new(a.Submitted), LaunchTime: new(a.Attempts[0].Started), FinishTime: new(a.finishTime()),
		UnmanagedApplication: new(a.Kind == store.Unmanaged), AppResource_Usage: c.usage(a), AppTimeouts: a.timeouts(),
		Host: new(unavailable), RpcPort: new(int32(-1)), TrackingUrl: new(unavailable), OriginalTrackingUrl: new(unavailable),
	}
	if a.Outcome != nil {
		report.FinalApplicationStatus, report.Progress = new(a.Outcome.Status), new(float32(1))
	}
	if !c.may(a, a.Viewers) {
		return report
	}
	report.Diagnostics = new(c.diagnostics(a))
	if latest := a.Latest(); latest.Registered {
		endpoint := c.endpoint(a, latest)
		report.Host, report.RpcPort, report.TrackingUrl, report.OriginalTrackingUrl = &endpoint.Host, &endpoint.Port, &endpoint.URL, &endpoint.URL
	}
	// The token starts programs under the submitter's account, so the same name is not enough.
	if a.Kind == store.Unmanaged && a.version > 0 && c.client.Principal.SameAccount(a.Submitter) {
		report.AmRmToken = token.Proto(token.ForManager(c.Keys, a.AttemptID()))
	}
	return report
}

// endpoint sends the clients of a native job to the node that they called, which answers for any.
func (c *call) endpoint(a *app, attempt *store.Attempt) store.Endpoint {
	endpoint := attempt.Endpoint
	if a.Kind == store.Native {
		entry, _ := c.Mesh.Member(c.Mesh.EntryOf(c.ctx))
		address := entry.AddressFor(mesh.History, c.client, entry.ID)
		endpoint.Host, endpoint.Port = address.Host, int32(address.Port)
	}
	endpoint.URL = cmp.Or(endpoint.URL, unavailable)
	return endpoint
}

func (m *manager) diagnostics(a *app) string {
	switch waiting := m.waiting(a); {
	case a.Outcome != nil:
		return a.Outcome.Diagnostics
	case a.Kill != "":
		return a.Kill
	case m.Passive && a.home == nil:
		return "It resumes once the node is started with `hyrax up`."
	case m.capacity() == scheduler.Resource{}:
		return "It waits for a node that can run containers" + m.problems()
	case waiting != "":
		return "It waits for " + waiting
	case a.Latest().Home != 0 && !a.Latest().Registered:
		return "It waits for its master to start and register."
	}
	return ""
}

func (m *manager) usage(a *app) *yarnpb.ApplicationResourceUsageReportProto {
	var spent store.Spent
	for _, attempt := range a.Attempts {
		spent.MemoryMB += attempt.Spent.MemoryMB
		spent.VCores += attempt.Spent.VCores
	}
	usage := m.core.Usage(a.name)
	share := new(100 * fraction(usage.Used, m.capacity()))
	return &yarnpb.ApplicationResourceUsageReportProto{
		NumUsedContainers: new(int32(usage.Containers)), NumReservedContainers: new(int32(0)),
		UsedResources: resource(usage.Used), ReservedResources: resource(scheduler.Resource{}), NeededResources: resource(usage.Used),
		MemorySeconds: new(spent.MemoryMB / 1000), VcoreSeconds: new(spent.VCores / 1000), ClusterUsagePercentage: share,
		ApplicationResourceUsageMap: []*yarnpb.StringLongMapProto{
			{Key: new("memory-mb"), Value: new(spent.MemoryMB / 1000)}, {Key: new("vcores"), Value: new(spent.VCores / 1000)},
		},
	}
}

func fraction(part, whole scheduler.Resource) float32 {
	return float32(part.MemoryMB) / float32(max(whole.MemoryMB, 1))
}

func (a *app) timeouts() []*yarnpb.AppTimeoutsMapProto {
	kind := new(yarnpb.ApplicationTimeoutTypeProto_APP_TIMEOUT_LIFETIME)
	timeout := &yarnpb.ApplicationTimeoutProto{ApplicationTimeoutType: kind, ExpireTime: new("UNLIMITED"), RemainingTime: new(int64(-1))}
	if a.Lifetime > 0 {
		end := time.UnixMilli(a.Submitted).Add(a.Lifetime)
		timeout.ExpireTime, timeout.RemainingTime = new(end.Format("2006-01-02T15:04:05.000-0700")), new(int64(max(time.Until(end).Seconds(), 0)))
	}
	return []*yarnpb.AppTimeoutsMapProto{{ApplicationTimeoutType: kind, ApplicationTimeout: timeout}}
}

func (c *call) findViewable(id yarnpb.AppID) (*app, error) {
	a, err := c.find(id)
	if err == nil && !c.may(a, a.Viewers) {
		err = rpc.Errorf(rpc.ClassAccessControl, "%s belongs to %s, and %s may not look into it", id, a.Submitter.User, c.client.Principal.User)
	}
	return a, err
}

func (c *call) attemptReports(id yarnpb.AppID) (reports []*yarnpb.ApplicationAttemptReportProto, err error) {
	a, err := c.findViewable(id)
	if err != nil {
		return nil, err
	}
	for i, attempt := range a.Attempts {
		id, endpoint := yarnpb.AttemptID{App: a.ID, Number: int32(i + 1)}, c.endpoint(a, &attempt)
		report := &yarnpb.ApplicationAttemptReportProto{
			ApplicationAttemptId: id.Proto(), Host: new(cmp.Or(endpoint.Host, unavailable)), RpcPort: &endpoint.Port, TrackingUrl: &endpoint.URL,
			OriginalTrackingUrl: &endpoint.URL, StartTime: &attempt.Started, FinishTime: &attempt.Ended,
			YarnApplicationAttemptState: new(attemptState(&attempt, a.Outcome)), Diagnostics: new(c.diagnostics(a)),
		}
		if attempt.Failure != nil {
			report.Diagnostics = &attempt.Failure.Reason
		}
		if a.Kind == store.Managed && attempt.Home != 0 {
			report.AmContainerId = yarnpb.ContainerID{Attempt: id, Number: MasterContainer}.Proto()
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func attemptState(attempt *store.Attempt, outcome *store.Outcome) yarnpb.YarnApplicationAttemptStateProto {
	switch {
	case attempt.Failure != nil:
		return yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_FAILED
	case outcome != nil && outcome.State == yarnpb.YarnApplicationStateProto_KILLED:
		return yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_KILLED
	case outcome != nil:
		return yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_FINISHED
	case attempt.Registered:
		return yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_RUNNING
	case attempt.Home != 0:
		return yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_LAUNCHED
	}
	return yarnpb.YarnApplicationAttemptStateProto_APP_ATTEMPT_SCHEDULED
}
