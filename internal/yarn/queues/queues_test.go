package queues

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/hyrax-data/hyrax/internal/conf"
)

// What the settings do is tested by the scheduler's scripts.

func allocations(inside string) string { return "<allocations>" + inside + "</allocations>" }

func properties(lines ...string) string {
	s := conf.Settings{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		s[capacityPrefix+name] = value
	}
	return string(s.XML())
}

var refused = []struct{ policy, file, want string }{
	{"lottery", "", `no scheduling policy "lottery"`},
	{Fair, "<allocations>", "must be XML"},
	{Fair, properties(), "must be <allocations>"},
	{Fair, allocations(`<queue name="a"><maxMaps>3</maxMaps></queue>`), "queue root.a: <maxMaps>: it is not supported"},
	{Fair, allocations(`<queue name="a"><reservation/></queue>`), "<reservation>"},
	{Fair, allocations(`<queue name="a"><weight>NaN</weight></queue>`), "must be a number"},
	{Fair, allocations(`<queue name="a"><maxResources>vcores=1, yarn.io/gpu=2</maxResources></queue>`), "the only resources"},
	{Fair, allocations(`<queue name="a"><maxResources>4 gb</maxResources></queue>`), "must be like"},
	{Fair, allocations(`<queue name="a"/><pool name="a"/>`), "given twice"},
	{Fair, allocations(`<queue name="a.b"/>`), "has a dot"},
	{Fair, allocations(`<queue/>`), "cannot name a queue"},
	{Fair, allocations(`<queue name="root"/><queue name="a"/>`), "beside root"},
	{Fair, allocations(`<queue name="a" type="parent"><schedulingPolicy>fifo</schedulingPolicy></queue>`), "can be fifo"},
	{Fair, allocations(strings.Repeat(`<queue name="a">`, 40) + strings.Repeat("</queue>", 40)), "32 levels"},
	{Fair, allocations(`<queuePlacementPolicy><rule name="mine"/></queuePlacementPolicy>`), `name="mine"`},
	{Fair, allocations(`<queuePlacementPolicy><rule name="nestedUserQueue"/></queuePlacementPolicy>`), "nested wrongly"},
	{Fair, strings.Repeat(" ", maxFileSize+1), "larger than 4 MiB"},
	{Capacity, properties("root.queues=a,b", "root.a.capacity=50", "root.b.capacity=40"), "add up to 90"},
	{Capacity, properties("root.queues=a,b", "root.a.capacity=100", "root.b.capacity=1w"), "use one kind"},
	{Capacity, properties("root.typo.capacity=10"), "root.typo.capacity: it is not supported, or its queue is not listed"},
	{Capacity, properties("root.default.maximum-application-lifetime=60"), "maximum-application-lifetime: it is not supported"},
	{Capacity, properties("root.default.accessible-node-labels=gpu"), "accessible-node-labels"},
	{Capacity, properties("root.default.state=PAUSED"), "RUNNING or STOPPED"},
	{Capacity, properties("root.default.acl_submit_applications=${admins}"), "write its value out"},
	{Capacity, properties("queue-mappings=u:ann"), "must be u:USER:QUEUE"},
	{Capacity, properties("queue-mappings=u:ann:%application"), "%application"},
	{Capacity, properties("mapping-rule-format=json", `mapping-rule-json={"rules":[{"type":"application","matches":"x"}]}`), `the type "application"`},
}

