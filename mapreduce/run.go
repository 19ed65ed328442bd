package mapreduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/split"
	"github.com/hyrax-data/hyrax/internal/glob"
	"github.com/hyrax-data/hyrax/internal/hdfs/layout"
	"github.com/hyrax-data/hyrax/internal/locate"
)

// Config says what one run of a program reads and writes, and where it runs.
type Config struct {
	// Inputs are files, directories and patterns in HDFS, or on this machine if they begin with file:.
	Inputs []string
	// Output is a directory that must not exist. If it is empty, the output goes to Stdout.
	Output string
	// Files are side files for Task.Open, each as PATH or PATH#NAME. They are on this machine
	// unless they begin with hdfs:.
	Files []string
	// Archives are Files that are unpacked, if they are named .jar, .zip, .tar, .tar.gz or .tgz.
	Archives []string
	Settings Settings

	// Cluster is HOST or HOST:PORT. If it is empty, the cluster is found as by the hyrax command.
	Cluster string
	// Local runs the tasks in this process, one at a time, with no cluster. Every path is then local.
	Local bool

	// Stdout defaults to os.Stdout.
	Stdout io.Writer
	// Log, if set, is shown the job's progress and then its counters.
	Log io.Writer
}

// A Result describes a job that has succeeded.
type Result struct {
	ID string
	// Counters holds sums by group and then by name.
	Counters map[string]map[string]int64
}

// Run runs a program and waits for it. Unless it is Local, it must have been given to Init.
// If ctx ends first, the job is killed. A job that fails leaves no output directory.
func Run(ctx context.Context, program Program, config Config) (*Result, error) {
	p := &planner{ctx: ctx, inputs: config.Inputs, job: plan.Job{Runtime: jobclient.RuntimeOf(ctx), Settings: Settings{}}}
	for key, value := range config.Settings {
		p.job.Settings.Set(key, value)
	}
	if p.asked = p.job.Settings; config.Local {
		p.job.Runtime = plan.Commands
		return p.run(program, config, nil, func(s jobclient.Submission) (*jobclient.Status, error) {
			return jobclient.RunLocal(ctx, catalogOf(program), s)
		})
	}
	if p.job.Runtime == plan.Program && !isRegistered(program) {
		return nil, fmt.Errorf("workers could not find the job %q: pass it to mapreduce.Init at the start of main", program.name())
	}
	cluster, err := locate.Find(ctx, locate.Options{Cluster: config.Cluster, Settings: p.job.Settings})
	if err != nil {
		return nil, err
	}
	p.hdfs, p.job.Settings = hdfs.NewClient(cluster).WithContext(ctx), maps.Clone(cluster.Settings)
	defer p.hdfs.Close()
	jobs := cluster.NewClient(jobclient.Protocol)
	defer jobs.Close()
	return p.run(program, config, cluster, func(s jobclient.Submission) (*jobclient.Status, error) { return jobclient.Run(ctx, jobs, s) })
}

func (p *planner) run(program Program, config Config, cluster *locate.Cluster, submit func(jobclient.Submission) (*jobclient.Status, error)) (*Result, error) {
	display := jobclient.NewDisplay(config.Log)
	defer display.Clear()
	submission := jobclient.Submission{Open: p.open, Progress: display.Show}
	localDir, err := p.chooseOutput(config.Output, cluster)
	switch {
	case err != nil:
		return nil, err
	case localDir != nil:
		defer localDir.Abort()
		submission.Result = localDir.Result
	case config.Output == "":
		// A closed pipe must be an error and not the end of the process, or the job would run on.
		brokenPipe := make(chan os.Signal, 1)
		signal.Notify(brokenPipe, syscall.SIGPIPE)
		defer signal.Stop(brokenPipe)
		submission.Result = jobclient.Print(display.Beside(cmp.Or[io.Writer](config.Stdout, os.Stdout)))
	}
	if err := p.prepare(program, config); err != nil {
		return nil, err
	}
	var status *jobclient.Status
	err = p.committer.runJob(p, func(commit func(context.Context) error) (err error) {
		submission.Job, submission.Commit = p.job, commit
		if status, err = submit(submission); err != nil || localDir == nil {
			return err
		}
		return localDir.Commit(p.job.MarkSuccess)
	})
	if err != nil {
		return nil, err
	}
	display.Finish(status)
	result := &Result{ID: status.Job, Counters: map[string]map[string]int64{}}
	for _, counter := range status.Counters {
		if result.Counters[counter.Group] == nil {
			result.Counters[counter.Group] = map[string]int64{}
		}
		result.Counters[counter.Group][counter.Name] = counter.Value
	}
	return result, nil
}

// chooseOutput sets the job's directory in HDFS, or returns a local one, or neither.
func (p *planner) chooseOutput(output string, cluster *locate.Cluster) (*jobclient.LocalDir, error) {
	name, local := split.LocalPath(output)
	if output == "" {
		return nil, nil
	}
	if local || cluster == nil {
		return jobclient.NewLocalDir(name)
	}
	// Stat also refuses a path of another cluster or file system.
	info, err := p.hdfs.Stat(output)
	if err == nil {
		return nil, jobclient.OutputExists(cluster.URI + info.Path())
	}
	if !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	p.job.OutputDir = p.hdfs.Abs(output)
	stored, err := layout.Default.With(p.job.Settings) // or else the job would fail only at its end
	return nil, cmp.Or(err, stored.Check())
}

func (p *planner) prepare(program Program, config Config) (err error) {
	settings := p.job.Settings
	p.job.Name = settings.String("mapreduce.job.name", program.name())
	p.job.MarkSuccess, err = settings.Bool("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)
	if err = errors.Join(err, p.job.SetQueue(settings), p.addSideFiles(config)); err == nil {
		err = p.compile(program)
	}
	if err == nil && p.job.Runtime == plan.Program {
		err = p.addProgram()
	}
	return err
}

// Test runs a program in this process on files that hold inputs, through the same sorting and
// combining as on a cluster, and returns its output files joined. For settings, side files or
// counters, use Run with Config.Local.
func Test(program Program, inputs ...string) (output string, err error) {
	dir, err := os.MkdirTemp("", "hyrax-test-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	var printed strings.Builder
	config := Config{Local: true, Stdout: &printed}
	for i, input := range inputs {
		path := filepath.Join(dir, fmt.Sprintf("input-%d", i))
		if err := os.WriteFile(path, []byte(input), 0o600); err != nil {
			return "", err
		}
		config.Inputs = append(config.Inputs, glob.Quote(filepath.ToSlash(path)))
	}
	_, err = Run(context.Background(), program, config)
	return printed.String(), err
}
