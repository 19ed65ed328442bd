package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
)

// fairSettings spare Apache's client a 400 ms sleep on most closes, which it takes with one DataNode.
var fairSettings = []string{
	"dfs.client.block.write.locateFollowingBlock.initial.delay.ms=2", "dfs.client.block.write.locateFollowingBlock.retries=12",
}

// tunedSettings are a 400 MB sort buffer, 256 MB splits and no early reducers.
var tunedSettings = []string{
	"-Dmapreduce.task.io.sort.mb=400", "-Dmapreduce.input.fileinputformat.split.minsize=268435456",
	"-Dmapreduce.job.reduce.slowstart.completedmaps=1.0",
}

// settleTime is how long a new cluster rests before its idle memory is read.
const settleTime = 5 * time.Second

// A cluster is one node of Hyrax or of Apache Hadoop, on the usual ports.
type cluster struct {
	*bench
	systems []string // hyrax, or apache and tuned, or durable
	server  *harness.Server
	client  *hdfs.Client // loads inputs and checks outputs
	warm    bool
}

func (b *bench) runCluster(systems ...string) (err error) {
	rows := slices.DeleteFunc(b.rowsFor(systems...), func(name string) bool { return ensembleSizes[name] > 0 || name == schedulerRow })
	if len(rows) == 0 {
		return nil
	}
	c := &cluster{bench: b, systems: systems}
	defer func() { err = errors.Join(err, c.stop()) }()
	if err := c.start(); err != nil {
		return err
	}
	if c.client, err = hdfs.Connect(context.Background(), hdfs.Options{Cluster: "127.0.0.1:8020"}); err != nil {
		return err
	}
	defer c.client.Close()
	work := map[string]func(name string) error{
		"start": func(string) error { return nil }, "idle": c.idle, "ls": c.list,
		"wordcount-small": c.wordCount, "wordcount": c.wordCount, "terasort": c.teraSort, "empty": c.empty,
		containerRow: c.containers, launchRow: c.containers,
		javaLoad: c.loadFromJava, goLoad: c.loadFromGo, webLoad: c.loadFromGo, scaleRow: func(string) error { return nil },
	}
	for _, r := range jobRows() {
		work[r.name] = c.runJobRow
	}
	for _, name := range rows {
		err = errors.Join(err, work[name](name))
	}
	return err
}

func (c *cluster) isHyrax() bool { return c.systems[0] == hyrax }

// start leaves a cluster running. For the start row it makes several, each on an empty directory.
func (c *cluster) start() error {
	once := func() (sample, error) {
		err := c.stop()
		if dir := filepath.Join(c.dir, c.systems[0]); err == nil && c.isHyrax() {
			c.server, err = c.startHyrax(dir)
		} else if err == nil {
			c.server, err = harness.StartApache(dir, harness.Apache{Settings: fairSettings, HDFSOnly: c.systems[0] == durable, Durable: c.systems[0] == durable})
		}
		if err != nil {
			return sample{}, err
		}
		used := harness.UsageOf(c.server.PID())
		return sample{elapsed: c.server.Startup, serverCPU: used.CPU, memory: used.Memory}, nil
	}
	if !slices.Contains(c.rowsFor(c.systems[0]), "start") {
		_, err := once()
		return err
	}
	r, err := c.repeat(once)
	return c.record("start", c.systems[0], r, err)
}

func (c *cluster) startHyrax(dir string) (*harness.Server, error) {
	if !slices.Contains(c.rowsFor(hyrax), javaWordCount) {
		return harness.StartHyrax(dir)
	}
	home, err := harness.HadoopHome(dir)
	if err != nil {
		return nil, err
	}
	return harness.StartHyraxWith(dir, []string{"HADOOP_HOME=" + home})
}

func (c *cluster) stop() error {
	if c.server == nil {
		return nil
	}
	server := c.server
	c.server = nil
	server.Stop()
	return os.RemoveAll(server.Dir)
}

func (c *cluster) idle(name string) error {
	time.Sleep(settleTime)
	return c.record(name, c.systems[0], result{memory: harness.UsageOf(c.server.PID()).Memory, runs: 1}, nil)
}

