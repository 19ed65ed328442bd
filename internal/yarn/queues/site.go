package queues

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
)

const (
	classKey = "yarn.resourcemanager.scheduler.class"
	// AllocationKey names the fair policy's file.
	AllocationKey = "yarn.scheduler.fair.allocation.file"
)

var fileNames = map[string]string{Fair: "fair-scheduler.xml", Capacity: "capacity-scheduler.xml"}

// SiteKeys are the settings that Choose and ApplySite read.
var SiteKeys = func() []string {
	c := Default()
	keys := []string{classKey, AllocationKey}
	for _, settings := range []map[string]setter{c.commonSite(), c.fairSite(new(bool), new(bool)), c.capacitySite(new(bool))} {
		keys = slices.AppendSeq(keys, maps.Keys(settings))
	}
	slices.Sort(keys)
	return keys
}()

func className(class string) string {
	return strings.TrimSpace(class[strings.LastIndex(class, ".")+1:])
}

// Choose returns the policy that site and the files in dir ask for, and the path of its file, which
// need not exist. The path is empty for FIFO, and if nothing says where the file would be.
func Choose(site conf.Settings, dir string) (policy, path string, err error) {
	paths := map[string]string{}
	if dir != "" {
		paths[Fair], paths[Capacity] = filepath.Join(dir, fileNames[Fair]), filepath.Join(dir, fileNames[Capacity])
	}
	allocations := strings.TrimPrefix(site.String(AllocationKey, ""), "file://")
	exists := func(policy string) bool {
		_, err := os.Stat(paths[policy])
		return err == nil
	}
	switch class := site.String(classKey, ""); strings.TrimSuffix(strings.ToLower(className(class)), "scheduler") {
	case Fair:
		policy = Fair
	case Capacity:
		policy = Capacity
	case FIFO:
		policy = FIFO
	default:
		if class != "" {
			return "", "", fmt.Errorf("%s is %s: use FairScheduler, CapacityScheduler or FifoScheduler", classKey, class)
		}
		if policy = Fair; allocations == "" && !exists(Fair) && exists(Capacity) {
			policy = Capacity
		}
	}
	switch {
	case policy != Fair || allocations == "":
		return policy, paths[policy], nil
	case strings.Contains(allocations, "://"):
		return "", "", fmt.Errorf("%s is %s: copy the file to each node, and give its local path", AllocationKey, allocations)
	case filepath.IsAbs(allocations):
		return policy, allocations, nil
	}
	return policy, filepath.Join(dir, allocations), nil
}

// ApplySite takes the settings of yarn-site.xml that bear on the policy.
func (c *Config) ApplySite(site conf.Settings) error {
	var undeclared, userQueues, observe bool
	settings := c.commonSite()
	switch c.Policy {
	case Fair:
		maps.Copy(settings, c.fairSite(&undeclared, &userQueues))
	case Capacity:
		maps.Copy(settings, c.capacitySite(&observe))
	}
	for _, key := range slices.Sorted(maps.Keys(site)) {
		if c.Policy == Capacity && strings.HasPrefix(key, capacityPrefix) {
			return fmt.Errorf("%s is not read from yarn-site.xml: move it to %s", key, fileNames[Capacity])
		}
		if set := settings[key]; set != nil && strings.TrimSpace(site[key]) != "" {
			if err := set(site[key]); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
	}
	c.Preemption.Enabled = c.Preemption.Enabled && !observe
	if c.Policy == Fair && !c.ownRules {
		c.Rules = []Rule{{Queue: Specified, Create: undeclared, CreateParent: undeclared, Otherwise: Reject}}
		if userQueues {
			c.Rules = append(c.Rules, Rule{Queue: "root." + UserName, Create: undeclared || site.String(undeclaredKey, "") == ""})
		}
		c.Rules = append(c.Rules, Rule{Queue: DefaultQueue, Otherwise: Reject})
	}
	return nil
}

func (c *Config) commonSite() map[string]setter {
	atMost := func(limit *int) setter {
		return func(text string) error {
			value := Unlimited
			err := count(&value)(text)
			*limit = min(*limit, value)
			return err
		}
	}
	return map[string]setter{
		"yarn.acl.enable": func(text string) error {
			var enable bool
			err := boolean(&enable)(text)
			c.IgnoreACLs = !enable && err == nil
			return err
		},
		"yarn.admin.acl":                                 acl(&c.Admins),
		"yarn.cluster.max-application-priority":          count(&c.MaxPriority),
		"yarn.scheduler.maximum-allocation-mb":           atMost(&c.Root.MaxContainerMB),
		"yarn.scheduler.maximum-allocation-vcores":       atMost(&c.Root.MaxContainerCores),
		"yarn.scheduler.queue-placement-rules":           only("user-group"),
		"yarn.scheduler.configuration.store.class":       only("file"),
		"yarn.resourcemanager.reservation-system.enable": only("false"),
		"yarn.node-labels.enabled":                       only("false"),
	}
}

const undeclaredKey = "yarn.scheduler.fair.allow-undeclared-pools"

func (c *Config) fairSite(undeclared, userQueues *bool) map[string]setter {
	return map[string]setter{
		undeclaredKey: boolean(undeclared),
		"yarn.scheduler.fair.user-as-default-queue":                    boolean(userQueues),
		"yarn.scheduler.fair.preemption":                               boolean(&c.Preemption.Enabled),
		"yarn.scheduler.fair.preemption.cluster-utilization-threshold": float(&c.Preemption.Utilization, 0, 1),
		"yarn.scheduler.fair.waitTimeBeforeKill":                       duration(&c.Preemption.Grace, time.Millisecond),
		"yarn.scheduler.fair.locality-delay-node-ms":                   duration(&c.NodeDelay, time.Millisecond),
		"yarn.scheduler.fair.locality-delay-rack-ms":                   duration(&c.RackDelay, time.Millisecond),
		"yarn.scheduler.fair.sizebasedweight":                          only("false"),
	}
}

func (c *Config) capacitySite(observe *bool) map[string]setter {
	const preemption = "yarn.resourcemanager.monitor.capacity.preemption."
	return map[string]setter{
		"yarn.resourcemanager.scheduler.monitor.enable": boolean(&c.Preemption.Enabled),
		preemption + "observe_only":                     boolean(observe),
		preemption + "max_wait_before_kill":             duration(&c.Preemption.Grace, time.Millisecond),
		preemption + "intra-queue-preemption.enabled":   only("false"),
	}
}
