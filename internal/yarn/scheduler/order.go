package scheduler

import (
	"math"
	"slices"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// A lane holds one user's asks of one shape in one leaf. Every limit treats them alike,
// so a limit that stops the first stops them all.
type lane struct {
	standing // in its leaf, with the rank of its first ask
	member   *member
	demand   *demand
	asks     ranking[*ask]
}

// A demand says that lanes of one shape are in or below a queue.
type demand struct {
	shape
	parent *demand
	lanes  int
	open   bool // as the latest descent found
}

func (s *Scheduler) enqueue(k *ask) {
	if k.lane != nil {
		return
	}
	m := k.app.member
	if k.lane = m.lanes[k.shape]; k.lane == nil {
		k.lane = &lane{member: m, demand: s.addDemand(k.app.leaf, k.shape)}
		m.lanes[k.shape] = k.lane
	}
	s.rerankAsk(k)
}

func (s *Scheduler) addDemand(q *queue, want shape) *demand {
	if q == nil {
		return nil
	}
	parent := s.addDemand(q.parent, want)
	i := slices.IndexFunc(q.demands, func(d *demand) bool { return d.shape == want })
	if i < 0 {
		i, q.demands = len(q.demands), append(q.demands, &demand{shape: want, parent: parent})
		s.rerankQueue(q)
	}
	q.demands[i].lanes++
	return q.demands[i]
}

func (s *Scheduler) dequeue(k *ask) {
	l, leaf := k.lane, k.app.leaf
	if l == nil {
		return
	}
	k.lane = nil
	if l.asks.remove(k); len(l.asks) > 0 {
		leaf.lanes.put(l, l.asks[0].rank)
		return
	}
	leaf.lanes.remove(l)
	delete(l.member.lanes, k.shape)
	for q, d := leaf, l.demand; q != nil; q, d = q.parent, d.parent {
		if d.lanes--; d.lanes == 0 {
			q.demands = without(q.demands, d)
			s.rerankQueue(q)
		}
	}
}

// measure turns a load into one number, in megabytes.
func (s *Scheduler) measure(order queues.Order, load Resource) float64 {
	if order != queues.ByDominant || s.total.VCores == 0 {
		return float64(load.MemoryMB)
	}
	return max(float64(load.MemoryMB), float64(load.VCores)*(float64(s.total.MemoryMB)/float64(s.total.VCores)))
}

func (s *Scheduler) rerank(a *app) {
	for _, k := range a.asks {
		if k.lane != nil {
			s.rerankAsk(k)
		}
	}
}

func (s *Scheduler) rerankAsk(k *ask) {
	a := k.app
	r := rank{tier: -s.priority(a), since: a.Submitted, serial: a.serial, priority: k.priority, ask: k.serial}
	if a.leaf.Order != queues.ByArrival {
		r.share = s.measure(a.leaf.Order, a.load())
	}
	k.lane.asks.put(k, r)
	a.leaf.lanes.put(k.lane, k.lane.asks[0].rank)
}

// rerankQueue puts queues below their minimum first, then goes by use for weight.
func (s *Scheduler) rerankQueue(q *queue) {
	if q.parent == nil {
		return
	}
	if len(q.demands) == 0 {
		q.parent.ready.remove(q)
		return
	}
	load := q.load()
	r := rank{tier: 2, share: s.measure(q.parent.Order, load), serial: q.serial}
	if part := load.fills(q.minimum); q.minimum != (vector{}) && part < 1-slack {
		r.tier, r.share = 0, part
	} else if q.Weight > 0 {
		r.tier, r.share = 1, r.share/q.Weight
	}
	r.since = -int64(min(q.Weight, math.MaxInt32) * 1000) // of two that hold nothing, the heavier
	q.parent.ready.put(q, r)
}

// next returns the first ask below q that the limits allow and some node has room for.
//
// Given a rival, it looks past the room that a grant in that leaf would take: on nodes,
// and under the maximum of the rival and its ancestors.
func (s *Scheduler) next(q, rival *queue) *ask {
	open, contested := false, rival != nil && rival.within(q)
	for _, d := range q.demands {
		if d.parent != nil {
			d.open = d.parent.open
		} else {
			d.open = rival != nil || s.hasRoom(d.size)
		}
		d.open = d.open && s.hasTurn(q, d.shape) && (contested || q.holds(d.size, q.claimed))
		open = open || d.open
	}
	if !open {
		return nil
	}
	for _, child := range q.ready {
		if k := s.next(child, rival); k != nil {
			return k
		}
	}
	for _, l := range q.lanes {
		if l.demand.open && s.userMayGrow(q, l.member, l.demand.size) {
			return l.asks[0]
		}
	}
	return nil
}

func (s *Scheduler) grantAll() {
	for {
		s.wake()
		k := s.next(s.root, nil)
		if k == nil {
			return
		}
		r, n := s.match(k)
		if r == nil {
			if s.park(k); k.wakeAt == 0 {
				s.passOver(k)
			}
			continue
		}
		first := k
		if len(s.root.demands) > 1 && s.mayClaim() {
			first = s.next(s.root, k.app.leaf)
		}
		k.passedSince = never
		if s.grant(r, n); first != k {
			s.passOver(first)
		}
	}
}

func (s *Scheduler) grant(r *request, n *node) {
	s.stopWaiting(r)
	s.place(r, n)
	s.report(r, Granted, "")
}
