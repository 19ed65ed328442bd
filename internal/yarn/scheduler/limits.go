package scheduler

// masterCeiling is the most of the cluster's memory that masters may hold. The queues' own shares
// cannot keep room for tasks, since each queue may always start one master.
const masterCeiling = 0.75

// crowded returns the queue at or above q that may run no more applications, or nil.
func (q *queue) crowded() *queue {
	for q != nil && q.running < q.MaxRunningApps {
		q = q.parent
	}
	return q
}

// headroom is what q's own maximum leaves. A maximum that is a fraction of the cluster lets one
// task run, or a small queue in a small cluster could run nothing.
func (q *queue) headroom() Resource {
	if q.tasks() == 0 {
		return q.fixedMax.minus(q.Used)
	}
	return q.maximum.minus(q.Used)
}

func (q *queue) holds(size, claimed Resource) bool { return size.within(q.headroom().minus(claimed)) }

// full returns the queue at or above q whose maximum has no room for size beside its claims, or nil.
func (q *queue) full(size Resource) *queue {
	for q != nil && q.holds(size, q.claimed) {
		q = q.parent
	}
	return q
}

// hasTurn applies q's own limit on tasks or on masters.
func (s *Scheduler) hasTurn(q *queue, want shape) bool {
	after := float64(q.masterMB + want.size.MemoryMB)
	switch {
	case !want.master:
		return q.tasks() < q.MaxRunningTasks
	case q.masters == 0:
		return true
	case q.parent == nil:
		return after <= masterCeiling*float64(s.total.MemoryMB)
	}
	return q.Parent || after <= s.masterLimit(q)+slack
}

func (s *Scheduler) masterLimit(leaf *queue) float64 { return leaf.MasterShare * s.fairShare(leaf)[0] }

// outOfTurn returns the queue at or above q that hasTurn refuses, or nil.
func (s *Scheduler) outOfTurn(q *queue, want shape) *queue {
	for q != nil && s.hasTurn(q, want) {
		q = q.parent
	}
	return q
}

// userLimit returns how much a user may hold before being granted no more. Zero is no limit.
func (s *Scheduler) userLimit(leaf *queue, m *member, size Resource) (limit vector) {
	if leaf.UserFactor > 0 {
		limit = vector{leaf.minimum[0] * leaf.UserFactor * m.weight, leaf.minimum[1] * leaf.UserFactor * m.weight}
	}
	if leaf.UserShare >= 1 || leaf.wantingWeight <= m.weight+slack {
		return limit
	}
	// Users divide only the resource that the queue uses most, so that one of them is always below the limit.
	after, total, i := leaf.Used.plus(size).vector(), s.total.vector(), 0
	if after[1]*total[0] > after[0]*total[1] {
		i = 1
	}
	part := max(leaf.minimum[i], after[i]) * m.weight * max(leaf.UserShare, 1/leaf.wantingWeight)
	if limit[i] == 0 || part < limit[i] {
		limit[i] = part
	}
	return limit
}

// userMayGrow lets a user's last container cross the limit, and never stops the first task.
func (s *Scheduler) userMayGrow(leaf *queue, m *member, size Resource) bool {
	if m.tasks() == 0 {
		return true
	}
	limit, used := s.userLimit(leaf, m, size), m.Used.vector()
	for i, wanted := range size.vector() {
		if wanted > 0 && limit[i] > 0 && used[i] >= limit[i]-slack {
			return false
		}
	}
	return m.weight > 0
}

// mayGrow applies the limits that waiting for room does not lift.
func (s *Scheduler) mayGrow(k *ask) bool {
	return s.outOfTurn(k.app.leaf, k.shape) == nil && s.userMayGrow(k.app.leaf, k.app.member, k.size)
}
