package scheduler

import (
	"slices"
	"time"
)

const (
	// fewNodes are looked at one by one, rather than through an index.
	fewNodes = 32
	// In a cluster fuller than busy, a local grant starts the delay anew. In an emptier one, room
	// would stand idle for it, so an ask is delayed only once.
	busy = 0.9
)

// file enters a request under the places where it would run.
func (s *Scheduler) file(r *request) {
	k, nodes, racks := r.ask, false, false
	for _, id := range r.Prefer {
		n := s.nodes[id]
		if r.Only {
			n = s.node(id) // it may yet join
		} else if n == nil || !n.live || !r.Size.within(n.Capacity) || r.app.avoid[id] {
			continue
		}
		if k.onNode.push(n, r); !r.Only {
			k.nearby.push(n.rack, r)
		}
		nodes = true
	}
	for _, rack := range r.Racks {
		switch {
		case r.Only:
			k.onRack.push(rack, r)
		case len(s.racks[rack]) == 0:
		case nodes:
			k.nearby.push(rack, r)
		default:
			k.onRack.push(rack, r)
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

// delays returns when k may first use a preferred node's rack, and when any node. An application
// passes up a node only while another is waiting that might use it.
func (s *Scheduler) delays(k *ask) (rack, anywhere time.Time) {
	if s.wanting < 2 {
		return s.now, s.now
	}
	since := k.delayedSince
	if since.IsZero() {
		since = s.now
	}
	rack = since.Add(s.config.NodeDelay)
	return rack, rack.Add(s.config.RackDelay)
}

// match returns the best request of k that has room on a node that it may use now, or nil.
func (s *Scheduler) match(k *ask) (*request, *node) {
	if n := s.localNode(k); n != nil {
		if s.root.Used.fills(s.total.vector()) > busy {
			k.delayedSince = time.Time{}
		}
		return k.onNode[n].front(), n
	}
	if r, n := s.matchRack(k, k.onRack); r != nil {
		return r, n
	}
	anyNode := s.roomiest(k.size, func(n *node) bool { return !k.app.avoid[n.ID] })
	if anyNode == nil {
		return nil, nil
	}
	if r := k.anywhere.front(); r != nil {
		return r, anyNode
	}
	if k.relaxed.front() == nil {
		return nil, nil
	}
	if k.delayedSince.IsZero() {
		k.delayedSince = s.now
	}
	rack, anywhere := s.delays(k)
	if k.wakeAt = rack; s.now.Before(rack) {
		return nil, nil
	}
	if r, n := s.matchRack(k, k.nearby); r != nil {
		return r, n
	}
	if k.wakeAt = anywhere; s.now.Before(anywhere) {
		return nil, nil
	}
	return k.relaxed.front(), anyNode
}

func (s *Scheduler) localNode(k *ask) (best *node) {
	if len(k.onNode) > fewNodes {
		return s.roomiest(k.size, func(n *node) bool { return k.onNode[n].front() != nil && !k.app.avoid[n.ID] })
	}
	for n, waiting := range k.onNode {
		if n.live && k.size.within(n.room) && n.roomier(best) && waiting.front() != nil && !k.app.avoid[n.ID] {
			best = n
		}
	}
	return best
}

func (s *Scheduler) matchRack(k *ask, racks lines[string]) (*request, *node) {
	if len(racks) > 0 {
		if n := s.roomiest(k.size, func(n *node) bool { return racks[n.rack].front() != nil && !k.app.avoid[n.ID] }); n != nil {
			return racks[n.rack].front(), n
		}
	}
	return nil, nil
}

// park sets aside an ask that will not use the nodes that have room, until another gains some or its delay ends.
func (s *Scheduler) park(k *ask) {
	if !k.wakeAt.After(s.now) {
		k.wakeAt = time.Time{}
	}
	s.dequeue(k)
	k.parked, s.parked, s.wakeAt = true, append(s.parked, k), earlier(s.wakeAt, k.wakeAt)
}

func (s *Scheduler) unpark(k *ask) {
	if k.parked {
		s.parked = without(s.parked, k)
		s.resume(k)
	}
}

func (s *Scheduler) resume(k *ask) {
	k.parked, k.wakeAt = false, time.Time{}
	s.enqueue(k)
}

func (s *Scheduler) wake() {
	if len(s.grown) == 0 && (s.wakeAt.IsZero() || s.now.Before(s.wakeAt)) {
		return
	}
	s.wakeAt = time.Time{}
	s.parked = slices.DeleteFunc(s.parked, func(k *ask) bool {
		due := !k.wakeAt.IsZero() && !s.now.Before(k.wakeAt)
		if due || len(s.grown) > fewNodes || slices.ContainsFunc(s.grown, func(n *node) bool { return s.mightUse(k, n) }) {
			s.resume(k)
			return true
		}
		s.wakeAt = earlier(s.wakeAt, k.wakeAt)
		return false
	})
	for _, n := range s.grown {
		n.grew = false
	}
	s.grown = s.grown[:0]
}

func (s *Scheduler) mightUse(k *ask, n *node) bool {
	switch {
	case k.app.avoid[n.ID]:
		return false
	case k.onNode[n].front() != nil || k.onRack[n.rack].front() != nil:
		return true
	case k.wakeAt.IsZero(): // no delay holds it
		return k.anywhere.front() != nil || k.relaxed.front() != nil
	}
	rack, _ := s.delays(k)
	return !s.now.Before(rack) && k.nearby[n.rack].front() != nil
}
