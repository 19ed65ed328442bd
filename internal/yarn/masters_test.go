//go:build unix

package yarn_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/node"
	pb "github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

func TestContainersOutliveTheLeader(t *testing.T) {
	c := start(t, 3, nil)
	var m *master
	for home := c.leader(); home == c.leader(); { // for a master that the leader's death spares
		m = c.startMaster("")
		home = c.homeOf(m.id)
	}
	if m.allocate(ask(4, 1000)); len(m.granted) != 3 || m.granted[0].Resource.GetMemory() != 1024 {
		t.Fatalf("the call that asked was granted %v", m.granted)
	}
	gate, victim := filepath.Join(t.TempDir(), "gate"), c.leader()
	var doomed *pb.ContainerProto
	for _, container := range m.granted {
		if m.run(container, "until test -e "+gate+"; do sleep 0.05; done; exit 7"); c.nodeOf(container.NodeId) == victim {
			doomed = container
		}
	}
	c.await(m.id, running, "It waits for")

	c.Kill(victim)
	m.until(func() bool { return len(m.ended) > 0 })
	if len(m.ended) != 1 || m.ended[doomed.Id.Plain()] != pb.ExitAborted || !slices.Equal(m.lost, []string{doomed.NodeId.Plain()}) {
		t.Errorf("it heard of %v and %v", m.ended, m.lost)
	}
	if c.await(m.id, running, "It waits for"); len(m.granted) != 3 {
		t.Error("the new leader gave a core out twice")
	}
	if err := os.WriteFile(gate, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	m.until(func() bool { return len(m.ended) == 3 && len(m.granted) == 4 })
	for id, status := range m.ended {
		if status != 7 && id != doomed.Id.Plain() {
			t.Errorf("%s ended with %d", id, status)
		}
	}
	call(c, pb.FinishApplicationMaster, m.manager, &pb.FinishApplicationMasterRequestProto{FinalApplicationStatus: new(pb.FinalApplicationStatusProto_APP_SUCCEEDED), Diagnostics: new("well")})
	c.Restart(victim)
	c.PowerCut()
	c.await(m.id, finished, "well")
}

func TestMastersCalls(t *testing.T) {
	c := start(t, 1, func(config *node.Config) {
		config.YARN.Settings = conf.Settings{"yarn.resourcemanager.rm.container-allocation.expiry-interval-ms": "1500"}
	})
	m := c.startMaster("default")
	c.refused(m.tryAllocate(t.Context(), ask(1, 5000)), pb.ClassInvalidResourceRequest, "can never be granted")
	m.allocate(ask(1<<31-1, 1))
	m.last--
	if m.allocate(ask(1<<31-1, 1)); len(m.granted) != 2 || m.granted[0].Id.Plain() != m.granted[1].Id.Plain() {
		t.Fatalf("a call and its repeat were granted %v", m.granted)
	}
	_, err := pb.Allocate.Call(t.Context(), m.manager, &pb.AllocateRequestProto{ResponseId: new(int32(9))})
	c.refused(err, pb.ClassInvalidMasterRequest, "Invalid responseId")

	m.until(func() bool { return len(m.granted) == 3 }) // since the first is never started
	m.run(m.granted[2], "sleep 600")
	release := ask(0, 1)
	release.Release = []*pb.ContainerIdProto{m.granted[2].Id}
	m.allocate(release)
	m.until(func() bool { return len(m.ended) == 2 })
	if used := c.report(m.id).AppResource_Usage; used.GetNumUsedContainers() != 0 || used.GetMemorySeconds() == 0 || len(m.granted) != 3 {
		t.Errorf("after %d grants it uses %v", len(m.granted), used)
	}

	call(c, pb.ForceKillApplication, c.alice, &pb.KillApplicationRequestProto{ApplicationId: m.id.Proto()})
	c.await(m.id, killed, "killed by user alice")
	c.refused(m.tryAllocate(t.Context(), ask(1, 1)), pb.ClassAttemptNotFound, "_000001")
}

func writeQueues(t *testing.T, dir, text string) {
	if err := os.WriteFile(filepath.Join(dir, "fair-scheduler.xml"), []byte("<allocations>"+text+"</allocations>"), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestQueuesReloadAndPreempt(t *testing.T) {
	dir := t.TempDir()
	writeQueues(t, dir, `<queue name="a"/>`)
	c := start(t, 1, func(config *node.Config) {
		config.Capacity.VCores = 2
		config.YARN = node.YARNConfig{Dir: dir, Settings: conf.Settings{"yarn.scheduler.fair.preemption": "true", "yarn.scheduler.fair.waitTimeBeforeKill": "100"}}
	})
	hog := c.startMaster("a")
	hog.allocate(ask(2, 2048))
	for _, container := range hog.granted {
		hog.run(container, "sleep 600")
	}
	_, err := c.trySubmit(&pb.ApplicationSubmissionContextProto{UnmanagedAm: new(true), Queue: new("b")})
	c.refused(err, pb.ClassYarn, "root.a")

	writeQueues(t, dir, `<queue name="a"/><queue name="b"><minResources>2048 mb, 1 vcores</minResources><minSharePreemptionTimeout>0</minSharePreemptionTimeout></queue>`)
	c.eventually(func() string {
		return unless(call(c, pb.GetQueueInfo, c.alice, &pb.GetQueueInfoRequestProto{QueueName: new("b")}).QueueInfo != nil, "no queue b")
	})
	file := filepath.Join(dir, "fair-scheduler.xml")
	for want, spoil := range map[string]func() error{
		"must be XML": func() error { return os.WriteFile(file, []byte("<allocations><queue"), 0o644) },
		"is empty":    func() error { return os.WriteFile(file, nil, 0o644) },
		"put it back": func() error { return os.Remove(file) },
	} {
		if err := spoil(); err != nil {
			t.Fatal(err)
		}
		if _, err := pb.RefreshQueues.Call(t.Context(), c.as("hdfs"), &struct{}{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	time.Sleep(1500 * time.Millisecond)
	owed := c.startMaster("b")
	owed.allocate(ask(1, 2048))
	owed.until(func() bool { return len(owed.granted) == 1 })
	hog.until(func() bool { return len(hog.ended) == 1 })
	for _, status := range hog.ended {
		if status != pb.ExitPreempted {
			t.Errorf("the container ended with %d", status)
		}
	}
	if !strings.Contains(c.Log(), "the queues stay as they were") {
		t.Error("nothing was said of the broken file")
	}
	c.Stop(0)
	c.Config(0).YARN = node.YARNConfig{}
	c.Restart(0)
	c.startMaster("b")
}

func TestUnhealthyNodeKeepsItsContainers(t *testing.T) {
	dir := t.TempDir()
	script, verdict := filepath.Join(dir, "check"), filepath.Join(dir, "verdict")
	say := func(text string) {
		if err := os.WriteFile(verdict, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(script, []byte("#!/bin/sh\ncat "+verdict), 0o755); err != nil {
		t.Fatal(err)
	}
	c := start(t, 1, func(config *node.Config) {
		config.Capacity.VCores = 2
		config.YARN.Settings = conf.Settings{"yarn.nodemanager.health-checker.script.path": script, "yarn.nodemanager.health-checker.interval-ms": "50"}
	})
	m := c.startMaster("")
	m.allocate(ask(1, 1))
	m.run(m.granted[0], "sleep 600")
	say("ERROR too warm")
	c.await(m.id, running, "too warm")
	m.allocate(ask(1, 1))
	if _, err := c.trySubmit(&submission{AmContainerSpec: shell("true")}); err == nil || !strings.Contains(err.Error(), "too warm") || len(m.granted) != 1 {
		t.Errorf("an unhealthy node gave %v and %d containers", err, len(m.granted))
	}
	say("")
	if m.until(func() bool { return len(m.granted) == 2 }); len(m.ended) > 0 {
		t.Errorf("it lost %v", m.ended)
	}
}
