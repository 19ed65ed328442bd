package plan

import (
	"testing"

	"github.com/hyrax-data/hyrax/internal/rpc"
)

// A node works on any plan that passes Check, so all of its tasks must be well defined.
func FuzzSubmittedPlan(f *testing.F) {
	seed, err := rpc.Encode(Job{
		OutputDir: "/out",
		Files:     []File{{Size: 1, Data: []byte{1}}, {Kind: SideFile, Name: "side"}},
		Stages: []Stage{
			{Tasks: []Task{{Files: []int{0}}, {}}, Output: Output{Routing: Hash, Partitions: 1}},
			{Tasks: []Task{{}}, Inputs: []int{0}, Output: Output{Routing: OneToOne}},
			{Tasks: []Task{{}}, Inputs: []int{1}, Output: Output{Routing: Client}},
		},
	})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var job Job
		if rpc.Decode(encoded, &job) != nil || job.Check() != nil {
			return
		}
		for s, stage := range job.Stages {
			for index := range stage.Tasks {
				for i, input := range job.Spec(s, index).Inputs {
					writer := &job.Stages[stage.Inputs[i]]
					if _, to := writer.WritersFor(index); to > len(writer.Tasks) || input.Partition >= writer.Output.Width() {
						t.Fatalf("task %d of stage %d reads what %+v does not write", index, s, writer)
					}
				}
			}
		}
	})
}

func TestSetQueue(t *testing.T) {
	for given, want := range map[string]int{"": 0, "very_high": 5, "LOW": 2, "-7": -7} {
		var j Job
		if err := j.SetQueue(map[string]string{"mapreduce.job.priority": given, "mapreduce.job.queuename": " a.b "}); err != nil || j.Priority != want || j.Queue != "a.b" {
			t.Errorf("%q gave %d in %q, %v", given, j.Priority, j.Queue, err)
		}
	}
}
