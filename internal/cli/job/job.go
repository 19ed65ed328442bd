// Package job is `hyrax job`: Hadoop's examples and Streaming, with their arguments and exit codes.
package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/cli/jobinfo"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/jobs"
	"github.com/hyrax-data/hyrax/internal/jobs/distcp"
	"github.com/hyrax-data/hyrax/internal/jobs/streaming"
	"github.com/hyrax-data/hyrax/mapreduce"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// A command is one job, and how its arguments fill in a Config.
type command struct {
	name, arguments, summary string
	start                    func(context.Context, mapreduce.Config) error
	runtime                  plan.Runtime
	parse                    func(args []string, config *mapreduce.Config) error
}

func commands() []command {
	return []command{
		{"wordcount", "IN... [OUT]", "Count words", starter(jobs.WordCount), plan.Builtin, parseWordCount},
		{"grep", "IN REGEX | IN OUT REGEX [GROUP]", "Count the matches of a Java regular expression", starter(jobs.Grep), plan.Builtin, parseGrep},
		{"sort", sortArguments, "Sort SequenceFiles by key, or lines with -inFormat", starter(jobs.Sort), plan.Builtin, parseSort},
		{"teragen", "ROWS [OUT]", "Write rows of 100 bytes; ROWS may end in k, m, b or t", starter(jobs.TeraGen), plan.Builtin, parseTeraGen},
		{"terasort", "IN [OUT]", "Sort those rows", starter(jobs.TeraSort), plan.Builtin, parseTeraSort},
		{"teravalidate", "IN [OUT]", "Check their order, and give their checksum", starter(jobs.TeraValidate), plan.Builtin, parseInOut},
		{"pi", "MAPS SAMPLES", "Estimate π from so many samples in each map", starter(jobs.Pi), plan.Builtin, parsePi},
		{"streaming", streamingArguments, "Map and reduce with any commands", starter(streaming.Program), plan.Commands, parseStreaming},
		{"distcp", distcpArguments, "Copy files within or between clusters", distcp.Run, plan.Commands, parseDistCp},
	}
}

func starter(program mapreduce.Program) func(context.Context, mapreduce.Config) error {
	return func(ctx context.Context, config mapreduce.Config) error {
		_, err := mapreduce.Run(ctx, program, config)
		return err
	}
}

const genericHelp = `
Paths are in HDFS, or local if they begin with file:. With no output path, or -, the result is printed.
Generic options come before a job's own:
  -D NAME=VALUE     a setting, such as mapreduce.job.reduces=4
  -conf FILE        settings from an XML file
  -files FILE,...   side files, each as PATH or PATH#NAME
  -archives A,...   the same, but unpacked
  -fs URI           the cluster, or file:/// to make plain paths local
`

// errUsage means that the usage line says all there is to say.
var errUsage = errors.New("wrong arguments")

// Main runs the tool, and returns its exit code.
func Main(ctx context.Context, env tool.Env, args []string) int {
	if len(args) == 0 {
		printJobs(env.Stderr)
		return exitUsage
	}
	if isHelp(args[0]) || args[0] == "help" {
		printJobs(env.Stdout)
		return 0
	}
	if jobinfo.Handles(args[0]) {
		return jobinfo.Run(ctx, env, args)
	}
	if args[0] == "empty" {
		return report(env, args[0], runEmpty(ctx, env, args[1:]))
	}
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		fmt.Fprintf(env.Stderr, "hyrax job: there is no job %q\n", args[0])
		printJobs(env.Stderr)
		return exitUsage
	}
	return all[i].run(ctx, env, args[1:])
}

func (c command) run(ctx context.Context, env tool.Env, args []string) int {
	if len(args) > 0 && isHelp(args[0]) {
		c.printUsage(env.Stdout)
		return 0
	}
	generic, args, err := conf.ParseGeneric(args)
	config := mapreduce.Config{Files: generic.Files, Archives: generic.Archives, Settings: generic.Settings, Cluster: env.Cluster, Stdout: env.Stdout, Log: tool.JobLog(ctx, env.Stderr)}
	if err == nil {
		err = c.parse(args, &config)
	}
	if err != nil {
		if !errors.Is(err, errUsage) {
			report(env, c.name, err)
		}
		c.printUsage(env.Stderr)
		return exitUsage
	}
	if config.Output == "-" {
		config.Output = ""
	}
	useLocalFiles(&config)
	err = c.start(jobclient.WithRuntime(ctx, c.runtime), config)
	if code := report(env, c.name, err); code == 0 || ctx.Err() == nil {
		return code
	}
	return tool.ExitInterrupted
}

// useLocalFiles honours -fs file:///, under which a path with no scheme is local. The job still runs on the usual cluster.
func useLocalFiles(config *mapreduce.Config) {
	const key = "fs.defaultFS"
	if !strings.HasPrefix(config.Settings[key], "file:") {
		return
	}
	delete(config.Settings, key)
	local := func(path string) string {
		if path == "" || strings.HasPrefix(path, "file:") || strings.Contains(path, ":/") {
			return path
		}
		return "file:" + path
	}
	for i, path := range config.Inputs {
		config.Inputs[i] = local(path)
	}
	config.Output = local(config.Output)
}

func report(env tool.Env, name string, err error) int {
	if err == nil {
		return 0
	}
	if !closedStdout(err) {
		fmt.Fprintf(env.Stderr, "hyrax job %s: %v\n", name, err)
	}
	return exitFailed
}

// closedStdout reports whether the reader of the output has had enough, as head does.
func closedStdout(err error) bool {
	failed, ok := errors.AsType[*fs.PathError](err)
	return ok && failed.Path == os.Stdout.Name() && errors.Is(err, syscall.EPIPE)
}

func isHelp(arg string) bool { return arg == "-help" || arg == "--help" || arg == "-h" }

func printJobs(w io.Writer) {
	fmt.Fprint(w, "Usage: hyrax job NAME [generic options] ARGUMENTS\n\n")
	for _, c := range commands() {
		fmt.Fprintf(w, "  %-13s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nFor a job that has been submitted, native or Java:\n")
	jobinfo.PrintCommands(w)
	fmt.Fprint(w, genericHelp, "\nExample: hyrax job wordcount file:README.md\nSee `hyrax job NAME -help` for a job's arguments.\n")
}

func (c command) printUsage(w io.Writer) {
	fmt.Fprintf(w, "Usage: hyrax job %s [generic options] %s\n\n%s.\n%s", c.name, c.arguments, c.summary, genericHelp)
}

// splitPaths cuts a list of paths at the commas that are not inside a pattern's braces.
func splitPaths(list string) (paths []string) {
	depth, start := 0, 0
	for i, c := range list {
		switch {
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == ',' && depth <= 0:
			paths, start = append(paths, list[start:i]), i+1
		}
	}
	return append(paths, list[start:])
}

// checkPaths catches an option where a path belongs, which would else become a directory's name.
func checkPaths(paths ...string) error {
	for _, path := range paths {
		if path == "" {
			return errors.New("a path is empty")
		}
		if len(path) > 1 && strings.HasPrefix(path, "-") {
			return fmt.Errorf("%s is no option of this job, or a generic one that must come first", path)
		}
	}
	return nil
}
