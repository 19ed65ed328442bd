package history

import (
	"context"
	"strings"

	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/task"
	pb "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
)

// frameworkClass is the name by which Java's clients look for the counters of task.FrameworkGroup.
const frameworkClass = "org.apache.hadoop.mapreduce.TaskCounter"

// native describes a job's first stage as its maps, and its last as its reduces. Of tasks it knows only how many are done.
func (s *Service) native(ctx context.Context, record *store.App) (job, error) {
	j := job{report: reportOf(record), counters: &pb.CountersProto{}}
	if !record.Done && !record.Latest().Registered {
		return j, nil
	}
	status, err := jobclient.Attach(s.Clients, jobclient.Ref{Job: record.ID.Job()}).Watch(ctx, 0, 0)
	if err != nil {
		return job{}, err
	}
	if n := len(status.Stages); n > 0 {
		j.report.MapProgress = j.addTasks(pb.TaskTypeProto_MAP, status.Stages[0], status.Ended)
		if j.report.ReduceProgress = j.report.MapProgress; n > 1 {
			j.report.ReduceProgress = j.addTasks(pb.TaskTypeProto_REDUCE, status.Stages[n-1], status.Ended)
		}
	}
	if status.Waiting != "" {
		j.report.Diagnostics = new("It waits for " + status.Waiting)
	}
	for _, c := range status.Counters {
		if c.Group == task.FrameworkGroup {
			j.counters.Add(frameworkClass, c.Group, strings.ToUpper(strings.ReplaceAll(c.Name, " ", "_")), c.Name, c.Value)
		} else {
			j.counters.Add(c.Group, c.Group, c.Name, c.Name, c.Value)
		}
	}
	return j, nil
}

func (j *job) addTasks(kind pb.TaskTypeProto, stage jobclient.StageStatus, ended bool) (progress *float32) {
	for i := range stage.Tasks {
		state, done := pb.TaskStateProto_TS_SCHEDULED, float32(0)
		if i < stage.Done {
			state, done = pb.TaskStateProto_TS_SUCCEEDED, 1
		} else if ended {
			state = pb.TaskStateProto_TS_KILLED
		}
		j.tasks = append(j.tasks, &pb.TaskReportProto{TaskId: taskID{kind, int32(i)}.proto(j.report.JobId), TaskState: &state, Progress: &done, Counters: &pb.CountersProto{}})
	}
	return new(float32(stage.Fraction))
}
