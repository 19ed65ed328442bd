package nodemanager

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/keeper"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/mapshuffle"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Serve answers ContainerManagementProtocol. A master may act only on its own application's containers.
func (m *Manager) Serve(server *rpc.Server) {
	yarnpb.StartContainers.Handle(server, m.startContainers)
	yarnpb.StopContainers.Handle(server, m.stopContainers)
	yarnpb.GetContainerStatuses.Handle(server, m.containerStatuses)
	yarnpb.SignalToContainer.Handle(server, m.signalContainer)
	server.HandleProtocol(yarnpb.ContainerProtocol, func(_ context.Context, method string, _ []byte) ([]byte, error) {
		return nil, rpc.Errorf(yarnpb.ClassYarn, "%.100s is not supported: Hyrax does not change a running container, so stop it and ask for a new one", method)
	})
}

func authorize(ctx context.Context, id yarnpb.ContainerID) error {
	if caller := token.Attempt(ctx); caller == (yarnpb.AttemptID{}) || caller.App != id.Attempt.App {
		return auth.Denied("%s does not belong to the application whose NMToken was shown", id)
	}
	return nil
}

func failure(id *yarnpb.ContainerIdProto, err error) *yarnpb.ContainerExceptionMapProto {
	exception := &yarnpb.SerializedExceptionProto{ClassName: new(cmp.Or(rpc.ClassOf(err), yarnpb.ClassYarn)), Message: new(err.Error())}
	return &yarnpb.ContainerExceptionMapProto{ContainerId: id, Exception: exception}
}

func (m *Manager) startContainers(ctx context.Context, request *yarnpb.StartContainersRequestProto) (*yarnpb.StartContainersResponseProto, error) {
	response := &yarnpb.StartContainersResponseProto{ServicesMetaData: []*yarnpb.StringBytesMapProto{{Key: new(mapshuffle.Name), Value: m.shuffle.Metadata()}}}
	for _, start := range request.StartContainerRequest {
		grant, err := token.CheckGrant(m.config.Keys, start.GetContainerToken(), time.Now())
		if err != nil { // there is no id to answer under
			return nil, rpc.Errorf(yarnpb.ClassYarn, "%v", err)
		}
		if err = authorize(ctx, grant.ID); err == nil && grant.Node != m.node {
			err = fmt.Errorf("%s was granted on %s, and this is %s", grant.ID, grant.Node, m.node)
		}
		if err == nil {
			err = m.Launch(grant, start.ContainerLaunchContext)
		}
		if err != nil {
			response.FailedRequests = append(response.FailedRequests, failure(grant.ID.Proto(), err))
		} else {
			response.SucceededRequests = append(response.SucceededRequests, grant.ID.Proto())
		}
	}
	return response, nil
}

// find returns a copy of one of the caller's containers.
func (m *Manager) find(ctx context.Context, id yarnpb.ContainerID) (container, error) {
	if err := authorize(ctx, id); err != nil {
		return container{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.containers[id]; c != nil {
		return *c, nil
	}
	return container{}, rpc.Errorf(yarnpb.ClassYarn, "Container %s is not handled by this NodeManager", id)
}

func (m *Manager) stopContainers(ctx context.Context, request *yarnpb.StopContainersRequestProto) (*yarnpb.StopContainersResponseProto, error) {
	response := new(yarnpb.StopContainersResponseProto)
	for _, id := range request.ContainerId {
		if _, err := m.find(ctx, id.Plain()); err != nil {
			response.FailedRequests = append(response.FailedRequests, failure(id, err))
			continue
		}
		m.Stop(id.Plain(), yarnpb.ExitKilledByMaster, "Container killed by the ApplicationMaster.")
		response.SucceededRequests = append(response.SucceededRequests, id)
	}
	return response, nil
}

func (m *Manager) containerStatuses(ctx context.Context, request *yarnpb.GetContainerStatusesRequestProto) (*yarnpb.GetContainerStatusesResponseProto, error) {
	response := new(yarnpb.GetContainerStatusesResponseProto)
	for _, id := range request.ContainerId {
		c, err := m.find(ctx, id.Plain())
		if err != nil {
			response.FailedRequests = append(response.FailedRequests, failure(id, err))
			continue
		}
		state := yarnpb.ContainerStateProto_C_RUNNING
		if c.status.Ended {
			state = yarnpb.ContainerStateProto_C_COMPLETE
		}
		response.Status = append(response.Status, &yarnpb.ContainerStatusProto{
			ContainerId: id, State: &state, Diagnostics: &c.status.Diagnostics, ExitStatus: new(int32(c.status.ExitStatus)),
			Capability: yarnpb.NewResource(c.status.Grant.MemoryMB, c.status.Grant.VCores),
		})
	}
	return response, nil
}

var signals = map[yarnpb.SignalContainerCommandProto]syscall.Signal{
	yarnpb.SignalContainerCommandProto_OUTPUT_THREAD_DUMP: syscall.SIGQUIT,
	yarnpb.SignalContainerCommandProto_GRACEFUL_SHUTDOWN:  syscall.SIGTERM,
	yarnpb.SignalContainerCommandProto_FORCEFUL_SHUTDOWN:  syscall.SIGKILL,
}

func (m *Manager) signalContainer(ctx context.Context, request *yarnpb.SignalContainerRequestProto) (*yarnpb.SignalContainerResponseProto, error) {
	if err := authorize(ctx, request.ContainerId.Plain()); err != nil {
		return nil, err
	}
	return nil, m.Signal(request.ContainerId.Plain(), request.GetCommand())
}

// Signal sends a signal to a container's processes. As in Hadoop, it does nothing to one that is not running.
func (m *Manager) Signal(id yarnpb.ContainerID, command yarnpb.SignalContainerCommandProto) error {
	signal, known := signals[command]
	if !known {
		return rpc.Errorf(yarnpb.ClassYarn, "the signal command %v is not supported", command)
	}
	var tree *keeper.Tree
	m.mu.Lock()
	if c := m.containers[id]; c != nil {
		tree = c.tree
	}
	m.mu.Unlock()
	if tree != nil {
		tree.Signal(signal)
	}
	return nil
}