// command returns the system's own client: hyrax, or Apache's.
func (c *cluster) command(tool string, args ...string) *exec.Cmd {
	if c.isHyrax() {
		return c.server.Hyrax(append([]string{tool}, args...)...)
	}
	return c.server.Hadoop(append([]string{strings.Replace(tool, "job", "examples", 1)}, args...)...)
}

func (c *cluster) list(name string) error {
	const files = 10
	for i := range files {
		if err := c.client.WriteFile(fmt.Sprint("/ls/", i), []byte("x")); err != nil {
			return err
		}
	}
	once := func() (sample, error) {
		s, output, err := measureCommand(c.server.PID(), c.command("fs", "-ls", "/ls"))
		if err == nil && (!strings.HasPrefix(output, "Found 10 items\n") || strings.Count(output, " /ls/") != files) {
			err = fmt.Errorf("wrong listing:\n%s", output)
		}
		return s, err
	}
	_, warmErr := once()
	r, err := c.repeat(once)
	return c.record(name, c.systems[0], r, cmp.Or(warmErr, err))
}

// job is timeJob for one of the examples.
func (c *cluster) job(name string, check func() error, args ...string) error {
	return c.timeJob(name, check, func(settings []string) *exec.Cmd {
		return c.command("job", slices.Concat(args[:1], settings, args[1:], []string{"/in", "/out"})...)
	})
}

// timeJob times a job from /in to /out on each system, checks every output, and then removes both.
func (c *cluster) timeJob(name string, check func() error, command func(settings []string) *exec.Cmd) error {
	var errs []error
	for _, system := range c.systems {
		if !slices.Contains(c.rowsFor(system), name) {
			continue
		}
		var settings []string
		if system == tuned {
			settings = tunedSettings
		}
		r, err := c.repeat(func() (sample, error) {
			s, _, err := measureCommand(c.server.PID(), command(settings))
			if err == nil {
				err = check()
			}
			return s, errors.Join(err, c.client.RemoveAll("/out"))
		})
		errs = append(errs, c.record(name, system, r, err))
	}
	return errors.Join(append(errs, c.client.RemoveAll("/in"))...)
}

// warmUp runs a first job, so that the servers have loaded and compiled their code.
func (c *cluster) warmUp() error {
	if c.warm {
		return nil
	}
	c.warm = true
	if err := c.client.WriteFile("/warm/in", []byte("warm up\n")); err != nil {
		return err
	}
	_, err := harness.Output(c.command("job", "wordcount", "/warm/in", "/warm/out"))
	return err
}

func (c *cluster) wordCount(name string) error {
	input := c.text(name)
	if err := errors.Join(c.load("/in/text", input.writeTo), c.warmUp()); err != nil {
		return err
	}
	return c.job(name, func() error { return input.checkCounts(c.client.FS("/out")) }, "wordcount")
}

func (c *cluster) teraSort(name string) error {
	if err := c.warmUp(); err != nil {
		return err
	}
	if _, err := harness.Output(c.command("job", "teragen", strconv.FormatInt(c.records(), 10), "/in")); err != nil {
		return err
	}
	want, err := digestRecords(c.client.FS("/in"), 0)
	if err != nil || want.count != c.records() {
		return fmt.Errorf("teragen wrote %d records: %w", want.count, cmp.Or(err, errors.New("not as many as asked")))
	}
	return c.job(name, func() error { return checkSorted(c.client.FS("/out"), teraKey, want) }, "terasort", "-Dmapreduce.job.reduces=2")
}

// empty takes the job's own times, since Hive's are also taken on an open session.
func (c *cluster) empty(name string) error {
	const warmUps, repeats = 10, 200
	total, output, err := measureCommand(c.server.PID(), c.command("job", "empty", "--repeat", strconv.Itoa(warmUps+repeats)))
	var samples []sample
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if elapsed, err := time.ParseDuration(line[strings.LastIndexByte(line, ' ')+1:]); err == nil {
			const all = warmUps + repeats
			samples = append(samples, sample{elapsed, total.serverCPU / all, total.clientCPU / all, total.memory})
		}
	}
	if len(samples) != warmUps+repeats {
		return c.record(name, hyrax, result{}, cmp.Or(err, fmt.Errorf("expected a time for each run, and got:\n%s", output)))
	}
	return c.record(name, hyrax, summarize(samples[warmUps:]), err)
}
