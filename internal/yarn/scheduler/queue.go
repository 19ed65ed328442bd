package scheduler

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/yarn/queues"
)

type origin uint8

const (
	declared origin = iota
	created         // by a rule; it goes with its last application
	draining        // the same, but it is gone from the configuration and takes no application
)

type queue struct {
	*queues.Queue
	standing // in its parent's ready
	tally
	path     string
	serial   uint64
	origin   origin
	parent   *queue
	children []*queue

	minimum  vector
	maximum  Resource
	fixedMax Resource // the part of maximum that does not depend on the cluster's size
	largest  Resource // container that it and its ancestors allow
	fair     vector
	divided  uint64 // the epoch in which its children's fair shares were worked out

	apps, running int
	demands       []*demand
	ready         ranking[*queue] // the children with demands

	// Only a leaf has the rest.
	lanes                ranking[*lane]
	members              map[string]*member
	wantingWeight        float64 // of the members with waiting requests
	belowMin, belowShare time.Time
}

func (q *queue) within(ancestor *queue) bool {
	for q != nil && q != ancestor {
		q = q.parent
	}
	return q != nil
}

func (q *queue) walk(visit func(*queue)) {
	visit(q)
	for _, child := range q.children {
		child.walk(visit)
	}
}

// Configure takes a new configuration. Containers keep running, and the applications
// of a queue that is gone run to their end.
func (s *Scheduler) Configure(config *queues.Config) {
	s.dropClaims(func(*claim) bool { return true })
	apps := s.sortedApps()
	for _, a := range apps {
		s.detach(a)
	}
	s.config, s.queues, s.named, s.recheck = config, map[string]*queue{}, map[string]*queue{}, true
	s.root = s.addQueue(nil, "root", config.Root, declared)
	s.epoch++
	for _, a := range apps {
		s.attach(a)
	}
}

// drainingKey keeps a draining leaf apart from a parent that has taken its path.
func drainingKey(path string) string { return path + " draining" }

func (q *queue) key() string {
	if q.origin == draining {
		return drainingKey(q.path)
	}
	return q.path
}

func (s *Scheduler) addQueue(parent *queue, path string, config *queues.Queue, from origin) *queue {
	q := &queue{Queue: config, path: path, serial: s.nextSerial(), origin: from, parent: parent, members: map[string]*member{}}
	s.queues[q.key()] = q
	if parent != nil {
		parent.children = append(parent.children, q)
	}
	if _, taken := s.named[q.Name]; from == declared {
		if s.named[q.Name] = q; taken {
			s.named[q.Name] = nil
		}
	}
	s.resolve(q)
	for _, child := range config.Children {
		s.addQueue(q, path+"."+child.Name, child, declared)
	}
	return q
}

// nearest returns the deepest queue on a path, and the names that are left below it.
func (s *Scheduler) nearest(path string) (*queue, []string) {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		if q := s.queues[path[:end]]; q != nil {
			return q, strings.Split(path[end:], ".")[1:]
		}
	}
	return s.root, nil
}

// templates describes the queues that would have to be created below q, or returns nil if none may be.
func templates(q *queue, levels int) []*queues.Queue {
	var chain []*queues.Queue
	for config := q.Queue; levels > 0; levels-- {
		next := config.NewParent
		if levels == 1 {
			next = config.NewLeaf
		}
		if config = next; config == nil {
			return nil
		}
		chain = append(chain, config)
	}
	return chain
}

// leafAt always finds or makes a leaf.
func (s *Scheduler) leafAt(path string) *queue {
	path = fullPath(cmp.Or(path, queues.DefaultQueue))
	q, missing := s.nearest(path)
	if len(missing) == 0 && !q.Parent {
		return q
	}
	if old := s.queues[drainingKey(path)]; old != nil {
		return old
	}
	if chain := templates(q, len(missing)); chain != nil {
		for i, config := range chain {
			q = s.addQueue(q, q.path+"."+missing[i], config, created)
		}
		return q
	}
	if !q.Parent {
		q = q.parent
	}
	return s.addQueue(q, path, queues.NewQueue(""), draining)
}

func fullPath(name string) string {
	if name == "root" || strings.HasPrefix(name, "root.") {
		return name
	}
	return "root." + name
}

func (s *Scheduler) prune(q *queue) {
	for ; q.origin != declared && q.apps == 0; q = q.parent {
		q.parent.children = without(q.parent.children, q)
		delete(s.queues, q.key())
	}
}

// resolve turns q's shares into amounts of the present cluster.
func (s *Scheduler) resolve(q *queue) {
	limit := func(a queues.Amount, total int) (maximum, fixed int) {
		maximum = int(min(math.Ceil(a.Of(total)-slack), queues.Unlimited))
		switch {
		case a.Fraction >= 1:
			return queues.Unlimited, queues.Unlimited
		case a.Fraction > 0:
			return maximum, queues.Unlimited
		}
		return maximum, maximum
	}
	q.maximum.MemoryMB, q.fixedMax.MemoryMB = limit(q.Max.Memory, s.total.MemoryMB)
	q.maximum.VCores, q.fixedMax.VCores = limit(q.Max.Cores, s.total.VCores)
	q.minimum = vector{min(q.Min.Memory.Of(s.total.MemoryMB), float64(q.maximum.MemoryMB)), min(q.Min.Cores.Of(s.total.VCores), float64(q.maximum.VCores))}
	q.largest = q.fixedMax.least(Resource{q.MaxContainerMB, q.MaxContainerCores})
	if q.parent != nil {
		q.largest = q.largest.least(q.parent.largest)
	}
}

// refresh brings up to date all that depends on the cluster's size.
func (s *Scheduler) refresh() {
	if !s.resized {
		return
	}
	s.resized = false
	s.epoch++
	s.root.walk(func(q *queue) {
		s.resolve(q)
		s.rerankQueue(q)
	})
	for _, a := range s.apps {
		s.rerank(a)
	}
}

// fairShare is q's part of the cluster while the queues that now run applications all want more.
func (s *Scheduler) fairShare(q *queue) vector {
	if q.parent == nil {
		return s.total.least(q.maximum).vector()
	}
	if q.parent.divided != s.epoch {
		q.parent.divided = s.epoch
		active := slices.DeleteFunc(slices.Clone(q.parent.children), func(child *queue) bool {
			child.fair = vector{}
			return child.running == 0
		})
		for i, whole := range s.fairShare(q.parent) {
			divide(whole, active, i)
		}
	}
	return q.fair
}

// divide shares one resource by weight, within each queue's minimum and maximum.
func divide(whole float64, among []*queue, resource int) {
	give := func(perWeight float64) (sum float64) {
		for _, q := range among {
			q.fair[resource] = min(max(q.Weight*perWeight, q.minimum[resource]), q.maximum.vector()[resource])
			sum += q.fair[resource]
		}
		return sum
	}
	if promised := give(0); promised >= whole {
		for _, q := range among {
			q.fair[resource] *= whole / max(promised, slack)
		}
		return
	}
	weights, lightest := 0.0, math.Inf(1)
	for _, q := range among {
		if weights += q.Weight; q.Weight > 0 {
			lightest = min(lightest, q.Weight)
		}
	}
	low, high := 0.0, whole/lightest
	for guess, steps := whole/max(weights, slack), 0; steps < 64; guess, steps = (low+high)/2, steps+1 {
		switch sum := give(guess); {
		case math.Abs(sum-whole) < slack/100:
			return
		case sum < whole:
			low = guess
		default:
			high = guess
		}
	}
}
