package queues

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

const capacityPrefix = "yarn.scheduler.capacity."

// capacityTuning begins the names of settings for Apache's heartbeats, threads and bookkeeping.
var capacityTuning = []string{
	"schedule-asynchronously.", "per-node-heartbeat.", "multi-node-", "rack-locality-", "reservations-continue-look-all-nodes",
	"application.fail-fast", "legacy-queue-mode.", "lazy-preemption-enabled", "queue-metrics.", "user-metrics.", "queue.auto.refresh.",
	"auto-queue-creation-v2.queue-expiration-time",
}

// capacityFile strikes off each property that is read, so that those left can be refused.
type capacityFile struct {
	values   map[string]string // by name without capacityPrefix
	read     map[string]bool
	err      error // the first
	defaults *Queue
	maxApps  int
}

func (f *capacityFile) fail(key string, err error) {
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%s%s: %w", capacityPrefix, key, err)
	}
}

func (f *capacityFile) text(key string) string {
	f.read[key] = true
	return strings.TrimSpace(f.values[key])
}

func (f *capacityFile) apply(prefix string, settings map[string]setter) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		// A blank ACL means nobody, and any other blank value means the default.
		if key := prefix + name; f.text(key) != "" || f.values[key] != "" && strings.HasPrefix(name, "acl_") {
			f.fail(key, settings[name](f.values[key]))
		}
	}
}

// between returns what stands between prefix and suffix in the properties' names.
func (f *capacityFile) between(prefix, suffix string) (names []string) {
	for key := range f.values {
		if rest, ok := strings.CutPrefix(key, prefix); ok && strings.HasSuffix(rest, suffix) {
			names = append(names, strings.TrimSuffix(rest, suffix))
		}
	}
	slices.Sort(names)
	return names
}

func readProperties(file []byte) (map[string]string, error) {
	elements, err := readXML(file, "configuration")
	values := map[string]string{}
	for _, e := range elements {
		if e.XMLName.Local != "property" {
			return nil, fmt.Errorf("<%s>: %w", e.XMLName.Local, errUnsupported)
		}
		name, value := e.attribute("name"), e.attribute("value")
		for _, part := range e.Children {
			switch part.XMLName.Local {
			case "name":
				name = strings.TrimSpace(part.Text)
			case "value":
				value = part.Text
			}
		}
		key, ours := strings.CutPrefix(name, capacityPrefix)
		switch {
		case value == "":
		case strings.Contains(value, "${"):
			return nil, fmt.Errorf("%s has a ${variable}: write its value out", name)
		case ours:
			values[key] = value
		case strings.HasPrefix(name, "yarn."):
			return nil, fmt.Errorf("%s is not read from this file: move it to yarn-site.xml", name)
		}
	}
	return values, err
}

func (c *Config) readCapacity(file []byte) error {
	values, err := readProperties(file)
	if err != nil {
		return err
	}
	if values["root.queues"] == "" {
		values["root.queues"], values["root.default.capacity"] = "default", cmp.Or(values["root.default.capacity"], "100")
	}
	d := NewQueue("")
	d.Order, d.MasterShare, d.UserFactor, d.MinTimeout, d.FairTimeout, d.FairThreshold = ByMemory, 0.1, 1, 0, 0, 1
	f := &capacityFile{values: values, read: map[string]bool{}, defaults: d, maxApps: 10000}
	nodeDelay := 1
	f.apply("", map[string]setter{
		"resource-calculator":                        calculator(&d.Order),
		"maximum-applications":                       count(&f.maxApps),
		"global-queue-max-application":               count(&d.MaxApps),
		"maximum-am-resource-percent":                masterShare(&d.MasterShare),
		"max-parallel-apps":                          count(&d.MaxRunningApps),
		"user.max-parallel-apps":                     count(&c.DefaultUserMaxRunningApps),
		"user-limit-factor":                          float(&d.UserFactor, -1, Unlimited),
		"minimum-user-limit-percent":                 percent(&d.UserShare),
		"node-locality-delay":                        func(text string) error { nodeDelay = 0; return count(&nodeDelay)(text) },
		"workflow-priority-mappings-override.enable": tuning,
	})
	if nodeDelay == 0 {
		c.NodeDelay, c.RackDelay = 0, 0
	}
	for _, user := range f.between("user.", ".max-parallel-apps") {
		limit := c.DefaultUserMaxRunningApps
		f.apply("user."+user+".", map[string]setter{"max-parallel-apps": count(&limit)})
		c.UserMaxRunningApps[user] = limit
	}
	c.Root = new(*d)
	c.Root.Name, c.Root.Min, c.Root.Submit, c.Root.MaxApps = "root", Everything, ACL{All: true}, f.maxApps
	f.apply("root.", map[string]setter{"capacity": only("100", "100.0", "1w", "1.0w"), "maximum-capacity": only("100", "100.0", "-1")})
	f.readQueue(c.Root, "root")
	c.Rules = f.readMappings()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if !f.read[key] && strings.TrimSpace(values[key]) != "" && !slices.ContainsFunc(capacityTuning, func(p string) bool { return strings.HasPrefix(key, p) }) {
			f.fail(key, errors.New("it is not supported, or its queue is not listed in its parent's queues: remove it"))
		}
	}
	return f.err
}

