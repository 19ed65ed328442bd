package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// Usage returns what an application holds and awaits.
func (s *Scheduler) Usage(appID string) Usage {
	if a := s.apps[appID]; a != nil {
		return a.Usage
	}
	return Usage{}
}

// NodeUsage returns what runs on a node.
func (s *Scheduler) NodeUsage(id NodeID) Usage {
	if n := s.nodes[id]; n != nil {
		return n.Usage
	}
	return Usage{}
}

// Largest returns the biggest request that could ever be granted in a queue: the one with the most memory.
func (s *Scheduler) Largest(queue string) (largest Resource) {
	q, missing := s.nearest(s.Path(queue))
	limit := q.largest
	for _, config := range templates(q, len(missing)) {
		limit = limit.least(s.largestUnder(config))
	}
	for capacity := range s.capacities {
		if size := capacity.least(limit); larger(size, largest) {
			largest = size
		}
	}
	return largest
}

func (s *Scheduler) largestUnder(config *queues.Queue) Resource {
	q := queue{Queue: config}
	s.resolve(&q)
	return q.largest
}

// Headroom returns how much more an application could be granted now.
func (s *Scheduler) Headroom(appID string) Resource {
	s.refresh()
	a := s.apps[appID]
	if a == nil || !a.admitted || s.outOfTurn(a.leaf, shape{}) != nil {
		return Resource{}
	}
	room := s.total.minus(s.root.Used)
	for id := range a.avoid {
		if n := s.nodes[id]; n != nil && n.live {
			room = room.minus(n.free())
		}
	}
	for q := a.leaf; q != nil; q = q.parent {
		room = room.least(q.headroom())
	}
	if a.member.tasks() > 0 {
		limit := s.userLimit(a.leaf, a.member, Resource{})
		room = room.least(vector{cmp.Or(limit[0], queues.Unlimited), cmp.Or(limit[1], queues.Unlimited)}.resource().minus(a.member.Used))
	}
	return room.atLeastZero()
}

// Waiting says what an application's first waiting request waits for, in words that can follow
// "waiting for". It returns "" if none waits.
func (s *Scheduler) Waiting(appID string) string {
	s.refresh()
	a := s.apps[appID]
	if a == nil || len(a.asks) == 0 {
		return ""
	}
	if user := a.User.Name; !a.admitted {
		if q := a.leaf.crowded(); q != nil {
			return fmt.Sprintf("another application to end: the queue %s may run %d at once", q.path, q.MaxRunningApps)
		}
		if s.running[user] >= s.maxRunning(user) {
			return fmt.Sprintf("another application to end: user %s may run %d at once", user, s.maxRunning(user))
		}
	}
	k := slices.MinFunc(a.asks, func(a, b *ask) int { return cmp.Compare(a.priority, b.priority) })
	switch q := s.outOfTurn(a.leaf, k.shape); {
	case q == nil:
	case !k.master:
		return fmt.Sprintf("a task to end: the queue %s may run %d at once", q.path, q.MaxRunningTasks)
	case q.Parent:
		return fmt.Sprintf("another application to end: masters hold %d MB, and may have %.0f%% of the cluster's %d MB", q.masterMB, 100*masterCeiling, s.total.MemoryMB)
	default:
		return fmt.Sprintf("another application to end: masters hold %d MB in the queue %s, and may have %.0f MB", q.masterMB, q.path, s.masterLimit(q))
	}
	if q := a.leaf.full(k.size); q != nil {
		return fmt.Sprintf("%v in the queue %s, which uses %v of at most %v", k.size, q.path, q.Used, q.maximum.least(s.total))
	}
	switch r := k.all.front(); {
	case !s.userMayGrow(a.leaf, a.member, k.size):
		return fmt.Sprintf("a task to end: user %s holds %v, which is a user's limit in the queue %s", a.User.Name, a.member.Used, a.leaf.path)
	case r.claim != nil:
		return fmt.Sprintf("%v, which node %016x is freeing for it", k.size, uint64(r.claim.node.ID))
	case k.parked && k.wakeAt != 0:
		return "room on a node near its input"
	case r.Only:
		return fmt.Sprintf("%v on a node that it must run on", k.size)
	case k.parked:
		return fmt.Sprintf("%v on a node that it has not blacklisted", k.size)
	}
	return fmt.Sprintf("%v on one node: the cluster uses %v of %v", k.size, s.root.Used, s.total)
}

// QueueInfo describes a queue, with all that is below it.
type QueueInfo struct {
	Path     string
	Policy   string // of the whole scheduler
	Order    string // fifo, fair or drf
	Leaf     bool
	Stopped  bool // it takes no new application
	Draining bool // it is gone from the configuration
	Created  bool // by a placement rule

	Weight                     float64
	Guaranteed, Max, FairShare Resource
	Usage
	Reserved                Resource // kept free for requests that were passed over, or that preempt
	ReservedContainers      int
	Masters, MasterLimit    Resource
	ActiveApps, PendingApps int // the latter are held back by a limit on running applications
	MaxApps, MaxRunningApps int
	MaxAppsPerUser          int
	UserFactor, UserShare   float64
	DefaultPriority         int
	Preemptable             bool

	Users    []UserInfo // of a leaf, by name
	Children []QueueInfo
}

// UserInfo is one user's part of a queue.
type UserInfo struct {
	Name string
	Usage
	ActiveApps, PendingApps int
}

// Queues returns the root. Its Guaranteed is the whole cluster.
func (s *Scheduler) Queues() QueueInfo {
	s.refresh()
	root := s.describe(s.root, false, s.total)
	root.Guaranteed = s.total
	return root
}

func (s *Scheduler) describe(q *queue, stopped bool, maximum Resource) QueueInfo {
	info := QueueInfo{
		Path: q.path, Policy: s.config.Policy, Order: string(q.Order), Leaf: !q.Parent,
		Stopped: stopped || q.Stopped || q.origin == draining, Draining: q.origin == draining, Created: q.origin == created,
		Weight: q.Weight, Guaranteed: q.minimum.resource(), Max: maximum.least(q.maximum), FairShare: s.fairShare(q).resource(),
		Usage: q.Usage, Reserved: q.claimed, Masters: Resource{MemoryMB: q.masterMB}, MasterLimit: Resource{MemoryMB: int(s.masterLimit(q))},
		ActiveApps: q.running, PendingApps: q.apps - q.running, MaxApps: q.MaxApps, MaxRunningApps: q.MaxRunningApps,
		MaxAppsPerUser: q.MaxAppsPerUser, UserFactor: q.UserFactor, UserShare: q.UserShare, DefaultPriority: q.DefaultPriority,
		Preemptable: s.config.Preemption.Enabled && !q.Protected,
	}
	for _, c := range s.claims {
		if c.request.app.leaf.within(q) {
			info.ReservedContainers++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.members)) {
		m := q.members[name]
		info.Users = append(info.Users, UserInfo{Name: name, Usage: m.Usage, ActiveApps: m.apps - len(m.applicants), PendingApps: len(m.applicants)})
	}
	for _, child := range q.children {
		info.Children = append(info.Children, s.describe(child, info.Stopped, info.Max))
	}
	slices.SortStableFunc(info.Children, func(a, b QueueInfo) int { return strings.Compare(a.Path, b.Path) })
	return info
}
