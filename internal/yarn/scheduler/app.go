package scheduler

import (
	"cmp"
	"slices"
)

type app struct {
	id        string
	submitted int64
	requests  map[uint64]*request // waiting or granted
	levels    []*level            // by priority
}

func (a *app) level(priority int) *level {
	i, found := slices.BinarySearchFunc(a.levels, priority, func(l *level, p int) int { return cmp.Compare(l.priority, p) })
	if !found {
		a.levels = slices.Insert(a.levels, i, &level{priority: priority, local: map[NodeID]*queue{}})
	}
	return a.levels[i]
}

type request struct {
	Request
	app     *app
	node    *node // nil until granted
	dropped bool
}

func (r *request) waiting() bool { return r.node == nil && !r.dropped }

func (r *request) place(n *node) {
	r.node = n
	n.used.MemoryMB += r.Size.MemoryMB
	n.used.VCores += r.Size.VCores
}

func (r *request) drop() {
	if r.node != nil {
		r.node.used.MemoryMB -= r.Size.MemoryMB
		r.node.used.VCores -= r.Size.VCores
	}
	r.dropped = true
	delete(r.app.requests, r.ID)
}

// queue holds requests in order of asking. One that no longer waits is skipped when it reaches the front.
type queue []*request

func (q *queue) front() *request {
	for q != nil && len(*q) > 0 {
		if r := (*q)[0]; r.waiting() {
			return r
		}
		(*q)[0], *q = nil, (*q)[1:]
	}
	return nil
}

// level holds an application's waiting requests of one priority.
type level struct {
	priority int
	anywhere queue
	local    map[NodeID]*queue
}

func (l *level) add(r *request) {
	if !r.Only {
		l.anywhere = append(l.anywhere, r)
	}
	for _, id := range r.Prefer {
		if l.local[id] == nil {
			l.local[id] = new(queue)
		}
		*l.local[id] = append(*l.local[id], r)
	}
}

// match returns the next grant, if there is one. Requests whose input is on a node with room come first.
func (l *level) match(nodes []*node) (*request, *node) {
	if r, n := roomiest(nodes, func(n *node) *request { return l.local[n.ID].front() }); r != nil {
		return r, n
	}
	return roomiest(nodes, func(*node) *request { return l.anywhere.front() })
}

// roomiest picks, of the nodes whose candidate fits, the one with the most free memory, which spreads the load.
func roomiest(nodes []*node, candidate func(*node) *request) (chosen *request, on *node) {
	for _, n := range nodes {
		r := candidate(n)
		if r != nil && r.Size.within(n.free()) && (on == nil || n.free().MemoryMB > on.free().MemoryMB) {
			chosen, on = r, n
		}
	}
	return chosen, on
}
