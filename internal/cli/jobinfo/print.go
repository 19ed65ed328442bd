package jobinfo

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/java"
	pb "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const listLine = "%23s\t%20.40s\t%10s\t%14v\t%12s\t%12s\t%10s\t%15v\t%15v\t%8s\t%8s\t%10s\t%10s\n"

var printable = jobclient.Printable

// stateName gives the word that Apache's tool has for a state.
func stateName(state pb.JobStateProto) string {
	switch state {
	case pb.JobStateProto_J_NEW, pb.JobStateProto_J_INITED:
		return "PREP"
	case pb.JobStateProto_J_ERROR:
		return "FAILED"
	default:
		return strings.TrimPrefix(state.String(), "J_")
	}
}

func (s *session) list(args []string) error {
	request := &yarnpb.GetApplicationsRequestProto{ApplicationTypes: []string{pb.AppType}}
	if len(args) == 0 {
		request.ApplicationStates = []yarnpb.YarnApplicationStateProto{yarnpb.YarnApplicationStateProto_ACCEPTED, yarnpb.YarnApplicationStateProto_RUNNING}
	}
	response, err := yarnpb.GetApplications.Call(s.ctx, s.cluster, request)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Total jobs:%d\n", len(response.Applications))
	fmt.Fprintf(s.out, listLine, "JobId", "JobName", "State", "StartTime", "UserName", "Queue", "Priority", "UsedContainers", "RsvdContainers", "UsedMem", "RsvdMem", "NeededMem", "AM info")
	for _, app := range response.Applications {
		state, usage := pb.JobStateProto_J_NEW, app.GetAppResource_Usage()
		if app.GetFinishTime() != 0 {
			state = pb.StateOf(app.GetFinalApplicationStatus())
		} else if app.GetYarnApplicationState() == yarnpb.YarnApplicationStateProto_RUNNING {
			state = pb.JobStateProto_J_RUNNING
		}
		megabytes := func(r *yarnpb.ResourceProto) string { return fmt.Sprint(r.GetMemory(), "M") }
		fmt.Fprintf(s.out, listLine, app.ApplicationId.Plain().Job(), printable(app.GetName()), stateName(state), app.GetStartTime(), app.GetUser(), app.GetQueue(),
			plan.PriorityName(int(app.Priority.GetPriority())), usage.GetNumUsedContainers(), usage.GetNumReservedContainers(),
			megabytes(usage.GetUsedResources()), megabytes(usage.GetReservedResources()), megabytes(usage.GetNeededResources()), printable(app.GetTrackingUrl()))
	}
	return nil
}

func (s *session) status(args []string) error {
	j, err := s.open(args[0])
	if err != nil {
		return err
	}
	maps, err := s.tasks(j, pb.TaskTypeProto_MAP)
	reduces, reducesErr := s.tasks(j, pb.TaskTypeProto_REDUCE)
	if err = cmp.Or(err, reducesErr); err != nil {
		return err
	}
	fraction := func(done float32) string { return java.FormatFloat(float64(done), 32) }
	fmt.Fprintf(s.out, "\nJob: %s\nJob File: %s\nJob Tracking URL : %s\nUber job : %t\nNumber of maps: %d\nNumber of reduces: %d\n", j.name,
		printable(j.GetJobFile()), printable(j.GetTrackingUrl()), j.GetIsUber(), len(maps), len(reduces))
	fmt.Fprintf(s.out, "map() completion: %s\nreduce() completion: %s\nJob state: %s\nretired: false\nreason for failure: %s\n",
		fraction(j.GetMapProgress()), fraction(j.GetReduceProgress()), stateName(j.GetJobState()), cmp.Or(printable(j.GetDiagnostics()), " "))
	return s.printCounters(j)
}

func (s *session) counters(args []string) error {
	j, err := s.open(args[0])
	if err != nil {
		return err
	}
	return s.printCounters(j)
}

func (s *session) printCounters(j *job) error {
	groups, err := s.groups(j)
	if err != nil {
		return err
	}
	var text strings.Builder
	count := 0
	for _, group := range groups {
		fmt.Fprintf(&text, "\t%s\n", printable(group.Value.GetDisplayName()))
		for _, counter := range group.Value.GetCounters() {
			count++
			fmt.Fprintf(&text, "\t\t%s=%d\n", printable(counter.Value.GetDisplayName()), counter.Value.GetValue())
		}
	}
	_, err = fmt.Fprintf(s.out, "Counters: %d\n%s", count, &text)
	return err
}

// counter takes names as Java has them or as they are displayed. One that was never counted is 0.
func (s *session) counter(args []string) error {
	j, err := s.open(args[0])
	if err != nil {
		return err
	}
	groups, err := s.groups(j)
	if err != nil {
		return err
	}
	var value int64
	for _, group := range groups {
		for _, entry := range group.Value.GetCounters() {
			g, c := group.Value, entry.Value
			if (args[1] == g.GetName() || args[1] == g.GetDisplayName()) && (args[2] == c.GetName() || args[2] == c.GetDisplayName()) {
				value = c.GetValue()
			}
		}
	}
	_, err = fmt.Fprintln(s.out, value)
	return err
}

func moment(milliseconds int64) string {
	if milliseconds <= 0 {
		return "-"
	}
	return time.UnixMilli(milliseconds).Format(time.DateTime)
}

func (s *session) history(args []string) error {
	j, err := s.open(args[len(args)-1])
	if err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Hadoop job: %s\nUser: %s\nJobName: %s\nSubmitted At: %s\nLaunched At: %s\nFinished At: %s\nStatus: %s\n", j.name, printable(j.GetUser()),
		printable(j.GetJobName()), moment(j.GetSubmitTime()), moment(j.GetStartTime()), moment(j.GetFinishTime()), stateName(j.GetJobState()))
	if j.GetDiagnostics() != "" {
		fmt.Fprintln(s.out, "Diagnostics:", printable(j.GetDiagnostics()))
	}
	err = s.printCounters(j)
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nTask\tState\tStarted\tFinished\tError")
	for _, kind := range []pb.TaskTypeProto{pb.TaskTypeProto_MAP, pb.TaskTypeProto_REDUCE} {
		tasks, failure := s.tasks(j, kind)
		err = cmp.Or(err, failure)
		for _, task := range tasks {
			problem, _, _ := strings.Cut(strings.Join(task.Diagnostics, "; "), "\n")
			fmt.Fprintf(table, "task%s_%s_%06d\t%s\t%s\t%s\t%s\n", strings.TrimPrefix(j.name, "job"), strings.ToLower(kind.String()[:1]), task.TaskId.GetId(),
				strings.TrimPrefix(task.GetTaskState().String(), "TS_"), moment(task.GetStartTime()), moment(task.GetFinishTime()), printable(problem))
		}
	}
	return errors.Join(err, table.Flush())
}
