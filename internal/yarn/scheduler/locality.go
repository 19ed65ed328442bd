package scheduler

import (
	"slices"
	"time"
)

const (
	// manyNodes gaining room at once wake every parked ask, which is cheaper than asking each about each.
	manyNodes = 32
	// In a cluster fuller than busy, a local grant starts the delay anew. In an emptier one, room
	// would stand idle for it, so an ask is delayed only once.
	busy = 0.9
)

// parking is the state of an ask that will not use the nodes that have room. Its times are on the scheduler's clock.
type parking struct {
	parked   bool
	nearby   bool // its first delay is over
	slot     int  // in the scheduler's list
	parkedAt time.Duration
	wakeAt   time.Duration // zero unless it is parked for a delay
	delayed  time.Duration // spent so far; time in which it is not the ask's turn does not count
}

// clock is always above zero, and cheaper to compare than a time.
func (s *Scheduler) clock() time.Duration { return s.now.Sub(s.origin) }

func pushAt[K comparable](lines *map[K]*line, key K, r *request) {
	if *lines == nil {
		*lines = map[K]*line{}
	}
	l := (*lines)[key]
	if l == nil {
		l = new(line)
		(*lines)[key] = l
	}
	l.push(r)
}

// file enters a request under the places where it would run. The racks of its preferred nodes
// stand in for its preferred racks, unless it insists.
func (s *Scheduler) file(r *request) {
	k, nodes, racks := r.ask, false, false
	for _, id := range r.Prefer {
		n := s.nodes[id]
		if r.Only {
			n = s.node(id) // it may yet join
		} else if n == nil || !n.live || !r.Size.within(n.Capacity) || r.app.avoid[id] {
			continue
		}
		pushAt(&k.onNode, id, r)
		k.nodes.add(n)
		nodes = true
	}
	for _, rack := range r.Racks {
		if r.Only || !nodes && s.racks[rack] != nil {
			pushAt(&k.onRack, rack, r)
			racks = true
		}
	}
	switch {
	case r.Only:
	case nodes || racks:
		k.relaxed.push(r)
	default:
		k.anywhere.push(r)
	}
	s.unpark(k)
}

// unfile drops the lines in which r was the last to wait.
func (s *Scheduler) unfile(k *ask, r *request) {
	for _, id := range r.Prefer {
		if l := k.onNode[id]; l != nil && l.front() == nil {
			delete(k.onNode, id)
			k.nodes.remove(s.nodes[id])
		}
	}
	for _, rack := range r.Racks {
		if k.onRack[rack].front() == nil {
			delete(k.onRack, rack)
		}
	}
}

// match returns the best request of k that has room on a node that it may use now, or nil.
func (s *Scheduler) match(k *ask) (*request, *node) {
	find := func(suits func(*node) bool) *node {
		return s.roomiest(k.size, func(n *node) bool { return suits(n) && !k.app.avoid[n.ID] })
	}
	if len(k.onNode) > 0 {
		if n := find(k.nodes.has); n != nil {
			if s.root.Used.fills(s.total.vector()) > busy {
				k.delayed = 0
			}
			return k.onNode[n.ID].front(), n
		}
	}
	if len(k.onRack) > 0 {
		if n := find(func(n *node) bool { return k.onRack[n.rack.name] != nil }); n != nil {
			return k.onRack[n.rack.name].front(), n
		}
	}
	anyNode := find(func(*node) bool { return true })
	if k.only || anyNode == nil {
		return nil, nil
	}
	if r := k.anywhere.front(); r != nil {
		return r, anyNode
	}
	left := s.config.NodeDelay - k.delayed
	polite := s.wanting > 1 // there is no point in passing up a node that nobody else wants
	if k.nearby = !polite || left <= 0; k.nearby {
		if n := find(func(n *node) bool { return k.nodes.shared(n.rack.set) >= 0 }); n != nil {
			return k.onNode[s.indexed[k.nodes.shared(n.rack.set)].ID].front(), n
		}
		if left += s.config.RackDelay; !polite || left <= 0 {
			return k.relaxed.front(), anyNode
		}
	}
	k.wakeAt = s.clock() + left
	return nil, nil
}

// park sets an ask aside until a node that it might use gains room, or its delay ends.
func (s *Scheduler) park(k *ask) {
	s.dequeue(k)
	k.parked, k.parkedAt, k.slot, s.parked = true, s.clock(), len(s.parked), append(s.parked, k)
	s.noteWaking(k)
}

func (s *Scheduler) noteWaking(k *ask) {
	if k.wakeAt != 0 && (s.wakeAt == 0 || k.wakeAt < s.wakeAt) {
		s.wakeAt = k.wakeAt
	}
}

func (s *Scheduler) unpark(k *ask) {
	if !k.parked {
		return
	}
	last := len(s.parked) - 1
	s.parked[k.slot], s.parked[last].slot = s.parked[last], k.slot
	if s.parked = slices.Delete(s.parked, last, last+1); k.wakeAt != 0 {
		k.delayed += s.clock() - k.parkedAt
	}
	k.parked, k.wakeAt = false, 0
	s.enqueue(k)
}

func (s *Scheduler) wake() {
	now := s.clock()
	if len(s.grown) == 0 && (s.wakeAt == 0 || now < s.wakeAt) {
		return
	}
	s.wakeAt = 0
	for _, k := range slices.Backward(s.parked) {
		if k.wakeAt != 0 && k.wakeAt <= now || len(s.grown) > manyNodes || k.mightUse(s.grown) {
			s.unpark(k)
		}
		s.noteWaking(k)
	}
	for _, n := range s.grown {
		n.grew = false
	}
	s.grown = s.grown[:0]
}

func (k *ask) mightUse(nodes []*node) bool {
	for _, n := range nodes {
		blacklisted := k.wakeAt == 0 && !k.only // nothing else would have parked it
		if k.nodes.has(n) || blacklisted || k.nearby && k.nodes.shared(n.rack.set) >= 0 || len(k.onRack) > 0 && k.onRack[n.rack.name] != nil {
			return true
		}
	}
	return false
}
