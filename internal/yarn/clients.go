package yarn

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// serveClients answers what this node can, and takes the rest to the manager.
func (s *Service) serveClients() {
	clients := s.config.Clients
	for _, protocol := range []string{yarnpb.ClientProtocol, yarnpb.NativeProtocol} {
		clients.HandleProtocol(protocol, func(ctx context.Context, method string, request []byte) ([]byte, error) {
			return s.manager.Invoke(ctx, protocol, method, request)
		})
	}
	yarnpb.RefreshQueues.Handle(clients, s.refreshQueues)
	yarnpb.GetNewApplication.Handle(clients, s.newApplication)
	yarnpb.GetContainers.Handle(s.AtHome, s.ownContainers)
	yarnpb.GetContainers.Handle(clients, s.containers)
	yarnpb.GetContainerReport.Handle(clients, s.container)
}

func (s *Service) newApplication(ctx context.Context, _ *yarnpb.GetNewApplicationRequestProto) (*yarnpb.GetNewApplicationResponseProto, error) {
	id, err := s.NewID(ctx)
	if err != nil {
		return nil, rpc.Errorf(rpc.ClassStandby, "%v", err)
	}
	id.Stamp++ // see manager.View
	nodes, err := s.Nodes(ctx)
	largest := s.config.Capacity // if no node is usable, the submission says so
	for _, node := range nodes {
		largest = Resource{MemoryMB: max(largest.MemoryMB, node.Capacity.MemoryMB), VCores: max(largest.VCores, node.Capacity.VCores)}
	}
	return &yarnpb.GetNewApplicationResponseProto{ApplicationId: id.Proto(), MaximumCapability: yarnpb.NewResource(largest.MemoryMB, largest.VCores)}, err
}

// HomeOf returns the caller that takes calls to an application's home.
func (s *Service) HomeOf(id yarnpb.AppID) rpc.Caller {
	return rpc.CallerFunc(func(ctx context.Context, protocol, method string, request []byte) ([]byte, error) {
		return s.ToHome(ctx, id, protocol, method, request)
	})
}

func (s *Service) containers(ctx context.Context, request *yarnpb.GetContainersRequestProto) (*yarnpb.GetContainersResponseProto, error) {
	response, err := yarnpb.GetContainers.Call(ctx, s.HomeOf(request.ApplicationAttemptId.Plain().App), request)
	if _, none := errors.AsType[*NoHomeError](err); none {
		return nil, nil
	}
	return response, err
}

func (s *Service) container(ctx context.Context, request *yarnpb.GetContainerReportRequestProto) (*yarnpb.GetContainerReportResponseProto, error) {
	id := request.ContainerId.Plain()
	all, err := s.containers(ctx, &yarnpb.GetContainersRequestProto{ApplicationAttemptId: id.Attempt.Proto()})
	if err != nil {
		return nil, err
	}
	for _, report := range all.GetContainers() {
		if report.ContainerId.Plain() == id {
			return &yarnpb.GetContainerReportResponseProto{ContainerReport: report}, nil
		}
	}
	return nil, rpc.Errorf(yarnpb.ClassContainerNotFound, "Container with id '%s' doesn't exist in RM, or has ended", id)
}

func (s *Service) ownContainers(_ context.Context, request *yarnpb.GetContainersRequestProto) (*yarnpb.GetContainersResponseProto, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, response := s.apps[request.ApplicationAttemptId.Plain()], &yarnpb.GetContainersResponseProto{}
	if a == nil {
		return response, nil
	}
	add := func(number uint64, node mesh.ID, size Resource, priority int, created int64) {
		member, _ := s.config.Mesh.Member(node)
		response.Containers = append(response.Containers, &yarnpb.ContainerReportProto{
			ContainerId: a.ContainerID(number).Proto(), NodeId: manager.NodeID(member), NodeHttpAddress: new("http://" + manager.WebAddress(member)),
			Resource: yarnpb.NewResource(size.MemoryMB, size.VCores), Priority: yarnpb.NewPriority(priority), CreationTime: &created,
			ContainerState: new(yarnpb.ContainerStateProto_C_RUNNING),
		})
	}
	if a.Record.Kind == store.Managed {
		add(manager.MasterContainer, s.config.Mesh.Self(), a.Record.Master, 0, a.Record.Latest().Started)
	}
	for _, id := range slices.Sorted(maps.Keys(a.containers)) {
		if c := a.containers[id]; c.Node != 0 {
			add(id, mesh.ID(c.Node), c.Size, c.Priority, c.granted.UnixMilli())
		}
	}
	return response, nil
}

// ContainerID names the container that a request is granted.
func (a *App) ContainerID(request uint64) yarnpb.ContainerID {
	return yarnpb.ContainerID{Attempt: a.ID, Number: int64(request)}
}

// NodeOfOwn returns the node of a container that belongs to the caller in ctx, who may also be the superuser.
func (s *Service) NodeOfOwn(ctx context.Context, id *yarnpb.ContainerIdProto) (string, error) {
	record, err := s.Find(ctx, id.Plain().Attempt.App)
	if err != nil {
		return "", err
	}
	if caller := rpc.CallFrom(ctx).Principal; caller.User != record.Submitter.User && !caller.Super {
		return "", rpc.Errorf(rpc.ClassAccessControl, "%s belongs to another user than %s", id.Plain(), caller.User)
	}
	response, err := s.container(ctx, &yarnpb.GetContainerReportRequestProto{ContainerId: id})
	return response.GetContainerReport().GetNodeId().Plain(), err
}
