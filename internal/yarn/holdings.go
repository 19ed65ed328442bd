package yarn

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/yarn/manager"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// progressPeriod is how often an attempt's progress goes to the manager, at most.
const progressPeriod = 250 * time.Millisecond

// Request asks for one container: the right to use Size on some node until it is released.
type Request struct {
	ID       uint64 // the caller's choice, never used twice in one attempt
	Size     Resource
	Priority int       // lower numbers are served first
	Prefer   []mesh.ID // where the container's input is
	Racks    []string
	Only     bool // no place but a preferred one will do
}

// holdings are an attempt's requests and containers.
type holdings struct {
	containers map[uint64]*container
	refused    []uint64 // they wait for a node to come back
	avoided    []scheduler.NodeID
	held       Resource
	progress   manager.Progress
	// counted is the time up to which progress holds what was spent, and reported when it was last sent.
	counted, reported time.Time
}

type container struct {
	manager.Container
	granted time.Time
}

func newHoldings(master Resource) holdings {
	return holdings{containers: map[uint64]*container{}, held: master, counted: time.Now()}
}

// hold changes what is held by so many times a size.
func (h *holdings) hold(size Resource, times int) {
	elapsed := time.Since(h.counted).Truncate(time.Millisecond)
	h.counted = h.counted.Add(elapsed)
	h.progress.Spent.MemoryMB += int64(h.held.MemoryMB) * elapsed.Milliseconds()
	h.progress.Spent.VCores += int64(h.held.VCores) * elapsed.Milliseconds()
	h.held = Resource{MemoryMB: h.held.MemoryMB + times*size.MemoryMB, VCores: h.held.VCores + times*size.VCores}
}

func (h *holdings) drop(id uint64) {
	if c := h.containers[id]; c != nil && c.Node != 0 {
		h.hold(c.Size, -1)
	}
	delete(h.containers, id)
}

func nodeIDs(nodes []mesh.ID) (ids []scheduler.NodeID) {
	for _, id := range nodes {
		ids = append(ids, scheduler.NodeID(id))
	}
	return ids
}

// Request queues a request. One that fits nowhere waits until it does, and one that is Lost or Preempted needs no Release.
func (a *App) Request(r Request) {
	c := manager.Container{ID: r.ID, Size: r.Size, Priority: r.Priority, Prefer: nodeIDs(r.Prefer), Racks: r.Racks, Only: r.Only}
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	a.containers[r.ID] = &container{Container: c}
	a.send(manager.Update{Container: &c})
}

// Release gives a container back, or withdraws its request.
func (a *App) Release(id uint64) {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	a.drop(id)
	a.send(manager.Update{Release: &id})
}

// Avoid replaces the list of nodes on which the attempt wants no container.
func (a *App) Avoid(nodes []mesh.ID) {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	a.avoided = nodeIDs(nodes)
	a.send(manager.Update{Avoid: new(a.avoided)})
}

// SetProgress says how far the application has come, from 0 to 1. It is cheap.
func (a *App) SetProgress(fraction float32) {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	if fraction >= 0 { // and so a number
		a.progress.Fraction = min(fraction, 1)
	}
	if time.Since(a.reported) >= progressPeriod {
		a.sendProgress()
	}
}

func (a *App) askAgain() {
	a.service.mu.Lock()
	defer a.service.mu.Unlock()
	for _, id := range a.refused {
		if c := a.containers[id]; c != nil && c.Node == 0 && !a.status.Over {
			a.send(manager.Update{Container: new(c.Container)})
		}
	}
	a.refused = nil
}

// The methods below are called with service.mu held.

func (a *App) sendProgress() {
	a.hold(Resource{}, 0)
	a.reported = time.Now()
	a.send(manager.Update{Progress: new(a.progress)})
}

func (a *App) sendHoldings() {
	a.refused = nil // asking twice could replace a grant that is on its way
	if a.avoided != nil {
		a.send(manager.Update{Avoid: new(a.avoided)})
	}
	for _, id := range slices.Sorted(maps.Keys(a.containers)) {
		a.send(manager.Update{Container: new(a.containers[id].Container)})
	}
}

func (a *App) takeEvent(e *scheduler.Event) {
	c := a.containers[e.Request]
	if c == nil {
		return
	}
	event := Event{Request: e.Request, Kind: e.Kind, Node: mesh.ID(e.Node)}
	switch e.Kind {
	case scheduler.Granted:
		c.Node, c.granted = e.Node, time.Now()
		a.hold(c.Size, 1)
	case scheduler.Refused:
		if a.refused = append(a.refused, e.Request); len(a.refused) == 1 {
			time.AfterFunc(manager.AskAgainAfter, a.askAgain)
		}
		return
	case scheduler.Lost, scheduler.Preempted:
		a.drop(e.Request)
		event.Err = errors.New(e.Reason)
	case scheduler.Warned:
	}
	a.events.Push(event)
}
