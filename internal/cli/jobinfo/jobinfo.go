// Package jobinfo is the part of `hyrax job` that looks at jobs, native or Java, as `mapred job` does.
package jobinfo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
	pb "github.com/hyrax-data/hyrax/internal/yarn/history/historypb"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// exitFailed is the status of Apache's tool for any failure.
const exitFailed = 255

type command struct {
	name, arguments, summary string
	counts                   []int // of arguments
	run                      func(*session, []string) error
}

var commands = []command{
	{"list", "[all]", "List the unfinished jobs, or all", []int{0, 1}, (*session).list},
	{"status", "JOB", "Show a job's state and counters", []int{1}, (*session).status},
	{"kill", "JOB", "End a job", []int{1}, (*session).kill},
	{"counters", "JOB", "Show its counters", []int{1}, (*session).counters},
	{"counter", "JOB GROUP NAME", "Print one counter", []int{3}, (*session).counter},
	{"history", "[all] JOB", "Show how a job and its tasks went", []int{1, 2}, (*session).history},
}

func find(name string) int {
	return slices.IndexFunc(commands, func(c command) bool { return c.name == strings.TrimPrefix(name, "-") })
}

// Handles reports whether Run has a command, which may begin with a dash.
func Handles(name string) bool { return find(name) >= 0 }

// PrintCommands lists them.
func PrintCommands(w io.Writer) {
	for _, c := range commands {
		fmt.Fprintf(w, "  %-24s %s\n", c.name+" "+c.arguments, c.summary)
	}
}

// Run takes a command that it Handles and its arguments, and returns the exit code.
func Run(ctx context.Context, env tool.Env, args []string) int {
	c, args := commands[find(args[0])], args[1:]
	if !slices.Contains(c.counts, len(args)) || (strings.HasPrefix(c.arguments, "[all]") && len(args) > c.counts[0] && args[0] != "all") {
		fmt.Fprintf(env.Stderr, "Usage: hyrax job %s %s\n", c.name, c.arguments)
		return exitFailed
	}
	cluster, err := locate.Find(ctx, locate.Options{Cluster: env.Cluster})
	if err == nil {
		s := &session{ctx: ctx, out: env.Stdout, user: cluster.User, cluster: cluster.NewClient(yarnpb.ClientProtocol)}
		defer s.close()
		err = c.run(s, args)
	}
	if err != nil {
		fmt.Fprintf(env.Stderr, "hyrax job %s: %v\n", c.name, err)
		return exitFailed
	}
	return 0
}

type session struct {
	ctx             context.Context
	out             io.Writer
	user            string
	cluster, master *rpc.Client
}

func (s *session) close() {
	_ = s.cluster.Close() // nothing is under way
	if s.master != nil {
		_ = s.master.Close()
	}
}

// job is one that has been found.
type job struct {
	*pb.JobReportProto
	name   string
	source rpc.Caller // that answers for it
}

// open asks the cluster, and for a Java job that is running, its master.
func (s *session) open(name string) (*job, error) {
	id, err := yarnpb.ParseAppID(name)
	if err != nil {
		return nil, err
	}
	j := &job{name: id.Job(), source: s.cluster}
	response, err := pb.GetJobReport.Call(s.ctx, j.source, &pb.GetJobReportRequestProto{JobId: pb.NewJobID(id)})
	if j.JobReportProto = response.GetJobReport(); err != nil || j.JobReportProto != nil {
		return j, err
	}
	found, err := yarnpb.GetApplicationReport.Call(s.ctx, s.cluster, &yarnpb.GetApplicationReportRequestProto{ApplicationId: id.Proto()})
	switch app := found.GetApplicationReport(); {
	case rpc.ClassOf(err) == yarnpb.ClassAppNotFound:
		return nil, fmt.Errorf("could not find job %s: see `hyrax job list all`", j.name)
	case err != nil:
		return nil, err
	case app.GetApplicationType() != pb.AppType:
		return nil, fmt.Errorf("%s is not a MapReduce job: see `hyrax yarn application -status %[1]s`", id)
	case app.GetYarnApplicationState() != yarnpb.YarnApplicationStateProto_RUNNING:
		j.JobReportProto = &pb.JobReportProto{JobId: pb.NewJobID(id), JobName: app.Name, User: app.User, SubmitTime: app.SubmitTime, Diagnostics: app.Diagnostics}
		j.source = rpc.CallerFunc(func(context.Context, string, string, []byte) ([]byte, error) { return nil, nil }) // it has no tasks or counters yet
		return j, nil
	default:
		address := net.JoinHostPort(app.GetHost(), strconv.Itoa(int(app.GetRpcPort())))
		s.master = rpc.NewClient(rpc.ClientConfig{Addresses: []string{address}, Protocol: pb.MasterProtocol, User: s.user, Remedy: "That is the job's master: ask from a machine that reaches it."})
	}
	j.source = rpc.CallerFunc(func(ctx context.Context, _, method string, request []byte) ([]byte, error) {
		return s.master.Invoke(ctx, pb.MasterProtocol, method, request)
	})
	response, err = pb.GetJobReport.Call(s.ctx, j.source, &pb.GetJobReportRequestProto{JobId: pb.NewJobID(id)})
	j.JobReportProto = response.GetJobReport()
	return j, err
}

func (s *session) tasks(j *job, kind pb.TaskTypeProto) ([]*pb.TaskReportProto, error) {
	response, err := pb.GetTaskReports.Call(s.ctx, j.source, &pb.GetTaskReportsRequestProto{JobId: j.GetJobId(), TaskType: &kind})
	return response.GetTaskReports(), err
}

func (s *session) groups(j *job) ([]*pb.StringCounterGroupMapProto, error) {
	response, err := pb.GetCounters.Call(s.ctx, j.source, &pb.GetCountersRequestProto{JobId: j.GetJobId()})
	return response.GetCounters().GetCounterGroups(), err
}

func (s *session) kill(args []string) error {
	id, err := yarnpb.ParseAppID(args[0])
	if err != nil {
		return err
	}
	var response *yarnpb.KillApplicationResponseProto
	for err == nil && !response.GetIsKillCompleted() { // each call waits for a while
		response, err = yarnpb.ForceKillApplication.Call(s.ctx, s.cluster, &yarnpb.KillApplicationRequestProto{ApplicationId: id.Proto()})
	}
	if err != nil {
		return err
	}
	found, err := yarnpb.GetApplicationReport.Call(s.ctx, s.cluster, &yarnpb.GetApplicationReportRequestProto{ApplicationId: id.Proto()})
	if rpc.ClassOf(err) == yarnpb.ClassAppNotFound || (err == nil && found.ApplicationReport.GetYarnApplicationState() == yarnpb.YarnApplicationStateProto_KILLED) {
		_, err = fmt.Fprintln(s.out, "Killed job", id.Job())
		return err
	}
	return errors.Join(err, fmt.Errorf("%s had ended already", id.Job()))
}
