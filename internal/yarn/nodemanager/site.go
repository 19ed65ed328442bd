package nodemanager

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/nodemanager/health"
)

const (
	nm               = "yarn.nodemanager."
	strictCPUSetting = nm + "linux-container-executor.cgroups.strict-resource-usage"
	day              = 24 * time.Hour
)

// site holds the settings that a node manager honours.
type site struct {
	cacheSize          int64
	grace, removeDelay time.Duration

	limitMemory, strictCPU bool
	pollInterval           time.Duration

	passedOn         []string // names from the node's environment
	adminEnvironment map[string]string
	forcePath, home  string

	disk         *health.Disk // nil for no check
	diskInterval time.Duration
	scripts      []health.Check

	aggregate, compressLogs               bool
	place                                 logs.Place
	keepOnNode, keepInHDFS, pruneInterval time.Duration
}

// unhonoured lists the settings that would change results, durability or access, with the values that do not.
// A class may be given by its last name.
var unhonoured = []struct{ keys, allowed, reason string }{
	{nm + "aux-services", "mapreduce_shuffle mapreduce.shuffle", "the only auxiliary service is mapreduce_shuffle"},
	{nm + "aux-services.mapreduce_shuffle.class " + nm + "aux-services.mapreduce.shuffle.class", "ShuffleHandler", "Hyrax loads no Java classes"},
	{nm + "aux-services.manifest.enabled", "false", "the only auxiliary service is mapreduce_shuffle"},
	{"mapreduce.shuffle.ssl.enabled", "false", "shuffle data is not encrypted"},
	{nm + "container-executor.class", "DefaultContainerExecutor LinuxContainerExecutor", "Hyrax loads no Java classes"},
	{nm + "runtime.linux.allowed-runtimes " + nm + "runtime.linux.type", "default", "containers are plain processes"},
	{nm + "runtime.linux.sandbox-mode", "disabled", "Hyrax has no Java sandbox"},
	{nm + "linux-container-executor.nonsecure-mode.local-user", "nobody", "a container runs under the account that its submitter proved"},
	{nm + "linux-container-executor.nonsecure-mode.user-pattern", "", "a container runs under the account that its submitter proved"},
	{nm + "recovery.enabled", "false", "containers end with their node, and their masters run them again"},
	{nm + "resource-plugins", "", "the only resources are memory and cores"},
	{nm + "node-labels.provider " + nm + "node-attributes.provider", "", "nodes have no labels"},
	{nm + "amrmproxy.enabled " + nm + "distributed-scheduling.enabled", "false", "masters talk only to the resource manager"},
	{nm + "opportunistic-containers-max-queue-length", "0", "every container is guaranteed"},
	{nm + "resource.percentage-physical-cpu-limit", "100", "limit the node's whole service instead, as with systemd's CPUQuota"},
	{nm + "container-log-monitor.enable", "false", "the size of logs is not limited"},
	{nm + "log-aggregation.roll-monitoring-interval-seconds", "-1 0", "logs are aggregated when their application ends, and `hyrax yarn logs` reads them before that"},
	{nm + "log-aggregation.policy.class", "AllContainerLogAggregationPolicy", "every container's logs are aggregated"},
	{nm + "log-aggregation.compression-type", "gz none", "logs are compressed with gz, or not at all"},
	{"yarn.log-aggregation.file-formats", "TFile", "aggregated logs are TFiles"},
	{"yarn.log-aggregation.enable-local-cleanup", "true", "logs leave the node once they are in HDFS"},
}

// CheckSite refuses a node's settings if they are malformed, or if they matter and are not honoured.
func CheckSite(settings conf.Settings) error {
	_, err := readSite(settings)
	return err
}

type siteReader struct {
	conf.Settings
	problems []error
}

func (r *siteReader) refuse(key, remedy string) {
	r.problems = append(r.problems, fmt.Errorf("the setting %s is %q: %s", key, r.String(key, ""), remedy))
}

func take[T any](r *siteReader, get func(string, T) (T, error), key string, fallback T) T {
	value, err := get(key, fallback)
	r.problems = append(r.problems, err)
	return value
}

// number returns a setting that must be at least least. The upper bound keeps it in range in any unit.
func (r *siteReader) number(key string, fallback, least int64) int64 {
	const most = 1 << 32
	n := take(r, r.Int, key, fallback)
	if n < least {
		r.refuse(key, fmt.Sprintf("give at least %d", least))
	}
	return min(n, most)
}

func (r *siteReader) duration(key string, unit, fallback time.Duration, least int64) time.Duration {
	return time.Duration(r.number(key, int64(fallback/unit), least)) * unit
}

