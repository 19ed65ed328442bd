//go:build unix

package dataflow_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hyraxtest"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
)

// relay returns a stage with a task for each of work, which is the first batch that it writes.
func relay(output plan.Output, inputs []int, work ...string) plan.Stage {
	stage := plan.Stage{Name: "relay", Operator: task.Relay, Inputs: inputs, Output: output}
	for _, w := range work {
		stage.Tasks = append(stage.Tasks, plan.Task{Work: []byte(w)})
	}
	return stage
}

func (f *fixture) connect(node int, user string) rpc.Caller {
	cluster, err := locate.Find(f.Context(), locate.Options{Cluster: f.cluster.NodeAddress(node), User: user})
	f.must(err)
	client := cluster.NewClient(jobclient.Protocol)
	f.Cleanup(func() { _ = client.Close() })
	return client
}

func TestEveryKindOfEdge(t *testing.T) {
	for _, nodes := range []int{1, 3} { // one slot must be enough, and three must reach each other
		f := start(t, hyraxtest.Options{Nodes: nodes, TaskMemoryMB: 128, TaskCores: 1})
		for _, pipelined := range []bool{false, true} {
			got := ""
			_, err := jobclient.Run(t.Context(), f.connect(0, ""), jobclient.Submission{
				Job: plan.Job{Stages: []plan.Stage{
					relay(plan.Output{Routing: plan.Broadcast, Pipelined: pipelined}, nil, "a", "b"),
					relay(plan.Output{Routing: plan.Hash, Partitions: 2, Pipelined: pipelined}, []int{0}, "1", "2"),
					relay(plan.Output{Routing: plan.OneToOne, Pipelined: pipelined}, []int{1}, "x", "y"),
					relay(plan.Output{Routing: plan.Client, Pipelined: pipelined}, []int{2, 0}, "<", "|"),
				}},
				Result: func(batch []byte) error { got += string(batch); return nil },
			})
			if want := "<x1b2bab|yaaab"; got != want || err != nil {
				t.Errorf("%d nodes, pipelined %v: got %q, %v; want %q", nodes, pipelined, got, err, want)
			}
		}
		f.expectNoScratch(0)
	}
}

func TestOpenJobsAndWhoMayTouchThem(t *testing.T) {
	f := start(t, hyraxtest.Options{Nodes: 2, TaskMemoryMB: 128, TaskCores: 1})
	ctx, toClient := t.Context(), plan.Output{Routing: plan.Client}
	job, err := jobclient.Submit(ctx, f.connect(0, "alice"), plan.Job{Open: true, Stages: []plan.Stage{
		relay(plan.Output{Routing: plan.OneToOne, Pinned: true}, nil, "pinned"),
	}}, nil)
	f.must(err)
	next := []plan.Stage{relay(toClient, []int{0}, "read ")}

	bob, superuser := jobclient.Attach(f.connect(1, "bob"), job.Ref), jobclient.Attach(f.connect(1, ""), job.Ref)
	_, err = bob.Watch(ctx, 0, 0)
	for _, err := range []error{err, bob.Close(ctx), bob.Results(ctx, 0, 0, nil), superuser.Extend(ctx, 1, next, false)} {
		if rpc.ClassOf(err) != rpc.ClassAccessControl {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	f.expectError(job.Extend(ctx, 1, []plan.Stage{relay(toClient, []int{0}, "one", "too many")}, false), "2 tasks for the 1")

	for stage := 1; stage <= 2; stage++ {
		_, err := superuser.Watch(ctx, time.Minute, stage)
		f.must(err)
		f.must(job.Extend(ctx, stage, next, stage == 2))
		f.must(job.Extend(ctx, stage, next, stage == 2)) // as after a lost reply
		got := ""
		f.must(job.Results(ctx, stage, 0, func(batch []byte) error { got += string(batch); return nil }))
		if got != "read pinned" {
			t.Errorf("stage %d gave %q", stage, got)
		}
	}
	status, err := job.Watch(ctx, time.Minute, 0)
	f.must(err)
	if !status.Ended || len(status.Stages) != 3 || !slices.ContainsFunc(status.Counters, func(c task.Counter) bool { return c.Name == "Pinned partitions read" }) {
		t.Errorf("the status is %+v", status)
	}
	f.must(job.Close(ctx))
	f.expectNoScratch(0)
	f.expectNoScratch(1)
}

func TestPlansThatMustNotRun(t *testing.T) {
	f := start(t, hyraxtest.Options{})
	one := make([]plan.Task, 1)
	for want, job := range map[string]plan.Job{
		`no operator "mapreduce/streamjob"`: {Stages: []plan.Stage{{Operator: "mapreduce/streamjob", Tasks: one}}},
		"does not come before it":           {Stages: []plan.Stage{{Inputs: []int{0}}}},
		"has 0 partitions":                  {Stages: []plan.Stage{{Output: plan.Output{Routing: plan.Hash}}}},
		"no input of the job":               {Stages: []plan.Stage{{Tasks: []plan.Task{{Files: []int{3}}}}}},
		"cannot name a file":                {Files: []plan.File{{Kind: plan.SideFile, Name: "../x", Size: 1, Data: []byte("x")}}},
		"must bring one program":            {Runtime: plan.Program},
		"not a clean, absolute path":        {OutputDir: "/a/../b"},
	} {
		_, err := jobclient.Run(t.Context(), f.connect(0, ""), jobclient.Submission{Job: job})
		f.expectError(err, want)
	}
	_, err := jobclient.Run(t.Context(), f.connect(0, "alice"), jobclient.Submission{Job: plan.Job{OutputDir: "/not-hers"}})
	f.expectError(err, "Permission denied")
}
