//go:build unix

package yarn_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/node"
	"github.com/hyrax-data/hyrax/internal/node/nodetest"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn"
	pb "github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	running  = pb.YarnApplicationStateProto_RUNNING
	finished = pb.YarnApplicationStateProto_FINISHED
	failed   = pb.YarnApplicationStateProto_FAILED
	killed   = pb.YarnApplicationStateProto_KILLED
)

type cluster struct {
	*nodetest.Cluster
	t     *testing.T
	nodes int
	alice rpc.Caller
}

// start gives each node 4 GB and one core.
func start(t *testing.T, nodes int, configure func(*node.Config)) *cluster {
	t.Parallel()
	c := &cluster{t: t, nodes: nodes, Cluster: nodetest.Start(t, nodetest.Options{Nodes: nodes, Configure: func(_ int, config *node.Config) {
		if config.Capacity = (yarn.Resource{MemoryMB: 4096, VCores: 1}); configure != nil {
			configure(config)
		}
	}})}
	c.alice = c.as("alice")
	return c
}

func (c *cluster) connect(config rpc.ClientConfig) rpc.Caller {
	config.Retry = true
	client := rpc.NewClient(config)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (c *cluster) as(user string) rpc.Caller {
	return c.connect(rpc.ClientConfig{Addresses: strings.Split(c.Address(), ","), Protocol: pb.ClientProtocol, User: user})
}

func call[Req, Resp any](c *cluster, method rpc.Method[Req, Resp], caller rpc.Caller, request *Req) *Resp {
	c.t.Helper()
	response, err := method.Call(c.t.Context(), caller, request)
	if err != nil {
		c.t.Fatalf("%s: %v", method.Name, err)
	}
	return response
}

func (c *cluster) refused(err error, class, text string) {
	c.t.Helper()
	if rpc.ClassOf(err) != class || !strings.Contains(err.Error(), text) {
		c.t.Errorf("got %s: %v, want %s with %q", rpc.ClassOf(err), err, class, text)
	}
}

// eventually polls until check returns "".
func (c *cluster) eventually(check func() string) {
	c.t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if problem := check(); problem == "" {
			return
		} else if time.Now().After(end) {
			c.t.Fatal(problem)
		}
	}
}

func unless(fine bool, got ...any) string {
	if fine {
		return ""
	}
	return fmt.Sprintln("it stays at", got)
}

func shell(command string) *pb.ContainerLaunchContextProto {
	return &pb.ContainerLaunchContextProto{Command: []string{command}}
}

func (c *cluster) trySubmit(s *pb.ApplicationSubmissionContextProto) (pb.AppID, error) {
	s.ApplicationId = call(c, pb.GetNewApplication, c.alice, &pb.GetNewApplicationRequestProto{}).ApplicationId
	_, err := pb.SubmitApplication.Call(c.t.Context(), c.alice, &pb.SubmitApplicationRequestProto{ApplicationSubmissionContext: s})
	return s.ApplicationId.Plain(), err
}

func (c *cluster) submit(s *pb.ApplicationSubmissionContextProto) pb.AppID {
	c.t.Helper()
	id, err := c.trySubmit(s)
	if err != nil {
		c.t.Fatal(err)
	}
	return id
}

func (c *cluster) report(id pb.AppID) *pb.ApplicationReportProto {
	return call(c, pb.GetApplicationReport, c.alice, &pb.GetApplicationReportRequestProto{ApplicationId: id.Proto()}).ApplicationReport
}

func (c *cluster) await(id pb.AppID, state pb.YarnApplicationStateProto, diagnostics string) (report *pb.ApplicationReportProto) {
	c.t.Helper()
	c.eventually(func() string {
		report = c.report(id)
		return unless(report.GetYarnApplicationState() == state && strings.Contains(report.GetDiagnostics(), diagnostics), report)
	})
	return report
}

func (c *cluster) leader() int {
	for i := range c.nodes {
		if n := c.Node(i); n != nil && n.Groups()["control"].Status().Leader == c.ID(i) {
			return i
		}
	}
	return -1
}

