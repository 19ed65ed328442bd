package job

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/internal/jobs"
	"github.com/hyrax-data/hyrax/mapreduce"
)

const sortArguments = `[-r REDUCERS] [-inFormat CLASS] [-outFormat CLASS]
    [-outKey CLASS] [-outValue CLASS] [-totalOrder FRACTION SAMPLES SPLITS] IN [OUT]`

func parseWordCount(args []string, config *mapreduce.Config) error {
	if len(args) == 0 {
		return errUsage
	}
	if config.Inputs = args; len(args) > 1 {
		config.Inputs, config.Output = args[:len(args)-1], args[len(args)-1]
	}
	return checkPaths(args...)
}

func parseInOut(args []string, config *mapreduce.Config) error {
	if err := checkPaths(args...); err != nil || len(args) > 2 {
		return cmp.Or(err, errUsage)
	}
	return parseWordCount(args, config)
}

// parseListOut is parseInOut for the jobs whose input may be a comma-separated list.
func parseListOut(args []string, config *mapreduce.Config) error {
	if err := parseInOut(args, config); err != nil {
		return err
	}
	config.Inputs = splitPaths(args[0])
	return checkPaths(config.Inputs...)
}

func parseGrep(args []string, config *mapreduce.Config) error {
	if len(args) < 2 || len(args) > 4 {
		return errUsage
	}
	paths := min(len(args)-1, 2)
	config.Settings.Set(jobs.GrepPattern, args[paths])
	if len(args) == 4 {
		config.Settings.Set(jobs.GrepGroup, args[3])
	}
	return parseListOut(args[:paths], config)
}

func parseSort(args []string, config *mapreduce.Config) error {
	options := map[string][]string{
		"-r": {"mapreduce.job.reduces"}, "-inFormat": {jobs.SortInFormat}, "-outFormat": {jobs.SortOutFormat},
		"-outKey": {jobs.SortKey}, "-outValue": {jobs.SortValue},
		"-totalOrder": {"hyrax.sort.fraction", jobs.SortSamples, jobs.SortSplits}, // the fraction only tunes Hadoop's sampler
	}
	var paths []string
	for ; len(args) > 0; args = args[1:] {
		keys, isOption := options[args[0]]
		if !isOption {
			paths = append(paths, args[0])
		} else if len(args) <= len(keys) {
			return fmt.Errorf("the option %s lacks a value", args[0])
		}
		for _, key := range keys {
			args = args[1:]
			config.Settings.Set(key, args[0])
		}
	}
	if samples, err := config.Settings.Int(jobs.SortSamples, 1); err != nil || samples < 1 {
		return errors.New("-totalOrder needs a positive number of samples")
	}
	if splits, err := config.Settings.Int(jobs.SortSplits, 1); err == nil && splits <= 0 {
		config.Settings.Set(jobs.SortSplits, strconv.Itoa(math.MaxInt32))
	}
	return parseListOut(paths, config)
}

func parseTeraGen(args []string, config *mapreduce.Config) error {
	if len(args) == 0 || len(args) > 2 || args[0] == "" {
		return errUsage
	}
	digits := args[0]
	if unit := strings.IndexByte("kmbt", digits[len(digits)-1]); unit >= 0 && len(digits) > 1 {
		digits = digits[:len(digits)-1] + strings.Repeat("000", unit+1)
	}
	if _, err := strconv.ParseUint(digits, 10, 56); err != nil {
		return fmt.Errorf("%q is not a number of rows", args[0])
	}
	if config.Settings.Set(jobs.TeraRows, digits); len(args) == 2 {
		config.Output = args[1]
	}
	return checkPaths(args[1:]...)
}

// parseTeraSort gives the output one replica, as Hadoop's does, unless the command says otherwise.
func parseTeraSort(args []string, config *mapreduce.Config) error {
	settings := config.Settings
	settings.Set("dfs.replication", settings.String("mapreduce.terasort.output.replication", settings.String("dfs.replication", "1")))
	return parseInOut(args, config)
}

func parsePi(args []string, config *mapreduce.Config) error {
	if len(args) != 2 {
		return errUsage
	}
	config.Settings.Set(jobs.PiMaps, args[0])
	config.Settings.Set(jobs.PiSamples, args[1])
	return nil
}
