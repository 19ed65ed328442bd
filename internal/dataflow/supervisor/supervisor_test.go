package supervisor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// TestScripts runs one event for each line of a case, and prints the actions that follow:
//
//	stage NAME TASKS ROUTING [pipelined] [INPUT...]    seal    grant ID NODE    started ID
//	ok ID    fail ID    unreadable ID SOURCE    lose NODE    commit ID    progress ID PERCENT    at SECONDS
//
// A stage may also be limited, to one task at once, or speculative.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		job := New()
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) (output string) {
			for line := range strings.Lines(d.Input) {
				apply(job, strings.Fields(line))
			}
			for _, action := range job.Actions() {
				output += describe(job, action) + "\n"
			}
			return output
		})
	})
}

func apply(job *Job, words []string) {
	number := func(i int) uint64 { n, _ := strconv.ParseUint(words[i], 10, 64); return n }
	switch words[0] {
	case "stage":
		routing := slices.Index([]string{"none", "hash", "range", "broadcast", "one-to-one", "client"}, words[3])
		stage := plan.Stage{Name: words[1], Tasks: make([]plan.Task, number(2)), MaxAttempts: 2, Output: plan.Output{Routing: plan.Routing(routing)}}
		for i := 4; i < len(words); i++ {
			switch words[i] {
			case "pipelined":
				stage.Output.Pipelined = true
			case "limited":
				stage.MaxRunning = 1
			case "speculative":
				stage.MaxBackups = 1
			default:
				stage.Inputs = append(stage.Inputs, int(number(i)))
			}
		}
		job.Add([]plan.Stage{stage})
	case "seal":
		job.Seal()
	case "grant":
		job.Granted(number(1), words[2])
	case "started":
		job.Started(number(1))
	case "ok":
		job.Succeeded(number(1))
	case "fail":
		job.Failed(number(1), "boom")
	case "unreadable":
		job.InputLost(number(1), number(2), "unreadable")
	case "commit":
		job.AsksToCommit(number(1))
	case "progress":
		job.Progressed(number(1), float64(number(2))/100)
	case "at":
		job.SetTime(time.Duration(number(1)) * time.Second)
		job.Speculate()
	case "lose":
		job.NodeLost(words[1], "gone")
	default:
		panic(words[0])
	}
}

func describe(job *Job, a Action) string {
	if a.Kind == Finish {
		return fmt.Sprint("finish: ", a.Err)
	}
	text := fmt.Sprintf("%s %d: %s[%d]", []string{Request: "request", Release: "release", Start: "start", Commit: "commit"}[a.Kind], a.ID, job.stages[a.Task.Stage].Name, a.Task.Index)
	if len(a.Prefer) > 0 {
		text += " near " + a.Prefer[0]
	}
	for _, source := range slices.Concat(a.Sources...) {
		text += fmt.Sprintf(" <- %d@%s", source.ID, source.Node)
	}
	return text
}

func drawStages(t *rapid.T) []plan.Stage {
	stages := make([]plan.Stage, rapid.IntRange(1, 5).Draw(t, "stages"))
	width := rapid.IntRange(1, 3).Draw(t, "width")
	for i := range stages {
		routing := rapid.SampledFrom([]plan.Routing{plan.Hash, plan.Broadcast, plan.OneToOne}).Draw(t, "routing")
		stages[i] = plan.Stage{
			Tasks: make([]plan.Task, width), MaxAttempts: plan.MaxAttempts,
			MaxRunning: rapid.IntRange(0, 2).Draw(t, "limit"), MaxBackups: rapid.IntRange(0, 2).Draw(t, "backups"),
			Output: plan.Output{Routing: routing, Partitions: width, Pipelined: rapid.Bool().Draw(t, "pipelined")},
		}
		if i > 0 {
			stages[i].Inputs = rapid.SliceOfNDistinct(rapid.IntRange(0, i-1), 0, 2, rapid.ID).Draw(t, "inputs")
		}
	}
	return stages
}

// A world runs a job's attempts as a cluster would: a reader cannot end before its writers.
type world struct {
	job       *Job
	requests  []uint64
	running   []Action
	outputs   map[uint64]string // the node of each attempt that has succeeded
	succeeded map[TaskID]bool
}

// step ends a running attempt if it can end, and reports whether it did.
func (w *world) step(a Action) bool {
	for _, source := range slices.Concat(a.Sources...) {
		if slices.ContainsFunc(w.running, func(r Action) bool { return r.ID == source.ID }) {
			return false
		}
		if w.outputs[source.ID] == "" {
			w.job.InputLost(a.ID, source.ID, "unreadable")
			return true
		}
	}
	w.outputs[a.ID], w.succeeded[a.Task] = a.Node, true
	return w.job.Succeeded(a.ID)
}

func TestJobsFinishDespiteFaultsOnAnyNumberOfSlots(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{job: New(), outputs: map[uint64]string{}, succeeded: map[TaskID]bool{}}
		stages, slots, faults := drawStages(t), rapid.IntRange(1, 4).Draw(t, "slots"), 6
		node := rapid.SampledFrom([]string{"a", "b"})
		w.job.Add(stages)
		w.job.Seal()
		for {
			for actions := w.job.Actions(); len(actions) > 0; actions = append(actions[1:], w.job.Actions()...) {
				switch a := actions[0]; a.Kind {
				case Request:
					w.requests = append(w.requests, a.ID)
				case Start:
					w.running = append(w.running, a)
					w.job.Started(a.ID)
				case Release:
					w.running = slices.DeleteFunc(w.running, func(r Action) bool { return r.ID == a.ID })
					w.requests = slices.DeleteFunc(w.requests, func(id uint64) bool { return id == a.ID })
				case Finish:
					if a.Err != nil || len(w.succeeded) != len(stages)*len(stages[0].Tasks) || len(w.running) > 0 {
						t.Fatalf("it finished with %v after %d tasks, and %d are running", a.Err, len(w.succeeded), len(w.running))
					}
					return
				}
			}
			for i, s := range stages {
				others := slices.DeleteFunc(slices.Clone(w.running), func(r Action) bool { return r.Task.Stage != i })
				if s.MaxRunning > 0 && len(others) > s.MaxRunning {
					t.Fatalf("stage %d runs %v", i, others)
				}
			}
			switch choice := rapid.IntRange(0, 10).Draw(t, "event"); {
			case choice == 10:
				w.job.SetTime(w.job.now + time.Minute)
				w.job.Speculate()
			case choice == 9 && faults > 0 && len(w.running) > 0:
				faults--
				w.job.Failed(rapid.SampledFrom(w.running).Draw(t, "victim").ID, "boom")
			case choice == 8 && faults > 0:
				faults--
				lost := node.Draw(t, "lost")
				maps.DeleteFunc(w.outputs, func(_ uint64, at string) bool { return at == lost })
				w.job.NodeLost(lost, "gone")
			case len(w.requests) > 0 && len(w.running) < slots && (choice < 5 || len(w.running) == 0):
				i := rapid.IntRange(0, len(w.requests)-1).Draw(t, "grant")
				w.job.Granted(w.requests[i], node.Draw(t, "node"))
				w.requests = slices.Delete(w.requests, i, i+1)
			case !slices.ContainsFunc(w.running, w.step):
				t.Fatalf("it is stuck with %d requests and %d attempts", len(w.requests), len(w.running))
			}
		}
	})
}
