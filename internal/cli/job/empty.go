package job

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/task"
)

// runEmpty times the engine's fixed costs, with a job in the shape of a small join and no data.
func runEmpty(ctx context.Context, env tool.Env, args []string) error {
	flags := flag.NewFlagSet("empty", flag.ContinueOnError)
	flags.SetOutput(env.Stderr)
	repeat := flags.Int("repeat", 1, "how many runs to time, after one that starts the executors")
	if err := flags.Parse(args); err != nil {
		return err
	}
	cluster, err := locate.Find(ctx, locate.Options{Cluster: env.Cluster})
	if err != nil {
		return err
	}
	client := cluster.NewClient(jobclient.Protocol)
	defer client.Close()
	one, two := make([]plan.Task, 1), make([]plan.Task, 2)
	submission := jobclient.Submission{
		Job: plan.Job{Name: "empty", Stages: []plan.Stage{
			{Name: "build", Operator: task.Relay, Tasks: one, Output: plan.Output{Routing: plan.Broadcast}},
			{Name: "probe", Operator: task.Relay, Tasks: two, Inputs: []int{0}, Output: plan.Output{Routing: plan.Hash, Partitions: 1, Pipelined: true}},
			{Name: "gather", Operator: task.Relay, Tasks: one, Inputs: []int{1}, Output: plan.Output{Routing: plan.Client}},
		}},
		Result: func(batch []byte) error { return fmt.Errorf("the empty job gave %d bytes", len(batch)) },
	}
	if err := submission.Job.SetQueue(cluster.Settings); err != nil {
		return err
	}
	for run := 0; run <= *repeat; run++ {
		start := time.Now()
		if _, err := jobclient.Run(ctx, client, submission); err != nil {
			return err
		}
		if run > 0 {
			fmt.Fprintf(env.Stdout, "run %d: %v\n", run, time.Since(start).Round(time.Microsecond))
		}
	}
	return nil
}
