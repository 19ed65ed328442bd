package mapreduce

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/sorting"
)

const (
	reducersKey    = "mapreduce.job.reduces"
	sortBufferKey  = "mapreduce.task.io.sort.mb"
	mergeFactorKey = "mapreduce.task.io.sort.factor"
	maxLineKey     = "mapreduce.input.linerecordreader.line.maxlength"
	baseNameKey    = "mapreduce.output.basename"
	sideFilesKey   = "mapreduce.job.cache.files"
	archivesKey    = "mapreduce.job.cache.archives"
	spillKey       = "mapreduce.map.sort.spill.percent"
)

// A refusal lists settings that would change a job's results or who may see them, and that Hyrax
// does not honour. They may be absent, blank, or set to what Hyrax does anyway.
type refusal struct{ keys, harmless, why string }

var refusals = []refusal{
	{why: "Java classes cannot run in a native job", keys: `
		mapreduce.job.map.class mapreduce.job.combine.class mapreduce.job.reduce.class mapreduce.job.partitioner.class
		mapreduce.job.inputformat.class mapreduce.job.outputformat.class mapreduce.job.output.key.comparator.class
		mapreduce.job.output.group.comparator.class mapreduce.job.combiner.group.comparator.class
		mapreduce.job.output.key.class mapreduce.job.output.value.class mapreduce.map.output.key.class
		mapreduce.map.output.value.class mapreduce.input.pathFilter.class mapred.mapper.class mapred.combiner.class
		mapred.reducer.class mapred.partitioner.class mapred.input.format.class mapred.output.format.class
		mapred.output.committer.class mapred.map.runner.class`},
	{why: "a job succeeds only with all of its input", harmless: "0", keys: `
		mapreduce.map.failures.maxpercent mapreduce.reduce.failures.maxpercent
		mapreduce.map.skip.maxrecords mapreduce.reduce.skip.maxgroups`},
	{why: "give the paths as arguments", keys: "mapreduce.input.fileinputformat.inputdir mapreduce.output.fileoutputformat.outputdir"},
	{why: "only its submitter and the superuser can see or kill a job", keys: "mapreduce.job.acl-view-job mapreduce.job.acl-modify-job"},
	{why: "the shuffle is not encrypted", harmless: "false", keys: "mapreduce.job.encrypted-intermediate-data mapreduce.shuffle.ssl.enabled"},
	{why: "nodes have no labels", keys: `
		mapreduce.job.node-label-expression mapreduce.map.node-label-expression mapreduce.reduce.node-label-expression`},
	{why: "a job calls no address when it ends", keys: "mapreduce.job.end-notification.url"},
}

// environments are set for Streaming's commands, but not for a Go program, which has its settings.
var environments = refusal{why: "read Task.Settings in place of the environment", keys: "mapreduce.map.env mapreduce.reduce.env mapred.child.env"}

func (r refusal) check(settings Settings) error {
	for key := range strings.FieldsSeq(r.keys) {
		if value := settings.String(key, r.harmless); !strings.EqualFold(value, r.harmless) {
			return fmt.Errorf("the setting %s=%s is not supported: %s", key, value, r.why)
		}
	}
	return nil
}

// checkSettings finds, before a job starts, what would fail each of its tasks.
func checkSettings(settings Settings, runtime plan.Runtime) error {
	for _, r := range refusals {
		if err := r.check(settings); err != nil {
			return err
		}
	}
	if err := environments.check(settings); err != nil && runtime == plan.Program {
		return err
	}
	_, badBuffer := sortBuffer(settings)
	_, badFactor := intSetting(settings, mergeFactorKey, 2, 2, 1<<30)
	_, badLine := intSetting(settings, maxLineKey, 1, 1, 1<<31-1)
	baseName := settings.String(baseNameKey, "part")
	if split.Hidden(baseName) {
		return fmt.Errorf("the setting %s is %q, which would hide the output: give a name that begins with neither _ nor a dot", baseNameKey, baseName)
	}
	return errors.Join(badBuffer, badFactor, badLine, task.CheckFileName(baseName))
}

// sortBuffer returns how many bytes a map task may collect before it spills.
func sortBuffer(settings Settings) (int, error) {
	megabytes, badSize := intSetting(settings, sortBufferKey, defaultSortMB, 1, 2*sorting.MaxBuffer>>20)
	share, badShare := settings.Float(spillKey, 1)
	if !(share > 0 && share <= 1) {
		badShare = fmt.Errorf("the setting %s is %v: give more than 0, and at most 1", spillKey, share)
	}
	return max(int(share*float64(megabytes<<20)), 1<<20), errors.Join(badSize, badShare)
}

func intSetting(settings Settings, key string, fallback, least, most int) (int, error) {
	n, err := settings.Int(key, int64(fallback))
	if err == nil && (n < int64(least) || n > int64(most)) {
		err = fmt.Errorf("the setting %s is %d: give %d to %d", key, n, least, most)
	}
	return int(n), err
}

// newStage returns a stage with the resources that the settings give its kind, map or reduce.
func newStage(kind string, tasks []plan.Task, settings Settings) (plan.Stage, error) {
	prefix := "mapreduce." + kind
	memory, badMemory := intSetting(settings, prefix+".memory.mb", 0, -1, 1<<24) // Hadoop's default is -1
	cores, badCores := intSetting(settings, prefix+".cpu.vcores", 1, 1, 1<<16)
	attempts, badAttempts := intSetting(settings, prefix+".maxattempts", plan.DefaultAttempts, 1, plan.MaxAttempts)
	timeout, badTimeout := intSetting(settings, "mapreduce.task.timeout", 600_000, 0, 1<<31-1)
	running, badRunning := intSetting(settings, "mapreduce.job.running."+kind+".limit", 0, -1<<31, 1<<31-1)
	backups, badBackups := maxBackups(prefix, len(tasks), settings)
	stage := plan.Stage{
		Name: kind, Tasks: tasks, MemoryMB: max(memory, 0), VCores: cores, MaxAttempts: attempts,
		Timeout: time.Duration(timeout) * time.Millisecond, MaxRunning: max(running, 0), MaxBackups: backups,
	}
	return stage, errors.Join(badMemory, badCores, badAttempts, badTimeout, badRunning, badBackups)
}

func maxBackups(prefix string, tasks int, settings Settings) (int, error) {
	if wanted, err := settings.Bool(prefix+".speculative", true); err != nil || !wanted {
		return 0, err
	}
	least, badLeast := intSetting(settings, "mapreduce.job.speculative.minimum-allowed-tasks", 10, 0, 1<<31-1)
	share, badShare := settings.Float("mapreduce.job.speculative.speculative-cap-total-tasks", 0.01)
	return max(least, int(min(share, 1)*float64(tasks))), errors.Join(badLeast, badShare)
}
