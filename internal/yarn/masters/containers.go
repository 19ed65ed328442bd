package masters

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/token"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// container is one that the master has been given, and that has not ended.
type container struct {
	id        uint64
	node      mesh.ID
	size      yarn.Resource
	started   bool
	warned    bool // of preemption
	unstarted *time.Timer
}

func (m *master) onEvent(event yarn.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, c := m.asks.open[event.Request], m.containers[event.Request]
	switch {
	case event.Killed != nil:
		m.end(yarn.Ending{Outcome: store.Killed(event.Killed.Error())})
	case event.Dismissed != nil:
		m.fail(false, "%v", event.Dismissed)
	case r != nil && event.Kind == scheduler.Granted:
		r.granted = true
		m.undelivered[r.id] = event.Node
	case r != nil && event.Kind != scheduler.Warned: // the master never hears of it
		delete(m.undelivered, r.id)
		m.asks.close(r, false)
	case c != nil && event.Kind == scheduler.Warned:
		c.warned = true
	case c != nil && event.Kind == scheduler.Preempted:
		m.stop(c, yarnpb.ExitPreempted, "Container preempted by scheduler: "+event.Err.Error())
	case c != nil && event.Kind == scheduler.Lost:
		m.loseNode(m.links[c.node], event.Err)
	}
}

// collect returns what the master has yet to hear.
func (m *master) collect() *yarnpb.AllocateResponseProto {
	m.mu.Lock()
	defer m.mu.Unlock()
	response := m.next
	m.next = &yarnpb.AllocateResponseProto{}
	if m.links == nil {
		return response
	}
	for _, id := range slices.Sorted(maps.Keys(m.undelivered)) {
		m.deliver(m.asks.open[id], m.undelivered[id], response)
	}
	clear(m.undelivered)
	var threatened []*yarnpb.PreemptionContainerProto
	for _, c := range m.containers {
		if c.warned {
			threatened = append(threatened, &yarnpb.PreemptionContainerProto{Id: m.app.ContainerID(c.id).Proto()})
		}
	}
	if threatened != nil {
		response.Preempt = &yarnpb.PreemptionMessageProto{StrictContract: &yarnpb.StrictPreemptionContractProto{Container: threatened}}
	}
	return response
}

// The methods below are called with mu held.

func (m *master) deliver(r *request, node mesh.ID, response *yarnpb.AllocateResponseProto) {
	m.asks.close(r, true)
	member, _ := m.Mesh.Member(node)
	grant := m.grant(m.track(r.id, node, r.ask.size))
	grant.Priority, grant.AllocationID = r.ask.priority, r.ask.allocation
	response.AllocatedContainers = append(response.AllocatedContainers, &yarnpb.ContainerProto{
		Id: grant.ID.Proto(), NodeId: manager.NodeID(member), NodeHttpAddress: new(manager.WebAddress(member)), ContainerToken: grant.Sign(m.Keys),
		Resource: yarnpb.NewResource(grant.MemoryMB, grant.VCores), Priority: yarnpb.NewPriority(grant.Priority), AllocationRequestId: &grant.AllocationID,
	})
	if !m.introduced[node] {
		m.introduced[node] = true
		pass := token.ForNode(m.Keys, m.app.ID, manager.NodeID(member), grant.Submitter.User)
		response.NmTokens = append(response.NmTokens, &yarnpb.NMTokenProto{NodeId: manager.NodeID(member), Token: token.Proto(pass)})
	}
}

func (m *master) grant(c *container) token.Grant {
	member, _ := m.Mesh.Member(c.node)
	return token.Grant{
		ID: m.app.ContainerID(c.id), Node: member.Address(mesh.Containers).String(), MemoryMB: c.size.MemoryMB, VCores: c.size.VCores,
		Submitter: m.app.Record.Submitter, Expires: time.Now().Add(m.Settings.StartLimit), AllocationID: -1,
		IncludeLogs: m.submitted.LogAggregationContext.GetIncludePattern(), ExcludeLogs: m.submitted.LogAggregationContext.GetExcludePattern(),
	}
}

func (m *master) track(id uint64, node mesh.ID, size yarn.Resource) *container {
	c := &container{id: id, node: node, size: size}
	c.unstarted = time.AfterFunc(m.Settings.StartLimit, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if !c.started && m.containers[id] == c {
			m.stop(c, yarnpb.ExitAborted, fmt.Sprintf("Container expired since it was not started within %v", m.Settings.StartLimit))
		}
	})
	m.containers[id] = c
	m.linkTo(node)
	return c
}

// stop leaves a running container its resources until its node says that it has ended.
func (m *master) stop(c *container, exitStatus int, why string) {
	if c == nil || m.links == nil {
		return
	}
	m.links[c.node].orders.Push(order{Stop: &report{m.app.ContainerID(c.id), true, exitStatus, why}})
	if !c.started {
		m.complete(c, exitStatus, why)
	}
}

func (m *master) onReport(l *link, r *report) {
	switch c := m.containers[uint64(r.ID.Number)]; {
	case m.links[l.node] != l:
	case c == nil && !r.Ended:
		l.orders.Push(order{Stop: &report{r.ID, true, yarnpb.ExitAborted, "Container was given up before it started"}})
	case c != nil && !r.Ended:
		c.started = true
	case c != nil:
		m.complete(c, r.ExitStatus, r.Diagnostics)
	}
}

func (m *master) complete(c *container, exitStatus int, diagnostics string) {
	c.unstarted.Stop()
	delete(m.containers, c.id)
	if c.id == manager.MasterContainer {
		m.onMasterExit(exitStatus, diagnostics)
		return
	}
	m.app.Release(c.id)
	m.next.CompletedContainerStatuses = append(m.next.CompletedContainerStatuses, &yarnpb.ContainerStatusProto{
		ContainerId: m.app.ContainerID(c.id).Proto(), State: new(yarnpb.ContainerStateProto_C_COMPLETE), ExitStatus: new(int32(exitStatus)), Diagnostics: &diagnostics,
	})
}

// loseNode gives up all that a link's node has of the attempt, which includes what ended containers left there.
// A later grant there starts afresh.
func (m *master) loseNode(l *link, cause error) {
	if l == nil || m.links[l.node] != l {
		return
	}
	delete(m.links, l.node)
	l.hangUp()
	member, _ := m.Mesh.Member(l.node)
	why := fmt.Sprintf("Container released on a *lost* node, %s: %v", member.Address(mesh.Containers), cause)
	for _, c := range m.containers {
		if c.node == l.node {
			m.complete(c, yarnpb.ExitAborted, why)
		}
	}
	m.next.UpdatedNodes = append(m.next.UpdatedNodes, &yarnpb.NodeReportProto{
		NodeId: manager.NodeID(member), HttpAddress: new(manager.WebAddress(member)), RackName: new(member.Location()),
		NodeState: new(yarnpb.NodeStateProto_NS_LOST), NodeUpdateType: new(yarnpb.NodeUpdateTypeProto_NODE_UNUSABLE),
	})
}
