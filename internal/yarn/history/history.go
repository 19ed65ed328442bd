// Package history answers MapReduce's clients about jobs: native ones at any time, and Java ones once they have
// ended, from the file of events that their master left in HDFS. It acts as its caller, so it keeps no access rules.
package history

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn"
	pb "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Config is what the service needs from its node.
type Config struct {
	YARN *yarn.Service
	// Clients is the server on which it takes calls, and makes its own about native jobs.
	Clients *rpc.Server
	// Files returns an HDFS client for a user, which must be closed.
	Files    func(auth.Principal) *hdfs.Client
	Settings Settings
}

// A Service is safe for concurrent use.
type Service struct {
	Config

	// mu lets one file be parsed at a time, which bounds the memory for that.
	mu       sync.Mutex
	last     parsed // a client asks several things about one job
	prepared time.Time
}

// job is all that a client can ask. It is never changed once it is built.
type job struct {
	report      *pb.JobReportProto // nil if nothing is known
	counters    *pb.CountersProto
	tasks       []*pb.TaskReportProto
	completions []*pb.TaskAttemptCompletionEventProto
	errors      map[attemptID]string
}

// Start serves on config.Clients.
func Start(config Config) *Service {
	s := &Service{Config: config}
	// A native job names this port as its master's.
	config.Clients.HandleProtocol(pb.MasterProtocol, func(ctx context.Context, method string, request []byte) ([]byte, error) {
		return config.Clients.Invoke(ctx, pb.Protocol, method, request)
	})
	pb.GetJobReport.Handle(config.Clients, func(ctx context.Context, r *pb.GetJobReportRequestProto) (*pb.GetJobReportResponseProto, error) {
		j, err := s.load(ctx, r.JobId)
		return &pb.GetJobReportResponseProto{JobReport: j.report}, err
	})
	pb.GetCounters.Handle(config.Clients, func(ctx context.Context, r *pb.GetCountersRequestProto) (*pb.GetCountersResponseProto, error) {
		j, err := s.find(ctx, r.JobId)
		return &pb.GetCountersResponseProto{Counters: j.counters}, err
	})
	pb.GetTaskReports.Handle(config.Clients, func(ctx context.Context, r *pb.GetTaskReportsRequestProto) (*pb.GetTaskReportsResponseProto, error) {
		j, err := s.find(ctx, r.JobId)
		other := func(task *pb.TaskReportProto) bool { return task.TaskId.GetTaskType() != r.GetTaskType() }
		return &pb.GetTaskReportsResponseProto{TaskReports: slices.DeleteFunc(slices.Clone(j.tasks), other)}, err
	})
	pb.GetTaskAttemptCompletionEvents.Handle(config.Clients, s.completions)
	pb.GetDiagnostics.Handle(config.Clients, func(ctx context.Context, r *pb.GetDiagnosticsRequestProto) (*pb.GetDiagnosticsResponseProto, error) {
		task := r.TaskAttemptId.GetTaskId()
		j, err := s.find(ctx, task.GetJobId())
		if text := j.errors[attemptID{taskID{task.GetTaskType(), task.GetId()}, r.TaskAttemptId.GetId()}]; text != "" {
			return &pb.GetDiagnosticsResponseProto{Diagnostics: []string{text}}, nil
		}
		return nil, err
	})
	pb.KillJob.Handle(config.Clients, func(ctx context.Context, r *pb.KillJobRequestProto) (*pb.KillJobResponseProto, error) {
		_, err := yarnpb.ForceKillApplication.Call(ctx, config.Clients, &yarnpb.KillApplicationRequestProto{ApplicationId: r.JobId.GetAppId()})
		return nil, err
	})
	return s
}

func (s *Service) completions(ctx context.Context, r *pb.GetTaskAttemptCompletionEventsRequestProto) (*pb.GetTaskAttemptCompletionEventsResponseProto, error) {
	j, err := s.find(ctx, r.JobId)
	events := j.completions[min(max(int(r.GetFromEventId()), 0), len(j.completions)):]
	return &pb.GetTaskAttemptCompletionEventsResponseProto{CompletionEvents: events[:min(max(int(r.GetMaxEvents()), 0), len(events))]}, err
}

func (s *Service) find(ctx context.Context, id *pb.JobIdProto) (job, error) {
	j, err := s.load(ctx, id)
	if err == nil && j.report == nil {
		err = fmt.Errorf("there is no history of %s: it has not ended, is too old, or never was", id.GetAppId().Plain().Job())
	}
	return j, err
}

func (s *Service) load(ctx context.Context, jobID *pb.JobIdProto) (job, error) {
	id, caller := jobID.GetAppId().Plain(), rpc.CallFrom(ctx).Principal
	record, err := s.YARN.Find(ctx, id)
	switch {
	case rpc.ClassOf(err) == yarnpb.ClassAppNotFound && caller.Super:
		return s.readHistory(ctx, id, "")
	case rpc.ClassOf(err) == yarnpb.ClassAppNotFound:
		return s.readHistory(ctx, id, caller.User)
	case err != nil:
		return job{}, err
	case record.Kind == store.Native:
		return s.native(ctx, record)
	case record.Outcome == nil:
		return job{}, nil
	}
	j, err := s.readHistory(ctx, id, record.Submitter.User)
	if err == nil && j.report == nil { // its master died, or put the file elsewhere
		j.report = reportOf(record)
	}
	return j, err
}

// reportOf says what YARN knows of a job.
func reportOf(record *store.App) *pb.JobReportProto {
	report := &pb.JobReportProto{
		JobId: pb.NewJobID(record.ID), JobName: &record.Name, User: &record.Submitter.User, JobPriority: yarnpb.NewPriority(record.Priority),
		SubmitTime: &record.Submitted, StartTime: &record.Attempts[0].Started, JobState: new(pb.JobStateProto_J_RUNNING), SetupProgress: new(float32(1)),
	}
	if outcome := record.Outcome; outcome != nil {
		report.JobState, report.Diagnostics, report.FinishTime = new(pb.StateOf(outcome.Status)), &outcome.Diagnostics, &outcome.Time
		report.MapProgress, report.ReduceProgress, report.CleanupProgress = new(float32(1)), new(float32(1)), new(float32(1))
	}
	return report
}
