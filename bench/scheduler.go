package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/yarn/queues"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

// schedulerRow drives the scheduler's core alone, on simulated nodes and a simulated clock.
const schedulerRow = "scheduler"

const (
	simulatedNodes   = 1000
	simulatedApps    = 5000
	simulatedUsers   = 200
	simulatedWaiting = 100_000
	simulatedGrants  = 300_000
	simulatedTick    = 100 * time.Microsecond // between the ends of two containers
)

var simulatedSizes = []scheduler.Resource{{MemoryMB: 1024, VCores: 1}, {MemoryMB: 2048, VCores: 1}, {MemoryMB: 8192, VCores: 2}}

type grantRate struct {
	policy        string
	filling       time.Duration
	steady, brief time.Duration // for each grant or application
	local, used   float64
}

// simulatedQueues returns five parents with four leaves each, with preemption on.
func simulatedQueues(policy string) (config *queues.Config, leaves []string, err error) {
	const prefix = "yarn.scheduler.capacity."
	var fair strings.Builder
	capacity := conf.Settings{prefix + "root.queues": "q0,q1,q2,q3,q4", prefix + "minimum-user-limit-percent": "25", prefix + "user-limit-factor": "4"}
	for i := range 5 {
		parent := fmt.Sprint("root.q", i)
		capacity[prefix+parent+".capacity"], capacity[prefix+parent+".maximum-capacity"], capacity[prefix+parent+".queues"] = "20", "40", "q0,q1,q2,q3"
		fmt.Fprintf(&fair, `<queue name="q%d"><weight>%d</weight><maxResources>40%%</maxResources>`, i, i+1)
		for j := range 4 {
			leaves = append(leaves, fmt.Sprint(parent, ".q", j))
			capacity[prefix+leaves[len(leaves)-1]+".capacity"] = "25"
			fmt.Fprintf(&fair, `<queue name="q%d"/>`, j)
		}
		fair.WriteString("</queue>")
	}
	file := capacity.XML()
	switch policy {
	case queues.FIFO:
		leaves = []string{queues.DefaultQueue}
	case queues.Fair:
		file = []byte("<allocations><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>" +
			"<defaultFairSharePreemptionTimeout>5</defaultFairSharePreemptionTimeout>" + fair.String() + "</allocations>")
	}
	if config, err = queues.Parse(policy, file); err == nil {
		config.Preemption.Enabled = true
	}
	return config, leaves, err
}

type simulatedTask struct {
	app     int
	request scheduler.Request
}

// A simulation checks each grant against books of its own.
type simulation struct {
	*rand.Rand
	core           *scheduler.Scheduler
	now            time.Time
	apps           []string
	tasks          []simulatedTask // by request id
	running        []scheduler.Event
	gone           map[uint64]bool
	free           [simulatedNodes + 1]scheduler.Resource
	grants, nearby int
}

func (s *simulation) ask(app int) {
	r := scheduler.Request{ID: uint64(len(s.tasks)), Size: simulatedSizes[app%len(simulatedSizes)]}
	for range 3 {
		r.Prefer = append(r.Prefer, scheduler.NodeID(1+s.IntN(simulatedNodes)))
	}
	s.tasks = append(s.tasks, simulatedTask{app, r})
	s.core.Ask(s.apps[app], r)
}

func (s *simulation) schedule() error {
	s.now = s.now.Add(simulatedTick)
	for _, e := range s.core.Schedule(s.now) {
		switch r := s.tasks[e.Request].request; e.Kind {
		case scheduler.Granted:
			free := &s.free[e.Node]
			if free.MemoryMB, free.VCores = free.MemoryMB-r.Size.MemoryMB, free.VCores-r.Size.VCores; free.MemoryMB < 0 || free.VCores < 0 {
				return fmt.Errorf("node %d is overcommitted", e.Node)
			}
			if s.grants++; slices.Contains(r.Prefer, e.Node) {
				s.nearby++
			}
			s.running = append(s.running, e)
		case scheduler.Preempted:
			s.end(e)
		case scheduler.Lost, scheduler.Refused:
			return fmt.Errorf("unexpected %+v", e)
		}
	}
	return nil
}

