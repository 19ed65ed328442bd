package mapreduce

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const operatorPrefix = "mapreduce/"

// A planner compiles a program to stages of the dataflow engine.
type planner struct {
	ctx       context.Context
	hdfs      *hdfs.Client // nil without a cluster
	inputs    []string
	operator  string
	asked     Settings // of this run, without the cluster's defaults
	job       plan.Job
	sources   []source          // of job.Files
	archives  map[string]string // as in stageConfig
	committer *Committer
}

func (p *planner) compile(program Program) error {
	if err := checkSettings(p.job.Settings, p.job.Runtime); err != nil {
		return err
	}
	steps, err := program.steps(p.job.Settings)
	if err != nil {
		return err
	}
	for i, s := range steps {
		if (i > 0) != (s.input().previous != nil) {
			return errors.New("every job of a Chain but the first, and no other, must map the input Previous")
		}
	}
	if err := p.checkReducers(steps); err != nil {
		return err
	}
	p.operator = operatorPrefix + program.name()
	for i, s := range steps {
		if err := s.plan(p, stageConfig{Step: i, Archives: p.archives}, following(steps, i)); err != nil {
			return err
		}
	}
	return nil
}

// checkReducers refuses a number of reducers that no step will have. Hadoop's examples pass over one, so the built-in jobs do too.
func (p *planner) checkReducers(steps []step) error {
	asked, err := p.asked.Int(reducersKey, -1)
	honours := func(s step) bool {
		reducers, err := s.reducers(p.job.Settings)
		return err != nil || int64(reducers) == asked // planning reports the error
	}
	if err != nil || asked < 0 || p.job.Runtime == plan.Builtin || slices.ContainsFunc(steps, honours) {
		return err
	}
	return fmt.Errorf("the setting %s is %d, but the job fixes another number with Reducers or MapOnly: leave one of them out", reducersKey, asked)
}

func (j *Job[K, V]) plan(p *planner, config stageConfig, next *OutputFormat) (err error) {
	if config.Reducers, err = j.reducers(p.job.Settings); err != nil {
		return err
	}
	if err := j.checkTypes(config.Reducers, j.output(next), p.job.Settings); err != nil {
		return fmt.Errorf("the job %q: %w", j.Name, err)
	}
	if p.committer = j.Committer; next != nil && j.Committer != nil {
		return fmt.Errorf("the job %q has a Committer, which in a Chain only the last may have", j.Name)
	}
	work, tasks, err := p.mapTasks(j.Map.input, j.splitRule(config.Reducers))
	if err != nil {
		return err
	}
	last := p.lastOutput(next)
	if config.Reducers == 0 {
		return p.addStage(config, tasks, last)
	}
	shuffle := plan.Output{Routing: plan.Hash, Partitions: config.Reducers}
	if shuffle.Compressed, err = p.job.Settings.Bool("mapreduce.map.output.compress", false); err != nil {
		return err
	}
	if j.TotalOrder != nil && config.Reducers > 1 {
		if config.Step > 0 {
			return fmt.Errorf("the job %q: only the first job of a Chain can be sampled for a TotalOrder", j.Name)
		}
		shuffle.Routing = plan.Range
		if config.Boundaries, err = j.sample(p, work, config.Reducers); err != nil {
			return err
		}
	}
	if err := p.addStage(config, tasks, shuffle); err != nil {
		return err
	}
	config.Reduce = true
	return p.addStage(config, make([]plan.Task, config.Reducers), last)
}

func (j *Job[K, V]) reducers(settings Settings) (int, error) {
	switch {
	case j.MapOnly:
		return 0, nil
	case j.Reducers < 0 || j.Reducers > plan.MaxPartitions:
		return 0, fmt.Errorf("the job %q has %d reducers: give up to %d", j.Name, j.Reducers, plan.MaxPartitions)
	case j.Reducers > 0:
		return j.Reducers, nil
	}
	return intSetting(settings, reducersKey, 1, 0, plan.MaxPartitions)
}

func (j *Job[K, V]) checkTypes(reducers int, output OutputFormat, settings Settings) error {
	if reducers == 0 {
		return errors.Join(j.Map.input.err, checkOutput[K, V](output, settings))
	}
	if _, err := newCodecs[K, V](); err != nil {
		return err
	}
	return errors.Join(j.Map.input.err, j.reducer().check(output, settings))
}

func (j *Job[K, V]) splitRule(reducers int) split.Rule {
	switch {
	case j.OldAPI:
		return split.ByMaps
	case j.Map.perRecord && reducers > 0 && (j.TotalOrder == nil || reducers == 1):
		return split.Freely
	}
	return split.ByBlock
}

func (p *planner) lastOutput(next *OutputFormat) plan.Output {
	switch {
	case next != nil:
		return plan.Output{Routing: plan.OneToOne}
	case p.job.OutputDir == "":
		return plan.Output{Routing: plan.Client}
	}
	return plan.Output{}
}

// addStage appends a stage that reads the one before it, if there is one.
func (p *planner) addStage(config stageConfig, tasks []plan.Task, output plan.Output) error {
	kind := "map"
	if config.Reduce {
		kind = "reduce"
	}
	stage, err := newStage(kind, tasks, p.job.Settings)
	if err != nil {
		return err
	}
	stage.Operator, stage.Output = p.operator, output
	if n := len(p.job.Stages); n > 0 {
		stage.Inputs = []int{n - 1}
	}
	stage.Config, err = rpc.Encode(config)
	p.job.Stages = append(p.job.Stages, stage)
	return err
}

func (p *planner) mapTasks(in input, rule split.Rule) (work []assignment, tasks []plan.Task, err error) {
	switch {
	case in.previous != nil:
		return nil, make([]plan.Task, len(p.job.Stages[len(p.job.Stages)-1].Tasks)), nil
	case in.splits != nil:
		work, tasks, err = p.customTasks(in)
	case in.parts != nil:
		work, tasks, err = p.partTasks(in.parts, rule)
	default:
		work, tasks, err = p.fileTasks(in, p.inputs, rule)
	}
	for i := 0; i < len(tasks) && err == nil; i++ {
		tasks[i].Work, err = rpc.Encode(work[i])
	}
	return work, tasks, err
}