func readSite(settings conf.Settings) (site, error) {
	r := &siteReader{Settings: settings}
	for _, rule := range unhonoured {
		for key := range strings.FieldsSeq(rule.keys) {
			if slices.ContainsFunc(r.List(key), func(value string) bool { return !isOneOf(value, rule.allowed) }) {
				r.refuse(key, rule.reason+". Remove it")
			}
		}
	}
	s := site{
		cacheSize:    r.number(nm+"localizer.cache.target-size-mb", 10<<10, 0) << 20,
		grace:        r.duration(nm+"sleep-delay-before-sigkill.ms", time.Millisecond, 250*time.Millisecond, 0),
		removeDelay:  r.duration(nm+"delete.debug-delay-sec", time.Second, 0, -1),
		limitMemory:  take(r, r.Bool, nm+"pmem-check-enabled", true) && take(r, r.Bool, nm+"container-monitor.enabled", true),
		strictCPU:    take(r, r.Bool, strictCPUSetting, false),
		pollInterval: r.duration(nm+"container-monitor.interval-ms", time.Millisecond, 500*time.Millisecond, 1),
		passedOn:     r.List(nm + "env-whitelist"),
		forcePath:    r.String(nm+"force.path", ""),
		home:         r.String(nm+"user-home-dir", ""),
	}
	if s.removeDelay < 0 {
		s.removeDelay = 10_000 * day
	}
	r.readEnvironment(&s)
	r.readHealth(&s)
	r.readLogs(&s)
	return s, errors.Join(r.problems...)
}

func isOneOf(value, choices string) bool {
	return slices.ContainsFunc(strings.Fields(choices), func(choice string) bool {
		return strings.EqualFold(value, choice) || strings.HasPrefix(value, "org.apache.hadoop.") && strings.HasSuffix(value, "."+choice)
	})
}

func (r *siteReader) readEnvironment(s *site) {
	const key = nm + "admin-env"
	s.adminEnvironment = map[string]string{}
	add := func(key, name, value string) {
		if s.adminEnvironment[name] = value; !variableName.MatchString(name) {
			r.refuse(key, "give NAME=VALUE,NAME=VALUE, and put a value with commas in a setting named "+nm+"admin-env.NAME")
		}
	}
	for _, item := range r.List(key) {
		if name, value, found := strings.Cut(item, "="); found {
			add(key, name, value)
		} else {
			add(key, "", "")
		}
	}
	for _, other := range slices.Sorted(maps.Keys(r.Settings)) {
		if name, found := strings.CutPrefix(other, key+"."); found {
			add(other, name, r.Settings[other])
		}
	}
}

func (r *siteReader) readHealth(s *site) {
	const disks, scripts = nm + "disk-health-checker.", nm + "health-checker."
	if take(r, r.Bool, disks+"enable", true) {
		s.disk = &health.Disk{
			MinFree:    r.number(disks+"min-free-space-per-disk-mb", 128, 0) << 20,
			MaxPercent: take(r, r.Float, disks+"max-disk-utilization-per-disk-percentage", 100),
		}
		s.diskInterval = r.duration(disks+"interval-ms", time.Millisecond, diskInterval, 1)
	}
	every := r.duration(scripts+"interval-ms", time.Millisecond, 10*time.Minute, 1)
	timeout := r.duration(scripts+"timeout-ms", time.Millisecond, 20*time.Minute, 1)
	for _, name := range conf.SplitList(r.String(scripts+"scripts", "script")) {
		key := scripts + name
		program := r.String(key+".path", "")
		if program == "" {
			if name != "script" {
				r.refuse(scripts+"scripts", "set "+key+".path")
			}
			continue
		}
		script := health.Script{Args: append([]string{program}, r.List(key+".opts")...), Timeout: r.duration(key+".timeout-ms", time.Millisecond, timeout, 1)}
		s.scripts = append(s.scripts, health.Check{Every: r.duration(key+".interval-ms", time.Millisecond, every, 1), Run: script.Run})
	}
}

func (r *siteReader) readLogs(s *site) {
	s.aggregate = take(r, r.Bool, "yarn.log-aggregation-enable", true)
	s.compressLogs = strings.EqualFold(r.String(nm+"log-aggregation.compression-type", "gz"), "gz")
	if s.place = logs.PlaceOf(r.Settings); !path.IsAbs(s.place.Root) {
		r.refuse(logs.RootSetting, "give an absolute path in this cluster's HDFS")
	}
	s.keepOnNode = r.duration(nm+"log.retain-seconds", time.Second, 3*time.Hour, 0)
	s.keepInHDFS = r.duration("yarn.log-aggregation.retain-seconds", time.Second, 30*day, -1)
	if s.pruneInterval = r.duration("yarn.log-aggregation.retain-check-interval-seconds", time.Second, 0, -1); s.pruneInterval <= 0 {
		s.pruneInterval = max(s.keepInHDFS/10, time.Second)
	}
}