func calculator(to *Order) setter {
	return func(text string) error {
		switch className(text) {
		case "DominantResourceCalculator":
			*to = ByDominant
		case "DefaultResourceCalculator":
		default:
			return fmt.Errorf("%q must be DefaultResourceCalculator or DominantResourceCalculator", strings.TrimSpace(text))
		}
		return nil
	}
}

func percent(to *float64) setter {
	return func(text string) error {
		value, err := number(text, 0, 100)
		*to = value / 100
		return err
	}
}

// child returns a queue with what it inherits.
func (f *capacityFile) child(parent *Queue, name string) *Queue {
	q := new(*f.defaults)
	q.Name, q.Max, q.Protected, q.UserWeights = name, parent.Max, parent.Protected, parent.UserWeights
	return q
}

func (f *capacityFile) readQueue(q *Queue, path string) {
	var flexible, legacy bool
	names := conf.SplitList(f.text(path + ".queues"))
	q.MaxChildren = 1000
	f.apply(path+".", map[string]setter{
		"auto-queue-creation-v2.enabled": boolean(&flexible), "auto-queue-creation-v2.max-queues": count(&q.MaxChildren),
		"auto-create-child-queue.enabled": boolean(&legacy), "auto-create-child-queue.max-queues": count(&q.MaxChildren),
	})
	q.Parent = names != nil || flexible || legacy
	f.readSettings(q, path+".")
	kinds, sum := map[capacityKind]bool{}, 0.0
	for _, name := range names {
		if f.fail(path+".queues", checkChild(q, path, name)); f.err != nil {
			return
		}
		child := f.child(q, name)
		kinds[f.readShares(child, q, path+"."+name+".")] = true
		q.Children, sum = append(q.Children, child), sum+child.Weight
	}
	switch {
	case len(kinds) > 1:
		f.fail(path+".queues", errors.New("their capacities mix percentages, weights and resources: use one kind"))
	case kinds[inPercent] && math.Abs(sum-100) > 0.05 && (sum != 0 || q.Min != Share{}):
		f.fail(path+".queues", fmt.Errorf("their capacities add up to %g: make that 100", sum))
	}
	for _, child := range q.Children {
		if kinds[inWeight] && sum > 0 {
			child.Min = q.Min.times(child.Weight / sum)
		}
		f.readQueue(child, path+"."+child.Name)
	}
	switch v2 := path + ".auto-queue-creation-v2."; {
	case legacy:
		q.NewLeaf = f.child(q, "")
		f.readShares(q.NewLeaf, q, path+".leaf-queue-template.")
		f.readSettings(q.NewLeaf, path+".leaf-queue-template.")
	case flexible:
		q.NewLeaf = f.template(q, false, v2+"template.", v2+"leaf-template.")
		q.NewParent = f.template(q, true, v2+"template.", v2+"parent-template.")
		v2 = path + ".*.auto-queue-creation-v2."
		q.NewParent.NewLeaf = f.template(q.NewParent, false, v2+"template.", v2+"leaf-template.")
	}
}