// nodeOf returns the node that listens for containers at an id.
func (c *cluster) nodeOf(id *pb.NodeIdProto) int {
	for _, member := range c.Node(c.leader()).Roster().Members {
		for i := range c.nodes {
			if member.ID == c.ID(i) && member.Address("yarn-containers").String() == id.Plain() {
				return i
			}
		}
	}
	return -1
}

// master plays an unmanaged application's master.
type master struct {
	*cluster
	id      pb.AppID
	manager rpc.Caller
	last    int32
	nodes   map[string]rpc.Caller
	granted []*pb.ContainerProto
	ended   map[pb.ContainerID]int32
	lost    []string
}

func plain(t *pb.TokenProto) *auth.Token {
	return &auth.Token{Identifier: t.Identifier, Password: t.Password, Kind: t.GetKind()}
}

func (c *cluster) startMaster(queue string) *master {
	m := &master{cluster: c, id: c.submit(&pb.ApplicationSubmissionContextProto{UnmanagedAm: new(true), Queue: &queue}), nodes: map[string]rpc.Caller{}, ended: map[pb.ContainerID]int32{}}
	var token *pb.TokenProto
	c.eventually(func() string {
		token = c.report(m.id).AmRmToken
		return unless(token != nil, "no token")
	})
	var addresses []string
	for _, manager := range c.Node(0).Status().YARN {
		addresses = append(addresses, manager.Masters)
	}
	m.manager = c.connect(rpc.ClientConfig{Addresses: addresses, Protocol: pb.MasterProtocol, Token: plain(token)})
	call(c, pb.RegisterApplicationMaster, m.manager, &pb.RegisterApplicationMasterRequestProto{Host: new("here")})
	return m
}

func ask(count int32, memoryMB int) *pb.AllocateRequestProto {
	return &pb.AllocateRequestProto{Ask: []*pb.ResourceRequestProto{{ResourceName: new(pb.Anywhere), NumContainers: &count, Capability: pb.NewResource(memoryMB, 1)}}}
}

func (m *master) tryAllocate(ctx context.Context, request *pb.AllocateRequestProto) error {
	request.ResponseId = new(m.last)
	response, err := pb.Allocate.Call(ctx, m.manager, request)
	if err != nil {
		return err
	}
	m.last, m.granted = response.GetResponseId(), append(m.granted, response.AllocatedContainers...)
	for _, pass := range response.NmTokens {
		m.nodes[pass.NodeId.Plain()] = m.connect(rpc.ClientConfig{Addresses: []string{pass.NodeId.Plain()}, Protocol: pb.ContainerProtocol, Token: plain(pass.Token)})
	}
	for _, status := range response.CompletedContainerStatuses {
		m.ended[status.ContainerId.Plain()] = status.GetExitStatus()
	}
	for _, node := range response.UpdatedNodes {
		m.lost = append(m.lost, node.NodeId.Plain())
	}
	return nil
}

func (m *master) allocate(request *pb.AllocateRequestProto) {
	m.t.Helper()
	if err := m.tryAllocate(m.t.Context(), request); err != nil {
		m.t.Fatal(err)
	}
}

// until calls the manager until a condition holds.
func (m *master) until(holds func() bool) {
	m.t.Helper()
	m.eventually(func() string {
		m.allocate(&pb.AllocateRequestProto{})
		return unless(holds(), len(m.granted), m.ended, m.lost)
	})
}

func (m *master) run(container *pb.ContainerProto, command string) {
	m.t.Helper()
	request := &pb.StartContainersRequestProto{StartContainerRequest: []*pb.StartContainerRequestProto{{ContainerToken: container.ContainerToken, ContainerLaunchContext: shell(command)}}}
	if response := call(m.cluster, pb.StartContainers, m.nodes[container.NodeId.Plain()], request); len(response.FailedRequests) > 0 {
		m.t.Fatal(response)
	}
}