func TestRefusals(t *testing.T) {
	for _, c := range refused {
		if _, err := Parse(c.policy, []byte(c.file)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.200s: got %v, want %q", c.file, err, c.want)
		}
	}
	for _, setting := range []string{"yarn.acl.enable", "yarn.scheduler.fair.sizebasedweight", "yarn.node-labels.enabled"} {
		if err := Default().ApplySite(conf.Settings{setting: "yes"}); err == nil || !strings.Contains(err.Error(), setting) {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestShares(t *testing.T) {
	fixed := Share{Amount{Fixed: 2048}, Amount{Fixed: 2}}
	for text, want := range map[string]Share{
		"2048 mb, 2 vcores": fixed, "2vcores,2048MB": fixed, "2048 mb 2 vcores": fixed, "vcores=2, memory-mb=2048": fixed, " [memory=2Gi,vcores=2]\n": fixed,
		"50%": Everything.times(0.5), "50.0% memory, 50% cpu": Everything.times(0.5), "memory-mb=50%": {Amount{Fraction: 0.5}, Everything.Cores},
	} {
		if got := Everything; share(&got)(text) != nil || got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func TestCapacitiesNest(t *testing.T) {
	c, err := Parse(Capacity, []byte(properties(
		"root.queues=a,b", "root.a.capacity=1w", "root.b.capacity=3w", "root.b.maximum-capacity=50",
		"root.b.queues=x,y", "root.b.x.capacity=50", "root.b.x.maximum-capacity=50", "root.b.y.capacity=50",
		"root.acl_submit_applications= ", "root.b.disable_preemption=TRUE", "root.b.user-settings.j.doe.weight=2",
		// These only tune Apache's scheduler, or are switched off.
		"per-node-heartbeat.maximum-offswitch-assignments=1", "rack-locality-additional-delay=-1", "application.fail-fast=false", "node-locality-delay=40",
		"root.a.acl_application_max_priority=*", "root.a.maximum-application-lifetime=-1", "workflow-priority-mappings=", "queue-mappings=")))
	if err != nil {
		t.Fatal(err)
	}
	x := c.Root.Children[1].Children[0]
	if x.Min != Everything.times(0.375) || x.Max != Everything.times(0.25) || x.MaxApps != 3750 || !x.Protected || x.UserWeights["j.doe"] != 2 || c.Root.Submit.All {
		t.Errorf("got %+v under %+v", x, c.Root)
	}
}

func TestFilesAsSaved(t *testing.T) {
	const clean = `<?xml version="1.0"?><allocations><queue name="é"><aclSubmitApps>ann staff</aclSubmitApps><schedulingPolicy>drf</schedulingPolicy></queue></allocations>`
	edited := strings.NewReplacer("ann staff", "\r\n   ann staff\r\n  ", "drf", " DRF ", "><", ">\r\n\r\n<").Replace(clean)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(edited, "?>", ` encoding="UTF-16"?>`, 1))
	want, _ := Parse(Fair, []byte(clean))
	for _, file := range []string{"\ufeff" + edited, wide} {
		got, err := Parse(Fair, []byte(file))
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(Config{})); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestChoose(t *testing.T) {
	dir := t.TempDir()
	check := func(site conf.Settings, wantPolicy, wantFile string) {
		t.Helper()
		if policy, path, err := Choose(site, dir); err != nil || policy != wantPolicy || strings.TrimPrefix(path, dir+string(filepath.Separator)) != wantFile {
			t.Errorf("%v: got %s, %s, %v", site, policy, path, err)
		}
	}
	check(nil, Fair, "fair-scheduler.xml")
	if err := os.WriteFile(filepath.Join(dir, "capacity-scheduler.xml"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	check(nil, Capacity, "capacity-scheduler.xml")
	check(conf.Settings{AllocationKey: "pools.xml"}, Fair, "pools.xml")
	check(conf.Settings{classKey: "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler"}, FIFO, "")
	if _, _, err := Choose(conf.Settings{classKey: "com.example.Mine"}, dir); err == nil {
		t.Error("an unknown class was taken")
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range refused {
		if len(c.file) < 1000 {
			f.Add([]byte(c.file))
		}
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, policy := range []string{Fair, Capacity} {
			if c, err := Parse(policy, file); err == nil && (!c.Root.Parent || len(c.Rules) == 0) {
				t.Errorf("got %+v", c)
			}
		}
	})
}
