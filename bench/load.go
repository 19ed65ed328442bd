package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
)

// The rows that put the same load on HDFS through different clients.
const (
	javaLoad = "hdfs-java"
	goLoad   = "hdfs-go"
	webLoad  = "hdfs-web"
)

var loadTitles = map[string]string{
	javaLoad: "Apache's Java client", goLoad: "Go client", webLoad: "WebHDFS",
	oneKeeper: "ZooKeeper, one node", threeKeepers: "ZooKeeper, three nodes",
}

// operations are a load's, by the names that peers/HdfsLoad.java prints.
var operations = []string{"create", "stat", "rename", "write 4 KB file", "read 4 KB file", "write MB", "read MB"}

const (
	threads = 16
	// A load's first rounds warm the JVMs, and are not counted.
	warmRounds, countedRounds = 2, 3
)

// rounds holds each operation's cost in each round.
type rounds map[string][]sample

func (b *bench) recordRounds(name, system string, operations []string, all rounds, err error) error {
	for _, operation := range operations {
		if samples := all[operation]; err == nil && len(samples) > countedRounds {
			err = b.record(name+" "+operation, system, summarize(samples[len(samples)-countedRounds:]), nil)
		} else if err == nil {
			err = fmt.Errorf("%s ran %d times", operation, len(samples))
		}
	}
	if err != nil {
		return b.record(name, system, result{}, err)
	}
	return nil
}

const loadOptions = "-XX:+UseParallelGC -Xms1g"

func (c *cluster) loadFromJava(name string) error {
	all, err := runJavaLoad("hadoop", "HdfsLoad", c.dir, []string{strconv.Itoa(c.server.PID())}, func(rounds string) *exec.Cmd {
		cmd := c.server.Hadoop("HdfsLoad", rounds)
		cmd.Env = append(cmd.Env, "HADOOP_CLASSPATH="+c.dir, "HADOOP_CLIENT_OPTS="+loadOptions)
		return cmd
	})
	return c.recordRounds(name, c.systems[0], operations, all, err)
}

// runJavaLoad compiles a class of peers/ into dir, and runs the command that is made for it.
func runJavaLoad(peer, class, dir string, servers []string, command func(rounds string) *exec.Cmd) (rounds, error) {
	jars, err := harness.Jars(peer)
	if err == nil {
		_, err = harness.Output(exec.Command("javac", "-proc:none", "-cp", jars, "-d", dir, script("Load.java"), script(class+".java")))
	}
	var output string
	if err == nil {
		cmd := command(strconv.Itoa(warmRounds + countedRounds))
		cmd.Env = append(cmd.Env, "SERVER_PIDS="+strings.Join(servers, " "))
		output, err = harness.Output(cmd)
	}
	all := rounds{}
	for line := range strings.Lines(output) {
		var r struct {
			Name      string
			PerSecond float64 `json:"per_s"`
			Server    float64 `json:"server_us"`
			Client    float64 `json:"client_us"`
		}
		if json.Unmarshal([]byte(line), &r) == nil {
			all[r.Name] = append(all[r.Name], sample{elapsed: time.Duration(1e9 / r.PerSecond), serverCPU: time.Duration(r.Server * 1e3), clientCPU: time.Duration(r.Client * 1e3)})
		}
	}
	return all, err
}

// files is what a load needs of a client.
type files interface {
	write(name string, content io.Reader) error
	read(name string, to io.Writer) error
	stat(name string) error
	rename(from, to string) error
}

type goFiles struct{ *hdfs.Client }

func (g goFiles) write(name string, content io.Reader) error {
	w, err := g.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, content)
	return errors.Join(err, w.Close())
}

func (g goFiles) read(name string, to io.Writer) error {
	f, err := g.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(to, f)
	return err
}

func (g goFiles) stat(name string) error {
	_, err := g.Stat(name)
	return err
}

func (g goFiles) rename(from, to string) error { return g.Rename(from, to) }

// expect is a writer that takes only the bytes that are left in it.
type expect []byte

func (e *expect) Write(p []byte) (int, error) {
	if !bytes.HasPrefix(*e, p) {
		return 0, errors.New("a file was read back wrong")
	}
	*e = (*e)[len(p):]
	return len(p), nil
}

func readBack(client files, name string, want []byte) error {
	left := expect(want)
	if err := client.read(name, &left); err != nil || len(left) == 0 {
		return err
	}
	return fmt.Errorf("%s lacks its last %d bytes", name, len(left))
}

// ownCPU leaves out the servers, which are this process's children.
func ownCPU(server int) time.Duration {
	return harness.UsageOf(os.Getpid()).CPU - harness.UsageOf(server).CPU
}

// each runs an operation from several threads, and returns the cost of one of so many units of work.
func each(server, threads, times, units int, operation func(thread, i int) error) (sample, error) {
	before := ownCPU(server)
	s, err := measure(server, func() error {
		var all errgroup.Group
		for thread := range threads {
			all.Go(func() (err error) {
				for i := 0; i < times && err == nil; i++ {
					err = operation(thread, i)
				}
				return err
			})
		}
		return all.Wait()
	})
	n := time.Duration(units)
	return sample{s.elapsed / n, s.serverCPU / n, (ownCPU(server) - before) / n, s.memory}, err
}

// loadFromGo is peers/HdfsLoad.java through a light client.
func (c *cluster) loadFromGo(name string) (err error) {
	client, all := files(goFiles{c.client}), rounds{}
	if name == webLoad {
		client = newWebFiles(c.client.User())
	}
	large := make([]byte, int(1024*c.scale)<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	small := large[:4096]
	counts := map[string]int{"create": 20_000, "stat": 60_000, "rename": 20_000, "write 4 KB file": 4000, "read 4 KB file": 16_000}
	if name == webLoad { // Apache's takes minutes for that many
		counts = map[string]int{"create": 2000, "stat": 20_000, "rename": 2000, "write 4 KB file": 1000, "read 4 KB file": 2000}
	}
	for round := 0; round < warmRounds+countedRounds && err == nil; round++ {
		root := fmt.Sprintf("/tmp/%s-%d-%d/", name, os.Getpid(), round)
		path := func(thread int, kind string, i int) string {
			return root + strconv.Itoa(thread) + kind + strconv.Itoa(i)
		}
		for _, operation := range operations {
			do := map[string]func(t, i int) error{
				"create":          func(t, i int) error { return client.write(path(t, "/e", i), bytes.NewReader(nil)) },
				"stat":            func(t, i int) error { return client.stat(path(t, "/e", i%(counts["create"]/threads))) },
				"rename":          func(t, i int) error { return client.rename(path(t, "/e", i), path(t, "/r", i)) },
				"write 4 KB file": func(t, i int) error { return client.write(path(t, "/s", i), bytes.NewReader(small)) },
				"read 4 KB file": func(t, i int) error {
					return readBack(client, path(t, "/s", i%(counts["write 4 KB file"]/threads)), small)
				},
				"write MB": func(int, int) error { return client.write(root+"big", bytes.NewReader(large)) },
				"read MB":  func(int, int) error { return readBack(client, root+"big", large) },
			}[operation]
			var s sample
			var failure error
			if times := counts[operation] / threads; times > 0 {
				s, failure = each(c.server.PID(), threads, times, threads*times, do)
			} else {
				s, failure = each(c.server.PID(), 1, 1, len(large)>>20, do)
			}
			all[operation], err = append(all[operation], s), errors.Join(err, failure)
		}
		err = errors.Join(err, c.client.RemoveAll(root))
	}
	return c.recordRounds(name, c.systems[0], operations, all, err)
}
