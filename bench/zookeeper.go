package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// The rows that load a ZooKeeper ensemble.
const (
	oneKeeper    = "zookeeper-1"
	threeKeepers = "zookeeper-3"
)

var ensembleSizes = map[string]int{oneKeeper: 1, threeKeepers: 3}

// keeperOperations are by the names that peers/ZkLoad.java prints.
var keeperOperations = []string{"create", "get", "set, one at a time", "1000 pipelined sets"}

// What else is measured of an ensemble.
const (
	keeperMemory   = "memory after the load"
	keeperWatchers = "a change reaches 10,000 watchers"
	keeperFailover = "writes resume after the leader is killed"

	watchers = 10_000
)

// An ensemble is Hyrax's or Apache's, on 127.0.0.1 and up.
type ensemble struct {
	*bench
	name, system string
	addresses    []string
	servers      []*harness.Server
}

func (b *bench) runEnsembles() (err error) {
	for _, system := range []string{hyrax, zookeeper} {
		for _, name := range b.rowsFor(system) {
			if e := (&ensemble{bench: b, name: name, system: system}); ensembleSizes[name] > 0 {
				err = errors.Join(err, e.run())
			}
		}
	}
	return err
}

func (e *ensemble) run() (err error) {
	dir, size := filepath.Join(e.dir, e.name), ensembleSizes[e.name]
	for i := range size {
		e.addresses = append(e.addresses, fmt.Sprintf("127.0.0.%d:%d", i+1, wire.DefaultPort))
	}
	defer func() {
		for _, server := range e.servers {
			server.Stop()
		}
		err = errors.Join(err, os.RemoveAll(dir))
	}()
	if e.system == hyrax {
		e.servers, err = harness.StartEnsemble(dir, size, "--only", "zookeeper")
	} else if server, startErr := harness.Start(dir, exec.Command(harness.Peer("zookeeper/up"), dir, strconv.Itoa(size))); startErr == nil {
		e.servers = append(e.servers, server)
	} else {
		err = startErr
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(e.load(dir), e.notifyWatchers()); err != nil || size == 1 {
		return err
	}
	return e.killLeader(dir)
}

func (e *ensemble) load(dir string) error {
	var pids []string
	for _, server := range e.servers {
		pids = append(pids, strconv.Itoa(server.PID()))
	}
	all, err := runJavaLoad("zookeeper", "ZkLoad", dir, pids, func(rounds string) *exec.Cmd {
		cmd := exec.Command(harness.Peer("zookeeper/run"), "ZkLoad", rounds, strings.Join(e.addresses, ","))
		cmd.Env = harness.Environment("CLASSPATH="+dir, "JVMFLAGS="+loadOptions)
		return cmd
	})
	var memory int64
	for _, server := range e.servers {
		memory += harness.UsageOf(server.PID()).Memory
	}
	return cmp.Or(e.recordRounds(e.name, e.system, keeperOperations, all, err), e.record(e.name+" "+keeperMemory, e.system, result{memory: memory, runs: 1}, nil))
}

// notifyWatchers gives each watcher its own session, spread over the nodes.
func (e *ensemble) notifyWatchers() (err error) {
	const path = "/watched"
	sessions := make([]*keeperSession, 1+int(watchers*e.scale))
	onEach := func(work func(i int) error) error {
		var all errgroup.Group
		all.SetLimit(32)
		for i := range sessions {
			all.Go(func() error { return work(i) })
		}
		return all.Wait()
	}
	defer func() { err = errors.Join(err, onEach(func(i int) error { return sessions[i].close() })) }()
	err = onEach(func(i int) (err error) {
		sessions[i], err = openKeeperSession(e.addresses[i%len(e.addresses)], wire.Greeting{})
		return err
	})
	if err == nil {
		err = sessions[0].call(wire.Request{Op: wire.OpCreate, Path: path, ACL: wire.OpenACL})
	}
	if err != nil {
		return err
	}
	r, err := e.repeat(func() (sample, error) {
		err := onEach(func(i int) error {
			return cmp.Or(sessions[i].call(wire.Request{Op: wire.OpSync, Path: path}), sessions[i].call(wire.Request{Op: wire.OpGetData, Path: path, Watch: true}))
		})
		began := time.Now()
		if err == nil {
			err = sessions[0].send(wire.Request{Op: wire.OpSetData, Path: path, Version: wire.AnyVersion})
		}
		for i := 0; i < len(sessions) && err == nil; i++ {
			err = sessions[i].expect(wire.EventXid)
		}
		return sample{elapsed: time.Since(began)}, cmp.Or(err, sessions[0].expect(0))
	})
	return e.record(e.name+" "+keeperWatchers, e.system, r, err)
}

// killLeader has a client of a follower write at once. If it is disconnected, which Hyrax's must not be, it tries again without a pause.
func (e *ensemble) killLeader(dir string) error {
	leader, err := harness.ZooKeeperLeader(e.addresses)
	if err != nil {
		return err
	}
	follower, write := e.addresses[(leader+1)%len(e.addresses)], wire.Request{Op: wire.OpSetData, Path: "/", Version: wire.AnyVersion}
	session, err := openKeeperSession(follower, wire.Greeting{})
	if err != nil {
		return err
	}
	pid := e.servers[min(leader, len(e.servers)-1)].PID()
	if e.system != hyrax {
		text, _ := os.ReadFile(filepath.Join(dir, fmt.Sprintf("zookeeper%d.pid", leader+1))) // which then is no number
		if pid, err = strconv.Atoi(strings.TrimSpace(string(text))); err != nil {
			return err
		}
	}
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Signal(syscall.SIGKILL)
	}
	if err != nil {
		return err
	}
	began, greeting := time.Now(), session.greeting
	for err = session.call(write); err != nil && e.system != hyrax && time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if session, err = openKeeperSession(follower, greeting); err == nil {
			err = session.call(write)
		}
	}
	elapsed := time.Since(began)
	return e.record(e.name+" "+keeperFailover, e.system, result{elapsed: elapsed, runs: 1}, cmp.Or(err, session.close()))
}

func (b *bench) reportEnsembles(w io.Writer) {
	heading := "\n| Nodes | Measure | Hyrax | Apache | Ratio |\n| --- | --- | --: | --: | --: |\n"
	for _, name := range slices.Sorted(maps.Keys(ensembleSizes)) {
		for _, what := range []string{keeperMemory, keeperWatchers, keeperFailover} {
			ours, found := b.results[[2]string{name + " " + what, hyrax}]
			theirs, compared := b.results[[2]string{name + " " + what, zookeeper}]
			if found && compared {
				fmt.Fprintf(w, "%s| %d | %s | %s | %s | %sx |\n", heading, ensembleSizes[name], what, ours.headline(), theirs.headline(), threeDigits(theirs.figure()/ours.figure()))
				heading = ""
			}
		}
	}
}
