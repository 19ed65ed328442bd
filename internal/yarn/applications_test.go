//go:build unix

package yarn_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	pb "github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

type submission = pb.ApplicationSubmissionContextProto

func (c *cluster) homeOf(id pb.AppID) (home int) {
	_ = c.Node(c.leader()).Groups()["control"].Read(c.t.Context(), func(r replog.Reader) error {
		for c.ID(home) != store.Find(r, id).Latest().Home {
			home++
		}
		return nil
	})
	return home
}

func TestBadSubmissionsFailWithTheReason(t *testing.T) {
	c := start(t, 1, nil)
	gpu := &pb.ResourceProto{ResourceValueMap: []*pb.ResourceInformationProto{{Key: new("yarn.io/gpu"), Value: new(int64(1))}}}
	for want, bad := range map[string]*submission{
		"the largest has 4096 MB": {Resource: pb.NewResource(4097, 1)},
		"nowhere":                 {Queue: new("nowhere")},
		"yarn.io/gpu":             {Resource: gpu},
		"node label":              {NodeLabelExpression: new("fast")},
		"reservations":            {ReservationId: &pb.ReservationIdProto{}},
		"access list":             {AmContainerSpec: &pb.ContainerLaunchContextProto{Command: []string{"true"}, Application_ACLs: []*pb.ApplicationACLMapProto{{Acl: new(strings.Repeat("a,", 4000))}}}},
		"no command":              {AmContainerSpec: &pb.ContainerLaunchContextProto{}},
		"pass large values":       {AmContainerSpec: shell(strings.Repeat(" ", 2<<20))},
	} {
		if bad.AmContainerSpec == nil {
			bad.AmContainerSpec = shell("true")
		}
		if _, err := c.trySubmit(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	native := call(c, pb.GetNewApplication, c.alice, &pb.GetNewApplicationRequestProto{}).ApplicationId.Plain()
	native.Stamp--
	_, err := pb.SubmitApplication.Call(t.Context(), c.alice, &pb.SubmitApplicationRequestProto{ApplicationSubmissionContext: &submission{ApplicationId: native.Proto(), UnmanagedAm: new(true)}})
	c.refused(err, pb.ClassYarn, "get one with getNewApplication")
	if left := call(c, pb.GetApplications, c.alice, &pb.GetApplicationsRequestProto{}).Applications; len(left) > 0 {
		t.Errorf("they left %v", left)
	}
}

func TestMastersAreTriedAgain(t *testing.T) {
	c := start(t, 1, func(config *node.Config) {
		config.YARN.Settings = conf.Settings{"yarn.resourcemanager.max-completed-applications": "2", "yarn.resourcemanager.am.global.max-attempts": "3"}
	})
	first := c.submit(&submission{AmContainerSpec: shell("echo no good >&2; exit 3"), MaxAppAttempts: new(int32(9))})
	if report := c.await(first, failed, "attempt 3"); !strings.Contains(report.GetDiagnostics(), "code 3") || !strings.Contains(report.GetDiagnostics(), "no good") {
		t.Error(report.GetDiagnostics())
	}

	// A restart is not the master's fault, so it uses up no attempt.
	log := filepath.Join(t.TempDir(), "log")
	second := c.submit(&submission{AmContainerSpec: shell("echo $CONTAINER_ID >>" + log + "; sleep 600"), MaxAppAttempts: new(int32(1))})
	for i, want := range []string{"_01_000001", "_02_000001"} {
		if i > 0 {
			c.Kill(0)
			c.Restart(0)
		}
		c.eventually(func() string {
			started, _ := os.ReadFile(log)
			return unless(strings.Contains(string(started), want), string(started))
		})
	}

	_, err := pb.ForceKillApplication.Call(t.Context(), c.as("bob"), &pb.KillApplicationRequestProto{ApplicationId: second.Proto()})
	c.refused(err, rpc.ClassAccessControl, "belongs to alice")
	seen := call(c, pb.GetApplicationReport, c.as("bob"), &pb.GetApplicationReportRequestProto{ApplicationId: first.Proto()}).ApplicationReport
	if seen.GetUser() != "alice" || seen.Diagnostics != nil {
		t.Errorf("another user sees %v", seen)
	}
	if !call(c, pb.ForceKillApplication, c.alice, &pb.KillApplicationRequestProto{ApplicationId: second.Proto()}).GetIsKillCompleted() {
		c.await(second, killed, "")
	}

	brief := []*pb.ApplicationTimeoutMapProto{{Timeout: new(int64(1))}}
	c.await(c.submit(&submission{AmContainerSpec: shell("sleep 600"), ApplicationTimeouts: brief}), killed, "lifetime of 1s")
	_, err = pb.GetApplicationReport.Call(t.Context(), c.alice, &pb.GetApplicationReportRequestProto{ApplicationId: first.Proto()})
	c.refused(err, pb.ClassAppNotFound, "older than the last 2")
}
