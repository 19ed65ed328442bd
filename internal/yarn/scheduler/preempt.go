package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

const (
	preemptEvery = time.Second
	// maxPreempting bounds the claims that every Schedule looks at.
	maxPreempting = 256
)

// preempt claims room for those who have long had less than their share, and reports whether it did.
// A taker stays within its share and a giver keeps at least its own, so nothing is ever taken back.
func (s *Scheduler) preempt() bool {
	if !s.config.Preemption.Enabled || s.now.Before(s.preemptAt) {
		return false
	}
	s.preemptAt = s.now.Add(preemptEvery)
	before := len(s.claims)
	wanting := map[*queue][]*ask{}
	for _, a := range s.apps {
		if a.wanting {
			wanting[a.leaf] = append(wanting[a.leaf], a.asks...)
		}
	}
	full := s.root.Used.fills(s.total.vector()) >= s.config.Preemption.Utilization
	s.root.walk(func(leaf *queue) {
		asks := wanting[leaf]
		if !full || asks == nil {
			leaf.belowMin, leaf.belowShare = never, never
			return
		}
		slices.SortFunc(asks, func(a, b *ask) int { return a.rank.compare(&b.rank) })
		s.preemptForQueue(leaf, asks)
		if s.config.Preemption.WithinQueues && leaf.Order != queues.ByArrival {
			s.preemptForApps(leaf, asks)
		}
	})
	return len(s.claims) > before
}

// lasted tracks since when a condition has held, and reports whether that is timeout or longer.
func (s *Scheduler) lasted(since *time.Time, holds bool, timeout time.Duration) bool {
	if !holds {
		*since = never
	} else if since.IsZero() {
		*since = s.now
	}
	return holds && s.now.Sub(*since) >= timeout
}

func (s *Scheduler) preemptForQueue(leaf *queue, asks []*ask) {
	fair := s.fairShare(leaf)
	promised := vector{min(leaf.minimum[0], fair[0]), min(leaf.minimum[1], fair[1])}
	forMin := s.lasted(&leaf.belowMin, promised != vector{} && leaf.Used.fills(promised) < 1-slack, leaf.MinTimeout)
	forShare := s.lasted(&leaf.belowShare, fair != vector{} && leaf.Used.fills(fair) < leaf.FairThreshold-slack, leaf.FairTimeout)
	gives := func(victim *request) bool {
		from := victim.app.leaf
		return from != leaf && spares(&from.tally, victim, s.fairShare(from))
	}
	for _, k := range asks {
		for leaf.load().plus(k.size).fills(fair) <= 1+slack && k.claimable() &&
			(forMin && leaf.load().fills(promised) < 1-slack || forShare && leaf.load().fills(fair) < leaf.FairThreshold-slack) {
			if !s.preemptFor(k, gives) {
				return
			}
		}
	}
}

func (s *Scheduler) preemptForApps(leaf *queue, asks []*ask) {
	fair := s.fairShare(leaf)
	fair = vector{fair[0] / float64(leaf.running), fair[1] / float64(leaf.running)}
	hopeless := false
	for _, k := range asks {
		a := k.app
		starved := s.lasted(&a.starvedSince, fair != vector{} && a.Used.fills(fair) < leaf.FairThreshold-slack, leaf.FairTimeout)
		for starved && !hopeless && k.claimable() && a.load().fills(fair) < leaf.FairThreshold-slack && a.load().plus(k.size).fills(fair) <= 1+slack {
			hopeless = !s.preemptFor(k, func(victim *request) bool {
				from := victim.app
				return from.leaf == leaf && from != a && s.priority(from) <= s.priority(a) && spares(&from.tally, victim, fair)
			})
		}
	}
}

func (k *ask) claimable() bool { return k.unclaimed() != nil }

// spares reports whether a holder would still have its share without the victim.
func spares(holder *tally, victim *request, share vector) bool {
	return share == vector{} || holder.Used.minus(holder.warned).minus(victim.Size).fills(share) >= 1-slack
}

// preemptFor warns enough containers on one node, the newest first, to make room for a request of k.
func (s *Scheduler) preemptFor(k *ask, gives func(*request) bool) bool {
	if len(s.claims) >= maxPreempting || !s.mayGrow(k) {
		return false
	}
	r, full := k.unclaimed(), k.app.leaf.full(k.size)
	c := &claim{request: r, until: s.now.Add(s.config.Preemption.Grace), preempts: true}
	for range s.live {
		s.nextVictim = (s.nextVictim + 1) % len(s.live)
		n := s.live[s.nextVictim]
		if !r.allows(n) {
			continue
		}
		enough := func() bool {
			return k.size.within(n.free().plus(n.warned).minus(n.claimed)) && (full == nil || full.holds(k.size, full.claimed.minus(full.warned)))
		}
		for _, victim := range slices.Backward(n.containers) {
			if enough() {
				break
			}
			if from := victim.app.leaf; victim.claim == nil && !victim.Master && !from.Protected && (full == nil || from.within(full)) && gives(victim) {
				victim.claim, c.victims = c, append(c.victims, victim)
				s.chargeOn(n, victim.app, tally{warned: victim.Size}, 1)
			}
		}
		if enough() {
			c.node = n
			s.addClaim(c)
			for _, victim := range c.victims {
				s.report(victim, Warned, fmt.Sprintf("the queue %s needs this container's room in %v", k.app.leaf.path, s.config.Preemption.Grace))
			}
			return true
		}
		for len(c.victims) > 0 {
			s.reprieve(c.victims[0])
		}
	}
	return false
}

// reprieve takes a container off the victims of any claim.
func (s *Scheduler) reprieve(victim *request) {
	if c := victim.claim; c != nil {
		victim.claim, c.victims = nil, without(c.victims, victim)
		s.chargeOn(victim.node, victim.app, tally{warned: victim.Size}, -1)
	}
}
