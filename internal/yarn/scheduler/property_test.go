package scheduler

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/conf"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

// checkBooks works out from the requests alone what the scheduler keeps up to date by steps.
func checkBooks(t fataler, s *Scheduler) {
	want := map[*tally]*tally{}
	for _, a := range s.apps {
		for _, r := range a.requests {
			change, on := tally{Pending: r.Size, PendingContainers: 1}, r.node
			var shared tally
			switch {
			case on != nil:
				if change = r.holding(); r.claim != nil {
					change.warned = r.Size
				}
				shared = change
			case r.claim != nil:
				on, change.claimed, shared.claimed = r.claim.node, r.Size, r.Size
			}
			add := func(holder, change *tally) {
				if want[holder] == nil {
					want[holder] = new(tally)
				}
				want[holder].add(change, 1)
			}
			add(&a.tally, &change)
			add(&a.member.tally, &change)
			for q := a.leaf; q != nil; q = q.parent {
				add(&q.tally, &change)
			}
			if on != nil {
				add(&on.tally, &shared)
			}
		}
	}
	check := func(what any, got *tally) {
		if w := want[got]; w == nil && *got != (tally{}) || w != nil && *got != *w {
			t.Fatalf("%v has %+v, want %+v", what, *got, w)
		}
	}
	for _, a := range s.apps {
		check(a.ID, &a.tally)
		check(a.User.Name, &a.member.tally)
	}
	for _, n := range s.nodes {
		check(n.ID, &n.tally)
	}
	s.root.walk(func(q *queue) {
		check(q.path, &q.tally)
		if !slices.IsSortedFunc(q.lanes, func(a, b *lane) int { return a.rank.compare(&b.rank) }) {
			t.Fatalf("the lanes of %s are out of order", q.path)
		}
	})
}

// checkNothingIdles looks at every waiting request and every node.
func checkNothingIdles(t fataler, s *Scheduler) {
	for _, a := range s.apps {
		if !a.admitted {
			if a.leaf.crowded() == nil && s.running[a.User.Name] < s.maxRunning(a.User.Name) {
				t.Fatalf("%s could run", a.ID)
			}
			continue
		}
		for _, r := range a.requests {
			if !r.waiting() || !s.mayGrow(r.ask) || a.leaf.full(r.Size) != nil || r.ask.wakeAt > s.clock() && len(r.Prefer)+len(r.Racks) > 0 && !r.Only {
				continue
			}
			for _, n := range s.live {
				if r.allows(n) && r.Size.within(n.free().minus(n.claimed)) {
					t.Fatalf("%s/%+v waits while node %d has room", a.ID, r.Request, n.ID)
				}
			}
		}
	}
}

var propertyConfigs = [][2]string{
	{queues.FIFO, ""},
	{queues.Fair, `<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout><userMaxAppsDefault>2</userMaxAppsDefault>
		<queue name="a"><maxResources>3000 mb, 4 vcores</maxResources><maxRunningApps>3</maxRunningApps>
			<queue name="x"><weight>2</weight><schedulingPolicy>drf</schedulingPolicy></queue><queue name="y"><maxRunningTasks>2</maxRunningTasks></queue></queue>
		<queue name="b"><minResources>2000 mb, 2 vcores</minResources><minSharePreemptionTimeout>0</minSharePreemptionTimeout></queue>`},
	{queues.Capacity, "root.queues=a,b\nroot.a.capacity=30\nroot.a.maximum-capacity=60\nroot.b.capacity=70\nroot.b.queues=x\nroot.b.x.capacity=100\n" +
		"minimum-user-limit-percent=25\nuser-limit-factor=2"},
}

// A world makes random calls, and knows from the events alone what runs where.
type world struct {
	*rand.Rand
	t        fataler
	s        *Scheduler
	now      time.Time
	requests map[Event]Request // by application and id
	placed   map[Event]NodeID
	warned   map[Event]time.Time
	log      []Event
}

func pick[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) config() *queues.Config {
	c := pick(w, propertyConfigs...)
	return configure(w.t, c[0], c[1], conf.Settings{
		"yarn.scheduler.fair.preemption": "true", "yarn.resourcemanager.scheduler.monitor.enable": "true",
		"yarn.scheduler.fair.preemption.cluster-utilization-threshold": "0",
	})
}

func (w *world) forget(key Event) {
	delete(w.requests, key)
	delete(w.placed, key)
	delete(w.warned, key)
}

