package streaming

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/mapreduce"
)

// maxVariable keeps a long setting from making the kernel refuse to start the command.
const maxVariable = 100 << 10

// environment returns a command's variables: the job's settings and the task's own, named as
// Hadoop names them, and then those that the user asked for, which therefore win.
func environment(t *mapreduce.Task, dir string) []string {
	settings := maps.Clone(t.Settings())
	side := describeTask(t, settings)
	limit, err := settings.Int("stream.jobconf.truncate.limit", -1)
	if err != nil || limit < 0 || limit > maxVariable {
		limit = maxVariable
	}
	variables := os.Environ()
	var wanted []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		value, _, _ := strings.Cut(settings[key], "\x00")
		if name, ok := strings.CutPrefix(key, VariablePrefix); ok {
			wanted = append(wanted, name+"="+value)
		} else {
			variables = append(variables, strings.Map(safeInName, key)+"="+value[:min(len(value), int(limit))])
		}
	}
	variables = append(variables, "PWD="+dir, "TMPDIR="+dir)
	listed := settings.List("mapreduce." + side + ".env")
	if len(listed) == 0 {
		listed = settings.List("mapred.child.env")
	}
	for key, value := range settings {
		if name, ok := strings.CutPrefix(key, "mapreduce."+side+".env."); ok {
			listed = append(listed, name+"="+value)
		}
	}
	for _, variable := range listed {
		variables = append(variables, os.ExpandEnv(variable))
	}
	return slices.Concat(variables, strings.Fields(settings.String("stream.addenvironment", "")), wanted)
}

func safeInName(c rune) rune {
	if c >= '0' && c <= '9' || c >= 'A' && c <= 'Z' || c >= 'a' && c <= 'z' {
		return c
	}
	return '_'
}

// describeTask adds the settings that tell a command where it runs, and returns map or reduce.
func describeTask(t *mapreduce.Task, settings mapreduce.Settings) (side string) {
	set := func(value string, keys ...string) {
		for _, key := range keys {
			settings[key] = value // under both spellings, so not with Set
		}
	}
	id := strings.Split(t.ID(), "_") // attempt, cluster, job, m or r, task, try
	isMap := id[3] == "m"
	set(t.ID(), "mapreduce.task.attempt.id", "mapred.task.id")
	set("task_"+strings.Join(id[1:5], "_"), "mapreduce.task.id", "mapred.tip.id")
	set("job_"+strings.Join(id[1:3], "_"), "mapreduce.job.id", "mapred.job.id")
	set(settings.String("mapreduce.job.name", "streamjob"), "mapreduce.job.name", "mapred.job.name")
	set(strconv.Itoa(t.Index()), "mapreduce.task.partition", "mapred.task.partition")
	set(strconv.FormatBool(isMap), "mapreduce.task.ismap", "mapred.task.is.map")
	set(strconv.Itoa(t.Reducers()), "mapreduce.job.reduces", "mapred.reduce.tasks")
	if !isMap {
		return "reduce"
	}
	split := t.Split()
	if !strings.HasPrefix(split.Path, "file:") {
		split.Path = "hdfs://" + locate.Nameservice + split.Path
	}
	set(strconv.Itoa(t.Tasks()), "mapreduce.job.maps", "mapred.map.tasks")
	set(split.Path, "mapreduce.map.input.file", "map.input.file")
	set(strconv.FormatInt(split.Start, 10), "mapreduce.map.input.start", "map.input.start")
	set(strconv.FormatInt(split.Length, 10), "mapreduce.map.input.length", "map.input.length")
	return "map"
}
