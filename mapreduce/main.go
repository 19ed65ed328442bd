package mapreduce

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/locate"
	"github.com/hyrax-data/hyrax/internal/task"
)

var registered sync.Map // Programs by name

// Init must come first in the main function, or the TestMain, of a program that calls Run. In
// the submitting process it notes the programs and returns. In a worker it runs their tasks and
// never returns. A worker has no arguments, so pass what its tasks need in settings.
func Init(programs ...Program) {
	for _, program := range programs {
		if other, taken := registered.LoadOrStore(program.name(), program); taken && other != program {
			panic(fmt.Sprintf("mapreduce: two programs are named %q", program.name()))
		}
	}
	if task.Mode() != "" {
		task.Serve(catalogOf(programs...))
	}
}

func isRegistered(program Program) bool {
	found, _ := registered.Load(program.name())
	return found == program
}

func catalogOf(programs ...Program) task.Catalog {
	return func(name string) task.Operator {
		for _, program := range programs {
			if name == operatorPrefix+program.name() {
				return operator(program)
			}
		}
		return nil
	}
}

// Main is all that a program with one job needs in its main function. It calls Init, runs the
// job with these arguments, shows its progress, and exits:
//
//	[--cluster HOST] [-D NAME=VALUE]... [-conf FILE] [-files FILE,...] [-archives FILE,...] INPUT... OUTPUT
//
// With no path beyond those that its input needs, the output is printed. Ctrl-C kills the job.
func Main(program Program) {
	Init(program)
	os.Exit(runMain(program, filepath.Base(os.Args[0]), os.Args[1:]))
}

func runMain(program Program, command string, args []string) int {
	cluster, args, clusterErr := locate.TakeFlag(args)
	generic, paths, err := conf.ParseGeneric(args)
	if i := slices.IndexFunc(paths, func(path string) bool { return strings.HasPrefix(path, "-") }); i >= 0 {
		err = fmt.Errorf("%s is no option, or one that must come before the paths", paths[i])
	}
	needed := pathsNeeded(program, generic.Settings)
	if err = cmp.Or(clusterErr, err); err != nil || len(paths) < needed {
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", command, err)
		}
		fmt.Fprintf(os.Stderr, "Usage: %s [--cluster HOST] [-D NAME=VALUE]... [-conf FILE] [-files FILE,...] [-archives FILE,...] INPUT... [OUTPUT]\n", command)
		return 2
	}
	config := Config{Inputs: paths, Files: generic.Files, Archives: generic.Archives, Settings: generic.Settings, Cluster: cluster, Log: os.Stderr}
	if last := len(paths) - 1; last >= needed {
		config.Inputs, config.Output = paths[:last], paths[last]
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process
	if _, err := Run(ctx, program, config); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", command, err)
		return 1
	}
	return 0
}

// pathsNeeded returns the fewest input paths that a program takes.
func pathsNeeded(program Program, settings Settings) int {
	steps, err := program.steps(settings)
	switch {
	case err != nil:
		return 0 // Run reports it
	case steps[0].input().splits != nil:
		return 0
	}
	return max(1, len(steps[0].input().parts))
}