// template describes the queues that flexible creation makes. They have a weight, and no guarantee.
func (f *capacityFile) template(parent *Queue, isParent bool, prefixes ...string) *Queue {
	q := f.child(parent, "")
	q.Parent, q.UserFactor, q.MasterShare = isParent, -1, 1
	for _, prefix := range prefixes {
		f.readShares(q, parent, prefix)
		f.readSettings(q, prefix)
	}
	return q
}

type capacityKind uint8

const (
	inPercent capacityKind = iota
	inWeight
	inResources
)

func (f *capacityFile) readShares(q, parent *Queue, prefix string) (kind capacityKind) {
	if q.Name != "" {
		q.Weight = 0
	}
	f.apply(prefix, map[string]setter{
		"capacity": func(text string) (err error) {
			switch weight, isWeight := strings.CutSuffix(strings.TrimSpace(text), "w"); {
			case isWeight:
				kind, err = inWeight, float(&q.Weight, 0, Unlimited)(weight)
			case strings.Contains(text, "["):
				kind, err = inResources, share(&q.Min)(text)
				q.Weight = q.Min.Memory.Of(1)
			default:
				err = float(&q.Weight, 0, 100)(text)
				q.Min = parent.Min.times(q.Weight / 100)
			}
			return err
		},
		"maximum-capacity": func(text string) error {
			if strings.Contains(text, "[") {
				return share(&q.Max)(text)
			}
			value, err := number(text, -1, 100)
			if value >= 0 {
				q.Max = parent.Max.times(value / 100)
			}
			return err
		},
	})
	return kind
}

func (f *capacityFile) readSettings(q *Queue, prefix string) {
	if !q.Parent {
		q.Order = ByArrival
		if q.MaxApps == Unlimited && q.Min.Memory.Fraction > 0 {
			q.MaxApps = max(1, int(float64(f.maxApps)*q.Min.Memory.Fraction+1e-6))
		}
	}
	f.apply(prefix, map[string]setter{
		"state": func(text string) error {
			if q.Stopped = only("STOPPED")(text) == nil; !q.Stopped && only("RUNNING")(text) != nil {
				return fmt.Errorf("%q must be RUNNING or STOPPED", strings.TrimSpace(text))
			}
			return nil
		},
		"ordering-policy": func(text string) error {
			switch {
			case q.Parent:
				return only("utilization", "priority-utilization")(text) // the same while every priority is 0
			case only("fair")(text) == nil:
				q.Order = f.defaults.Order
				return nil
			}
			return only("fifo")(text)
		},
		"acl_submit_applications":      acl(&q.Submit),
		"acl_administer_queue":         acl(&q.Administer),
		"maximum-allocation":           containerSize(q),
		"maximum-allocation-mb":        count(&q.MaxContainerMB),
		"maximum-allocation-vcores":    count(&q.MaxContainerCores),
		"maximum-applications":         count(&q.MaxApps),
		"max-parallel-apps":            count(&q.MaxRunningApps),
		"max-running-tasks":            count(&q.MaxRunningTasks),
		"maximum-am-resource-percent":  masterShare(&q.MasterShare),
		"default-application-priority": count(&q.DefaultPriority),
		"user-limit-factor":            float(&q.UserFactor, -1, Unlimited),
		"minimum-user-limit-percent":   percent(&q.UserShare),
		"disable_preemption":           boolean(&q.Protected),

		"priority":                     only("0"),
		"reservable":                   only("false"),
		"acl_application_max_priority": only("*"),
		"accessible-node-labels":       only("*"),
		"maximum-application-lifetime": only("-1", "0"),
		"default-application-lifetime": only("-1", "0"),

		"ordering-policy.fair.enable-size-based-weight": only("false"),
		"intra-queue-preemption.disable_preemption":     tuning,
	})
	for _, user := range f.between(prefix+"user-settings.", ".weight") {
		weights, weight := map[string]float64{}, 1.0
		maps.Copy(weights, q.UserWeights)
		f.apply(prefix+"user-settings."+user+".", map[string]setter{"weight": float(&weight, 0, Unlimited)})
		weights[user], q.UserWeights = weight, weights
	}
	if q.MaxAppsPerUser = Unlimited; !q.Parent && q.UserFactor > 0 {
		q.MaxAppsPerUser = max(1, int(float64(q.MaxApps)*min(1, q.UserShare*q.UserFactor)))
	}
}
