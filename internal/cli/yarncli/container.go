package yarncli

import (
	"cmp"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/names"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

var attemptCommand = command{
	actions: []action{
		{"-status ATTEMPT", "Prints an attempt's report.", attemptStatus},
		{"-list ID", "Lists an application's attempts.", listAttempts},
		{"-fail ATTEMPT", "Ends an attempt as failed, so that the next may start.", failAttempt},
	},
	refused: "clusterId",
}

var containerCommand = command{
	actions: []action{
		{"-status CONTAINER", "Prints a running container's report.", containerStatus},
		{"-list ATTEMPT", "Lists an attempt's running containers.", listContainers},
		{"-signal CONTAINER [COMMAND]", "Sends OUTPUT_THREAD_DUMP, which is the default, GRACEFUL_SHUTDOWN or FORCEFUL_SHUTDOWN.", signalContainer},
	},
	refused: "shell components states version clusterId",
}

func (s *session) attempts(id yarnpb.AppID) ([]*yarnpb.ApplicationAttemptReportProto, error) {
	response, err := call(s, yarnpb.GetApplicationAttempts, &yarnpb.GetApplicationAttemptsRequestProto{ApplicationId: id.Proto()})
	return response.GetApplicationAttempts(), err
}

func masterOf(a *yarnpb.ApplicationAttemptReportProto) string {
	if a.GetAmContainerId() == nil {
		return "N/A"
	}
	return a.AmContainerId.Plain().String()
}

func listAttempts(s *session) error {
	id, err := yarnpb.ParseAppID(s.flags.value("list"))
	if err != nil {
		return err
	}
	attempts, err := s.attempts(id)
	if err != nil {
		return err
	}
	const row = "%30s\t%20s\t%35s\t%35s\n"
	s.printf("Total number of application attempts :%d\n", len(attempts))
	s.printf(row, "ApplicationAttempt-Id", "State", "AM-Container-Id", "Tracking-URL")
	for _, a := range attempts {
		s.printf(row, a.ApplicationAttemptId.Plain(), names.Of(a.GetYarnApplicationAttemptState()), masterOf(a), orNull(a.TrackingUrl))
	}
	return nil
}

func attemptStatus(s *session) error {
	id, err := yarnpb.ParseAttemptID(s.flags.value("status"))
	if err != nil {
		return err
	}
	response, err := call(s, yarnpb.GetApplicationAttemptReport, &yarnpb.GetApplicationAttemptReportRequestProto{ApplicationAttemptId: id.Proto()})
	if err != nil {
		return notFound(err, "AppAttempt", id)
	}
	a := response.GetApplicationAttemptReport()
	s.printf("Application Attempt Report : \n")
	s.fields("ApplicationAttempt-Id", id, "State", names.Of(a.GetYarnApplicationAttemptState()), "AMContainer", masterOf(a),
		"Tracking-URL", a.GetTrackingUrl(), "RPC Port", a.GetRpcPort(), "AM Host", a.GetHost(), "Diagnostics", a.GetDiagnostics())
	return nil
}

func failAttempt(s *session) error {
	id, err := yarnpb.ParseAttemptID(s.flags.value("fail"))
	if err == nil {
		s.printf("Failing attempt %s of application %s\n", id, id.App)
		_, err = call(s, yarnpb.FailApplicationAttempt, &yarnpb.FailApplicationAttemptRequestProto{ApplicationAttemptId: id.Proto()})
	}
	return err
}

func formatTime(t time.Time) string {
	if t.UnixMilli() <= 0 {
		return "N/A"
	}
	return t.Local().Format("Mon Jan 02 15:04:05 -0700 2006")
}

func listContainers(s *session) error {
	id, err := yarnpb.ParseAttemptID(s.flags.value("list"))
	if err != nil {
		return failure{err}
	}
	response, err := call(s, yarnpb.GetContainers, &yarnpb.GetContainersRequestProto{ApplicationAttemptId: id.Proto()})
	if err != nil {
		return err
	}
	const row = "%30s\t%20s\t%20s\t%20s\t%20s\t%20s\t%35s\n"
	s.printf("Total number of containers :%d\n", len(response.Containers))
	s.printf(row, "Container-Id", "Start Time", "Finish Time", "State", "Host", "Node Http Address", "LOG-URL")
	for _, c := range response.Containers {
		s.printf(row, c.ContainerId.Plain(), formatTime(time.UnixMilli(c.GetCreationTime())), formatTime(time.UnixMilli(c.GetFinishTime())),
			names.Of(c.GetContainerState()), c.NodeId.Plain(), cmp.Or(c.GetNodeHttpAddress(), "N/A"), orNull(c.LogUrl))
	}
	return nil
}

func containerStatus(s *session) error {
	id, err := yarnpb.ParseContainerID(s.flags.value("status"))
	if err != nil {
		return err
	}
	response, err := call(s, yarnpb.GetContainerReport, &yarnpb.GetContainerReportRequestProto{ContainerId: id.Proto()})
	if err != nil {
		return notFound(err, "Container", id)
	}
	c := cmp.Or(response.ContainerReport, &yarnpb.ContainerReportProto{})
	s.printf("Container Report : \n")
	s.fields("Container-Id", id, "Start-Time", c.GetCreationTime(), "Finish-Time", c.GetFinishTime(), "State", names.Of(c.GetContainerState()),
		"Execution-Type", "GUARANTEED", "LOG-URL", orNull(c.LogUrl), "Host", c.NodeId.Plain(), "NodeHttpAddress", cmp.Or(c.GetNodeHttpAddress(), "N/A"),
		"ExposedPorts", "", "Diagnostics", orNull(c.DiagnosticsInfo))
	return nil
}

// signal is also a call of the client protocol, which takes it to the container's node.
var signal = rpc.Proto[yarnpb.SignalContainerRequestProto, yarnpb.SignalContainerResponseProto](yarnpb.ClientProtocol, "signalToContainer")

func signalContainer(s *session) error {
	values := slices.Concat(s.flags["signal"], []string{"OUTPUT_THREAD_DUMP"})
	id, err := yarnpb.ParseContainerID(values[0])
	if err != nil {
		return err
	}
	what, known := names.Parse[yarnpb.SignalContainerCommandProto](values[1])
	if !known {
		return misuse("there is no signal %q", values[1])
	}
	s.printf("Signalling container %s\n", id)
	_, err = call(s, signal, &yarnpb.SignalContainerRequestProto{ContainerId: id.Proto(), Command: &what})
	return err
}