func (w *world) change() {
	key := Event{App: fmt.Sprint("app", w.IntN(6)), Request: uint64(w.IntN(12))}
	node, rack := func() NodeID { return NodeID(1 + w.IntN(4)) }, pick(w, "/r0", "/r1")
	queue := pick(w, "root.default", "root.a", "root.a.x", "root.a.y", "root.b", "root.b.x", "root.c.d")
	switch n := w.IntN(100); {
	case n < 5:
		id := node()
		w.s.AddNode(Node{id, Resource{1000 * (2 + int(id)%2), 2 + int(id)/2}, fmt.Sprint("/r", id%2)})
	case n < 6:
		w.s.RemoveNode(node())
		w.schedule()
	case n < 7:
		w.s.Configure(w.config())
	case n < 9:
		w.s.MoveApp(key.App, queue)
	case n < 11:
		w.s.SetPriority(key.App, w.IntN(3))
	case n < 13:
		w.s.Avoid(key.App, []NodeID{node()}[:w.IntN(2)])
	case n < 15:
		for key.Request = 0; key.Request < 12; key.Request++ {
			w.forget(key)
		}
		w.s.RemoveApp(key.App)
	case w.s.apps[key.App] == nil:
		w.s.AddApp(App{ID: key.App, Submitted: w.Int64N(3), User: User{Name: pick(w, "ann", "bob")}, Queue: queue})
	case n < 35:
		w.forget(key)
		w.s.Release(key.App, key.Request)
	default:
		r := Request{ID: key.Request, Size: pick(w, Resource{500, 1}, Resource{500, 1}, Resource{1000, 1}, Resource{2500, 2}), Priority: w.IntN(2)}
		switch w.IntN(8) {
		case 0:
			r.Master, r.Size.VCores = true, 0
		case 1, 2:
			r.Prefer, r.Only = []NodeID{node(), node()}, w.IntN(2) == 0
		case 3:
			r.Racks, r.Only = []string{rack}, w.IntN(2) == 0
		}
		w.forget(key)
		w.requests[key] = r
		w.s.Ask(key.App, r)
	}
}

func (w *world) schedule() {
	w.now = w.now.Add(pick(w, 0, 60*time.Millisecond, time.Second, 6*time.Second))
	events := w.s.Schedule(w.now)
	w.log = append(w.log, events...)
	for _, e := range events {
		key := Event{App: e.App, Request: e.Request}
		r, known := w.requests[key]
		if !known || (w.placed[key] == 0) != (e.Kind == Granted || e.Kind == Refused) {
			w.t.Fatalf("unexpected %+v", e)
		}
		switch e.Kind {
		case Granted:
			w.placed[key] = e.Node
			w.checkGrant(w.s.apps[e.App], r, w.s.nodes[e.Node])
		case Warned:
			w.warned[key] = w.now
		default:
			if warned, ok := w.warned[key]; e.Kind == Preempted && (r.Master || !ok || w.now.Sub(warned) < 15*time.Second) {
				w.t.Fatalf("%+v came without due warning", e)
			}
			w.forget(key)
		}
	}
	used := map[NodeID]Resource{}
	for key, id := range w.placed {
		if used[id] = used[id].plus(w.requests[key].Size); !w.s.nodes[id].live || !used[id].within(w.s.nodes[id].Capacity) {
			w.t.Fatalf("node %d is overcommitted or gone", id)
		}
	}
	if deadline, due := w.s.Deadline(); due && !deadline.After(w.now) {
		w.t.Fatalf("the deadline has passed")
	}
	for id := range w.s.apps {
		if (w.s.Waiting(id) == "") != (w.s.Usage(id).PendingContainers == 0) {
			w.t.Fatalf("%s waits for %q", id, w.s.Waiting(id))
		}
	}
	checkBooks(w.t, w.s)
	checkNothingIdles(w.t, w.s)
}

func (w *world) checkGrant(a *app, r Request, n *node) {
	if !a.admitted || a.avoid[n.ID] || r.Only && !slices.Contains(r.Prefer, n.ID) && !slices.Contains(r.Racks, n.Rack) {
		w.t.Fatalf("%s/%+v may not be on node %d", a.ID, r, n.ID)
	}
	for q := a.leaf; q != nil; q = q.parent {
		if !r.Master && (q.tasks() > q.MaxRunningTasks || !q.Used.within(q.fixedMax) || q.tasks() > 1 && q.Used.VCores > q.maximum.VCores) {
			w.t.Fatalf("%s/%+v takes %s past its limit: %+v", a.ID, r, q.path, q.tally)
		}
	}
	if root := w.s.root; r.Master && root.masters > 1 && 4*root.masterMB > 3*w.s.total.MemoryMB {
		w.t.Fatalf("masters hold %d MB of %v", root.masterMB, w.s.total)
	}
}

func live(t fataler, seed uint64) []Event {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, now: start, requests: map[Event]Request{}, placed: map[Event]NodeID{}, warned: map[Event]time.Time{}}
	w.s = New(w.config())
	for range 200 {
		for range 1 + w.IntN(5) {
			w.change()
		}
		w.schedule()
	}
	for id := range w.s.apps {
		w.s.RemoveApp(id)
	}
	if s := w.s; len(s.root.demands)+len(s.claims)+len(s.parked)+len(s.applying)+len(s.running)+s.wanting+s.root.apps != 0 {
		t.Fatalf("something outlives the applications: %+v", s)
	}
	return w.log
}

func TestInvariants(t *testing.T) {
	seen := map[Kind]bool{}
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		events := live(t, seed)
		if !reflect.DeepEqual(events, live(t, seed)) {
			t.Fatal("the same calls gave other events")
		}
		for _, e := range events {
			seen[e.Kind] = true
		}
	})
	if len(seen) != int(Preempted) {
		t.Errorf("only these kinds of event came up: %v", seen)
	}
}
