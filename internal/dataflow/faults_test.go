//go:build unix

package dataflow_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/hyraxtest"
	mr "github.com/hyrax-data/hyrax/mapreduce"
)

func TestFaultsOnOneNode(t *testing.T) {
	f := start(t, hyraxtest.Options{TaskMemoryMB: 512, TaskCores: 2})
	f.put("/in", "a b\n", "b c\n")
	gated := mr.Settings{gateKey: f.gate}
	const counted = "_SUCCESS= part-r-00000=a\t1\nb\t2\nc\t1\n"
	run := func(name string, test func(f *fixture, out string)) {
		t.Run(name, func(t *testing.T) {
			sub := *f
			sub.T = t
			test(&sub, "/out/"+name)
			sub.expectNoScratch(0)
		})
	}
	// both returns the job's two map tasks, once they are running.
	both := func(f *fixture, done <-chan outcome) (arrival, arrival) { return f.next(done), f.next(done) }

	run("killed executor", func(f *fixture, out string) {
		done := f.submit(f.Context(), "/in", out, gated)
		victim, other := both(f, done)
		if !strings.HasPrefix(victim.dir, f.cluster.Dir(0)) {
			f.Errorf("the task works in %s", victim.dir)
		}
		process, err := os.FindProcess(victim.pid)
		f.must(err)
		f.must(process.Kill())
		other.release()
		o := f.finish(done)
		f.must(o.err)
		if o.Counters["Dataflow"]["Retried tasks"] != 1 || o.Counters["Map-Reduce Framework"]["Map input records"] != 2 {
			f.Errorf("the counters are %v", o.Counters)
		}
		f.expectDir(out, counted)
		f.expectError((<-f.submit(f.Context(), "/in", out, nil)).err, "already exists")
		f.expectDir(out, counted)
	})
	run("failing mapper", func(f *fixture, out string) {
		f.put("/bad", "fine\n", "fine\npoison\n")
		err := (<-f.submit(f.Context(), "/bad", out, mr.Settings{"mapreduce.map.maxattempts": "2", "mapreduce.job.reduces": "0"})).err
		f.expectError(err, "input /bad/1:0+12", "failed 2 times", `value "poison"`, "panic: poisoned", "harness_test.go", "about to fail")
		f.expectDir(out, "absent")
	})
	run("stuck mapper", func(f *fixture, out string) {
		done := f.submit(f.Context(), "/in/0", out, mr.Settings{gateKey: f.gate, "mapred.task.timeout": "1000", "mapred.map.max.attempts": "1"})
		defer f.next(done).release()
		f.expectError((<-done).err, "no progress for 1s")
		f.expectDir(out, "absent")
	})
	run("killed job", func(f *fixture, out string) {
		ctx, interrupt := context.WithCancel(f.Context())
		done := f.submit(ctx, "/in", out, mr.Settings{gateKey: f.gate, "mapreduce.job.reduces": "0"})
		first, _ := both(f, done)
		interrupt()
		f.expectError((<-done).err, "was killed")
		if _, err := first.conn.Read(make([]byte, 1)); err == nil {
			f.Error("the task is still there")
		}
		f.expectDir(out, "absent")
	})
	for name, want := range map[string]string{"kept by commit": "0=theirs " + counted, "kept by abort": "0=theirs"} {
		run(name, func(f *fixture, out string) {
			ctx, interrupt := context.WithCancel(f.Context())
			defer interrupt()
			done := f.submit(ctx, "/in", out, gated)
			first, second := both(f, done)
			if f.put(out, "theirs"); name == "kept by abort" {
				interrupt()
			} else {
				first.release()
				second.release()
			}
			<-done
			f.expectDir(out, want)
		})
	}
	run("address space is not memory", func(f *fixture, out string) {
		f.put("/greedy", "reserve\n")
		f.must((<-f.submit(f.Context(), "/greedy", out, nil)).err)
		f.expectDir(out, "_SUCCESS= part-r-00000=reserve\t1\n")
	})
	run("umask", func(f *fixture, out string) {
		f.must((<-f.submit(f.Context(), "/in", out, mr.Settings{"fs.permissions.umask-mode": "027"})).err)
		for path, want := range map[string]os.FileMode{out: 0o750, out + "/part-r-00000": 0o640} {
			if info, err := f.files.Stat(path); err != nil || info.Mode().Perm() != want {
				f.Errorf("%s is %v, %v; want the mode %v", path, info, err, want)
			}
		}
	})
	run("cannot run", func(f *fixture, out string) {
		f.expectError((<-f.submit(f.Context(), "/in", out, mr.Settings{"mapreduce.reduce.memory.mb": "513"})).err, "reduce task needs 513 MB", "offers 512 MB")
		f.expectError((<-f.submit(f.Context(), "/missing", out, nil)).err, "/missing does not exist")
		f.expectDir(out, "absent")
	})

	done := f.submit(t.Context(), "/in", "/out/stopped", gated)
	both(f, done)
	f.cluster.Stop(0)
	f.cluster.Restart(0)
	if (<-done).err == nil {
		t.Error("a job outlived its node")
	}
	f.expectDir("/out/stopped", "absent")
}

func TestLostNodeHasItsMapsRunAgain(t *testing.T) {
	f := start(t, hyraxtest.Options{Nodes: 3, TaskMemoryMB: 256, TaskCores: 1})
	f.put("/in", "a\n", "a b\n", "a b c\n", "a b c d\n")
	done := f.submit(t.Context(), "/in", "/out", mr.Settings{gateKey: f.gate, "mapreduce.job.reduces": "2", "dfs.replication": "2", "mapreduce.map.output.compress": "true"})
	var held []arrival
	for range 3 {
		if a := f.next(done); strings.HasPrefix(a.dir, f.cluster.Dir(2)+"/") {
			defer a.release()
			held = append([]arrival{a}, held...)
		} else {
			held = append(held, a)
		}
	}
	// Only the last node has a slot for the fourth map, and only once its first has finished.
	held[0].release()
	if fourth := f.next(done); !strings.HasPrefix(fourth.dir, f.cluster.Dir(2)+"/") {
		t.Fatalf("the fourth map runs in %s", fourth.dir)
	}
	f.cluster.Kill(2)
	for _, a := range held {
		a.release()
	}
	o := f.finish(done)
	f.must(o.err)
	f.expectDir("/out", "_SUCCESS= part-r-00000=a\t4\nc\t2\n part-r-00001=b\t3\nd\t1\n")
	engine := o.Counters["Dataflow"]
	if engine["Launched tasks"] < 8 || engine["Bytes fetched from other nodes"] == 0 || o.Counters["Map-Reduce Framework"]["Map input records"] != 4 {
		t.Errorf("the counters are %v", o.Counters)
	}
	f.expectNoScratch(0)
	f.expectNoScratch(1)
}
