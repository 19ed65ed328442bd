package masters

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// maxAddress bounds a master's host name and its URL.
const maxAddress = 2048

func invalid(format string, args ...any) error {
	return rpc.Errorf(yarnpb.ClassInvalidMasterRequest, format, args...)
}

func (m *master) register(ctx context.Context, request *yarnpb.RegisterApplicationMasterRequestProto) (*yarnpb.RegisterApplicationMasterResponseProto, error) {
	if len(request.PlacementConstraints) > 0 {
		return nil, invalid("placement constraints are not supported: name hosts or racks instead")
	}
	if m.last.GetResponseId() != 0 { // until then it may be a call that was sent again
		return nil, invalid("Application Master is already registered : %s", m.app.ID.App)
	}
	m.last = &yarnpb.AllocateResponseProto{}
	m.endpoint = store.Endpoint{Host: manager.Shorten(request.GetHost(), maxAddress), Port: request.GetRpcPort()}
	m.announce(request.TrackingUrl)
	m.app.Announce(m.endpoint)
	m.largest = m.app.Sync(ctx).Largest
	if m.largest == (yarn.Resource{}) {
		return nil, rpc.Errorf(rpc.ClassStandby, "the resource manager does not answer")
	}
	return &yarnpb.RegisterApplicationMasterResponseProto{
		MaximumCapability: yarnpb.NewResource(m.largest.MemoryMB, m.largest.VCores), Queue: new(m.app.Placement().Queue),
		Application_ACLs:       m.submitted.AmContainerSpec.GetApplication_ACLs(),
		SchedulerResourceTypes: []yarnpb.SchedulerResourceTypes{yarnpb.SchedulerResourceTypes_MEMORY, yarnpb.SchedulerResourceTypes_CPU},
	}, nil
}

// announce passes a new tracking URL on.
func (m *master) announce(url *string) {
	if url != nil && *url != "" && *url != m.endpoint.URL {
		m.endpoint.URL = manager.Shorten(*url, maxAddress)
		m.app.Announce(m.endpoint)
	}
}

func (m *master) checkRegistered() error {
	if m.last == nil {
		return rpc.Errorf(yarnpb.ClassNotRegistered, "the master of %s must register first", m.app.ID)
	}
	return nil
}

// allocate answers with all that the manager could grant at once, so a master need not wait for its next call.
func (m *master) allocate(ctx context.Context, request *yarnpb.AllocateRequestProto) (*yarnpb.AllocateResponseProto, error) {
	if err := m.checkRegistered(); err != nil {
		return nil, err
	}
	id := (request.GetResponseId() + 1) & math.MaxInt32
	switch last := m.last.GetResponseId(); {
	case id == last:
		return m.last, nil
	case request.GetResponseId() != last:
		return nil, invalid("Invalid responseId in AllocateRequest from application attempt: %s, expect responseId to be %d, but get %d", m.app.ID, last, request.GetResponseId())
	case len(request.UpdateRequests) > 0:
		return nil, invalid("resizing a container is not supported: release it, and ask for another")
	case len(request.SchedulingRequests) > 0:
		return nil, invalid("scheduling requests are not supported: use resource requests")
	}
	if err := m.takeRequest(request); err != nil {
		return nil, err
	}
	m.announce(request.TrackingUrl)
	m.app.SetProgress(request.GetProgress())
	standing := m.app.Sync(ctx)
	// What once fitted stays valid, and waits for its node to come back.
	m.largest = yarn.Resource{MemoryMB: max(m.largest.MemoryMB, standing.Largest.MemoryMB), VCores: max(m.largest.VCores, standing.Largest.VCores)}
	m.last = m.collect()
	m.last.ResponseId, m.last.Limit = &id, yarnpb.NewResource(standing.Headroom.MemoryMB, standing.Headroom.VCores)
	m.last.NumClusterNodes, m.last.ApplicationPriority = new(int32(len(m.Mesh.Members()))), yarnpb.NewPriority(m.app.Placement().Priority)
	return m.last, nil
}

func (m *master) takeRequest(request *yarnpb.AllocateRequestProto) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.finished {
		if err := m.asks.update(request.Ask, func(r *yarnpb.ResourceRequestProto) (yarn.Resource, error) { return m.Settings.Size(r, m.largest) }); err != nil {
			return err
		}
	}
	for _, released := range request.Release {
		if id := released.Plain(); id.Attempt == m.app.ID && id.Number != manager.MasterContainer {
			m.stop(m.containers[uint64(id.Number)], yarnpb.ExitAborted, "Container released by application")
		}
	}
	m.updateBlacklist(request.BlacklistRequest)
	m.asks.refill()
	return nil
}

// updateBlacklist keeps only the names that stand for some node, so a master cannot grow it without end.
func (m *master) updateBlacklist(change *yarnpb.ResourceBlacklistRequestProto) {
	if len(change.GetBlacklistAdditions())+len(change.GetBlacklistRemovals()) == 0 {
		return
	}
	places := placesOf(m.Mesh.Members())
	for _, name := range change.BlacklistAdditions {
		if places[name] != nil {
			m.avoided[name] = true
		}
	}
	for _, name := range change.BlacklistRemovals {
		delete(m.avoided, name)
	}
	var nodes []mesh.ID
	for _, name := range slices.Sorted(maps.Keys(m.avoided)) {
		nodes = append(nodes, places[name]...)
	}
	m.app.Avoid(nodes)
}

func (m *master) finish(ctx context.Context, request *yarnpb.FinishApplicationMasterRequestProto) (*yarnpb.FinishApplicationMasterResponseProto, error) {
	if err := m.checkRegistered(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	m.finished = true
	m.asks.withdrawAll()
	m.mu.Unlock()
	m.announce(request.TrackingUrl)
	outcome := store.Finished(request.GetFinalApplicationStatus(), manager.Shorten(request.GetDiagnostics(), manager.MaxDiagnostics))
	if m.app.Finish(ctx, outcome) != nil {
		return nil, manager.NoSuchAttempt(m.app.ID)
	}
	grace := tidyingTime
	if m.app.Record.Kind == store.Unmanaged {
		grace = time.Second // for a call that is sent again
	}
	time.AfterFunc(grace, func() { m.end(yarn.Ending{}) })
	return &yarnpb.FinishApplicationMasterResponseProto{IsUnregistered: new(true)}, nil
}
