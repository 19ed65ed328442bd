package scheduler

import (
	"slices"
	"time"
)

type request struct {
	Request
	app   *app
	ask   *ask   // while it waits
	node  *node  // once granted
	claim *claim // that keeps room for it while it waits, or wants its room once granted
}

func (r *request) waiting() bool { return r.ask != nil }

func (r *request) allows(n *node) bool {
	return !r.app.avoid[n.ID] && (!r.Only || slices.Contains(r.Prefer, n.ID) || slices.Contains(r.Racks, n.rack.name))
}

// A line holds requests in order of asking. One that no longer waits is dropped later.
type line []*request

func (l *line) front() *request {
	for l != nil && len(*l) > 0 {
		if r := (*l)[0]; r.waiting() {
			return r
		}
		(*l)[0], *l = nil, (*l)[1:]
	}
	return nil
}

func (l *line) push(r *request) {
	if len(*l) == cap(*l) {
		*l = slices.DeleteFunc(*l, func(r *request) bool { return !r.waiting() })
		*l = slices.Grow(*l, len(*l))
	}
	*l = append(*l, r)
}

// A shape is all that limits need to know of a request.
type shape struct {
	size   Resource
	master bool
}

// An ask holds an application's waiting requests of one priority and shape, which all insist on their places or all do not.
type ask struct {
	standing // in its lane
	shape
	app      *app
	priority int
	serial   uint64
	count    int
	lane     *lane // nil while it is parked, or its application does not run

	only bool

	all      line
	anywhere line    // those with no preference worth waiting for
	relaxed  line    // those that go anywhere after the delays
	nodes    nodeSet // that have a line in onNode
	onNode   map[NodeID]*line
	onRack   map[string]*line

	parking
	passedSince time.Time // when a request behind it was first served
}

func (s *Scheduler) await(r *request) {
	a, want := r.app, shape{r.Size, r.Master}
	i := slices.IndexFunc(a.asks, func(k *ask) bool { return k.priority == r.Priority && k.shape == want && k.only == r.Only })
	if i < 0 {
		i, a.asks = len(a.asks), append(a.asks, &ask{shape: want, app: a, priority: r.Priority, only: r.Only, serial: s.nextSerial()})
		if a.admitted {
			s.enqueue(a.asks[i])
			s.setWanting(a, true)
		}
	}
	r.ask = a.asks[i]
	r.ask.count++
	r.ask.all.push(r)
	s.charge(a, &tally{Pending: r.Size, PendingContainers: 1}, 1)
}

func (s *Scheduler) stopWaiting(r *request) {
	if r.claim != nil {
		s.dropClaim(r.claim)
	}
	a, k := r.app, r.ask
	r.ask = nil
	s.unfile(k, r)
	s.charge(a, &tally{Pending: r.Size, PendingContainers: 1}, -1)
	if k.count--; k.count == 0 {
		s.unpark(k)
		s.dequeue(k)
		a.asks = without(a.asks, k)
		s.setWanting(a, a.admitted && len(a.asks) > 0)
	}
}

func (r *request) holding() tally {
	t := tally{Used: r.Size, Containers: 1}
	if r.Master {
		t.masters, t.masterMB = 1, r.Size.MemoryMB
	}
	return t
}

// chargeOn is charge for a change that a node shares.
func (s *Scheduler) chargeOn(n *node, a *app, change tally, sign int) {
	s.charge(a, &change, sign)
	n.add(&change, sign)
	s.shelve(n)
}

func (s *Scheduler) place(r *request, n *node) {
	r.node, n.containers = n, append(n.containers, r)
	s.chargeOn(n, r.app, r.holding(), 1)
}

func (s *Scheduler) drop(r *request) {
	delete(r.app.requests, r.ID)
	if r.waiting() {
		s.stopWaiting(r)
		return
	}
	s.reprieve(r)
	r.node.containers = without(r.node.containers, r)
	s.chargeOn(r.node, r.app, r.holding(), -1)
	r.node = nil
}
