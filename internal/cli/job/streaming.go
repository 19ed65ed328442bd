package job

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/jobs/streaming"
	"github.com/hyrax-data/hyrax/mapreduce"
)

const streamingArguments = `-input IN [-output OUT] -mapper COMMAND
    [-combiner COMMAND] [-reducer COMMAND|aggregate|NONE] [-numReduceTasks N] [-file FILE] [-cmdenv NAME=VALUE]
    [-inputformat CLASS] [-outputformat CLASS] [-partitioner CLASS] [-lazyOutput]`

func parseStreaming(args []string, config *mapreduce.Config) error {
	if len(args) == 0 {
		return errUsage
	}
	for len(args) > 0 {
		// Hadoop insists that generic options come first. Scripts often get that wrong.
		generic, rest, err := conf.ParseGeneric(args)
		if err != nil {
			return err
		}
		maps.Copy(config.Settings, generic.Settings)
		config.Archives = append(config.Archives, generic.Archives...)
		if config.Files, args = append(config.Files, generic.Files...), rest; len(args) == 0 {
			break
		}
		if args, err = takeStreamingOption(args, config); err != nil {
			return err
		}
	}
	if config.Settings.String(streaming.Reducer, "") == "NONE" {
		delete(config.Settings, streaming.Reducer)
		config.Settings.Set("mapreduce.job.reduces", "0")
	}
	for theirs, ours := range map[string]string{"mapreduce.job.output.key.comparator.class": streaming.Comparator, "mapred.partitioner.class": streaming.Partitioner} {
		if class := config.Settings.String(theirs, ""); class != "" {
			config.Settings.Set(ours, config.Settings.String(ours, class))
			delete(config.Settings, theirs)
		}
	}
	if len(config.Inputs) == 0 {
		return errors.New("the option -input is required")
	}
	return checkPaths(config.Inputs...)
}

// takeStreamingOption applies the first option with its values, and returns the other arguments.
func takeStreamingOption(args []string, config *mapreduce.Config) (rest []string, err error) {
	option := strings.TrimLeft(args[0], "-")
	count := slices.IndexFunc(args[1:], func(arg string) bool { return len(arg) > 1 && arg[0] == '-' })
	if count < 0 {
		count = len(args) - 1
	}
	values, rest := args[1:1+count], args[1+count:]
	switch {
	case option == args[0]:
		return nil, fmt.Errorf("%q follows no option: put a command with arguments in quotes", option)
	case option == "verbose" || option == "debug":
		return args[1:], nil
	case option == "lazyOutput":
		config.Settings.Set(streaming.LazyOutput, "true")
		return args[1:], nil
	case slices.Contains([]string{"inputreader", "io", "background", "mapdebug", "reducedebug", "dfs", "additionalconfspec"}, option):
		return nil, fmt.Errorf("the option %s is not supported", args[0])
	case count == 0:
		return nil, fmt.Errorf("the option %s lacks a value, or is unknown", args[0])
	case option == "input":
		for _, list := range values {
			config.Inputs = append(config.Inputs, splitPaths(list)...)
		}
		return rest, nil
	case option == "file":
		config.Files = append(config.Files, values...)
		return rest, nil
	}
	return args[2:], setStreamingOption(option, args[1], config)
}

func setStreamingOption(option, value string, config *mapreduce.Config) error {
	settings := map[string]string{
		"mapper": streaming.Mapper, "combiner": streaming.Combiner, "reducer": streaming.Reducer,
		"inputformat": streaming.InputFormat, "outputformat": streaming.OutputFormat, "partitioner": streaming.Partitioner,
		"numReduceTasks": "mapreduce.job.reduces",
	}
	name, assigned, isAssignment := strings.Cut(value, "=")
	switch {
	case option == "output" && config.Output != "", option != "numReduceTasks" && config.Settings[settings[option]] != "":
		return fmt.Errorf("the option -%s is given twice: keep one", option)
	case settings[option] != "":
		config.Settings.Set(settings[option], value)
	case option == "output":
		config.Output = value
		return checkPaths(value)
	case option == "cacheFile" || option == "cacheArchive":
		key := "mapreduce.job.cache." + strings.ToLower(option[len("cache"):]) + "s"
		config.Settings.Set(key, config.Settings.String(key, "")+","+value)
	case option != "cmdenv" && option != "jobconf":
		return fmt.Errorf("there is no option -%s", option)
	case !isAssignment || name == "":
		return fmt.Errorf("-%s %s: write it as NAME=VALUE", option, value)
	case option == "cmdenv":
		config.Settings.Set(streaming.VariablePrefix+name, assigned)
	default:
		config.Settings.Set(name, assigned)
	}
	return nil
}
