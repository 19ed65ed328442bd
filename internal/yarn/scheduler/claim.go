package scheduler

import (
	"fmt"
	"time"
)

const (
	// claimAfter is how long an ask is passed over before room is kept for it.
	claimAfter = time.Second
	// firstPatience is how long room is first kept. It must lapse, since the containers in the way
	// may be waiting for the very requests that it shuts out.
	firstPatience = 10 * time.Second
)

var never time.Time

// A claim keeps room for one request, on a node and under its queues' maximums, as containers end.
// Without it a stream of small requests would starve a large one.
type claim struct {
	request  *request
	node     *node
	until    time.Time
	preempts bool
	victims  []*request // ended at until, if they are still in the way
}

// mayClaim keeps most nodes open to everyone.
func (s *Scheduler) mayClaim() bool { return len(s.claims) <= len(s.live)/10 }

// passOver notes that k had the turn but no room.
func (s *Scheduler) passOver(k *ask) {
	if k == nil || k.count == 0 {
		return
	}
	if k.passedSince.IsZero() {
		k.passedSince = s.now
	}
	if s.now.Sub(k.passedSince) < claimAfter || !s.mayClaim() {
		return
	}
	r := k.unclaimed()
	if full := k.app.leaf.full(k.size); r == nil || full != nil && full.claimed != (Resource{}) {
		return
	}
	var best *node
	var least float64
	for _, n := range s.live {
		if n.claimed != (Resource{}) || s.now.Before(n.restUntil) || !r.allows(n) || !k.size.within(n.Capacity.minus(Resource{MemoryMB: n.masterMB})) {
			continue
		}
		if lacks := k.size.minus(n.room).fills(k.size.vector()); best == nil || lacks < least {
			best, least = n, lacks
		}
	}
	if best == nil {
		k.passedSince = s.now // which spaces out the searches
		return
	}
	s.addClaim(&claim{request: r, node: best, until: s.now.Add(best.patience())})
}

func (n *node) patience() time.Duration { return firstPatience << min(n.lapses, 16) }

func (k *ask) unclaimed() *request {
	k.all.front()
	for _, r := range k.all {
		if r.waiting() && r.claim == nil {
			return r
		}
	}
	return nil
}

func (s *Scheduler) addClaim(c *claim) {
	c.request.claim, s.claims = c, append(s.claims, c)
	s.chargeOn(c.node, c.request.app, tally{claimed: c.request.Size}, 1)
}

func (s *Scheduler) dropClaim(c *claim) {
	for len(c.victims) > 0 {
		s.reprieve(c.victims[0])
	}
	c.request.claim, s.claims = nil, without(s.claims, c)
	s.chargeOn(c.node, c.request.app, tally{claimed: c.request.Size}, -1)
}

func (s *Scheduler) dropClaims(doomed func(*claim) bool) {
	for i := len(s.claims) - 1; i >= 0; i-- {
		if doomed(s.claims[i]) {
			s.dropClaim(s.claims[i])
		}
	}
}

func (s *Scheduler) serveClaims() {
	for i := 0; i < len(s.claims); {
		c := s.claims[i]
		if s.serve(c); c.request.claim == c {
			i++
		}
	}
}

func (s *Scheduler) serve(c *claim) {
	r, due := c.request, !s.now.Before(c.until)
	if !s.mayGrow(r.ask) {
		s.dropClaim(c)
		return
	}
	n := s.roomFor(c)
	for n == nil && due && len(c.victims) > 0 {
		s.end(c.victims[0], Preempted, fmt.Sprintf("preempted for %s, which had less than its share in the queue %s", r.app.ID, r.app.leaf.path))
		n = s.roomFor(c)
	}
	switch {
	case n != nil:
		c.node.lapses = 0
		s.grant(r, n)
	case due:
		if !c.preempts {
			c.node.restUntil = s.now.Add(c.node.patience())
			c.node.lapses++
			r.ask.passedSince = c.node.restUntil
		}
		s.dropClaim(c)
	}
}

// roomFor returns a node on which the claim's request can be granted now, or nil.
func (s *Scheduler) roomFor(c *claim) *node {
	r := c.request
	for q := r.app.leaf; q != nil; q = q.parent {
		if !q.holds(r.Size, Resource{}) {
			return nil
		}
	}
	if r.Size.within(c.node.free()) {
		return c.node
	}
	return s.roomiest(r.Size, r.allows)
}