// end frees a container, and has its application ask for another.
func (s *simulation) end(e scheduler.Event) {
	if task := s.tasks[e.Request]; !s.gone[e.Request] {
		s.gone[e.Request] = true
		s.free[e.Node].MemoryMB += task.request.Size.MemoryMB
		s.free[e.Node].VCores += task.request.Size.VCores
		s.core.Release(e.App, e.Request)
		s.ask(task.app)
	}
}

// timeGrants repeats a change, each followed by Schedule, and returns the time for each grant.
func (s *simulation) timeGrants(times int, change func()) (time.Duration, error) {
	s.grants, s.nearby = 0, 0
	start := time.Now()
	for range times {
		change()
		if err := s.schedule(); err != nil {
			return 0, err
		}
	}
	return time.Since(start) / time.Duration(max(s.grants, 1)), nil
}

func simulate(policy string, grants int) (rate grantRate, err error) {
	config, leaves, err := simulatedQueues(policy)
	if err != nil {
		return rate, err
	}
	s := &simulation{Rand: rand.New(rand.NewPCG(1, 1)), core: scheduler.New(config), now: time.Unix(1, 0), gone: map[uint64]bool{}}
	for id := 1; id <= simulatedNodes; id++ {
		s.free[id] = scheduler.Resource{MemoryMB: 48 << 10, VCores: 16}
		s.core.AddNode(scheduler.Node{ID: scheduler.NodeID(id), Capacity: s.free[id], Rack: fmt.Sprint("/rack", id/40)})
	}
	add := func(id string, i int) {
		user := i % simulatedUsers
		s.core.AddApp(scheduler.App{ID: id, Submitted: int64(i), User: scheduler.User{Name: fmt.Sprint("user", user)}, Queue: leaves[user%len(leaves)]})
	}
	rate.policy = policy
	rate.filling, err = s.timeGrants(1, func() {
		for i := range simulatedApps {
			s.apps = append(s.apps, fmt.Sprint("app", i))
			add(s.apps[i], i)
		}
		for i := range simulatedWaiting + 16*simulatedNodes {
			s.ask(i % simulatedApps)
		}
	})
	if rate.filling *= time.Duration(s.grants); err != nil {
		return rate, err
	}
	rate.steady, err = s.timeGrants(grants, func() {
		i, last := s.IntN(len(s.running)), len(s.running)-1
		s.end(s.running[i])
		s.running[i], s.running = s.running[last], s.running[:last]
	})
	if err != nil {
		return rate, err
	}
	rate.local, rate.used = float64(s.nearby)/float64(s.grants), float64(s.core.Queues().Used.VCores)/(16*simulatedNodes)
	start := time.Now()
	for i := 0; i < grants && err == nil; i++ {
		add("brief", i)
		s.core.Ask("brief", scheduler.Request{Size: simulatedSizes[0]})
		s.core.RemoveApp("brief")
		err = s.schedule()
	}
	rate.brief = time.Since(start) / time.Duration(grants)
	return rate, err
}

func (b *bench) runScheduler() error {
	if !slices.Contains(b.rowsFor(hyrax), schedulerRow) {
		return nil
	}
	for _, policy := range []string{queues.FIFO, queues.Capacity, queues.Fair} {
		rate, err := simulate(policy, max(1, int(simulatedGrants*b.scale)))
		if err != nil {
			return fmt.Errorf("%s under %s: %w", schedulerRow, policy, err)
		}
		b.granted = append(b.granted, rate)
	}
	return nil
}

func (b *bench) reportScheduler(w io.Writer) {
	heading := "\n| Policy | Taking all requests and filling the cluster | Grants a second | On a preferred node | Cores in use | Applications in and out, a second |\n| --- | --: | --: | --: | --: | --: |\n"
	for _, r := range b.granted {
		fmt.Fprintf(w, "%s| %s | %s | %s | %.0f%% | %.0f%% | %s |\n", heading, r.policy, formatDuration(r.filling), formatRate(r.steady), 100*r.local, 100*r.used, formatRate(r.brief))
		heading = ""
	}
}
