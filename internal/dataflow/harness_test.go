//go:build unix

package dataflow_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/hyraxtest"
	mr "github.com/hyrax-data/hyrax/mapreduce"
)

func TestMain(m *testing.M) {
	mr.Init(gatedCount, committed)
	os.Exit(m.Run())
}

const gateKey = "test.gate"

// gatedCount counts words. Each map task first stops at the test's gate, if there is one.
var gatedCount = &mr.Job[string, int]{
	Name: "gated count",
	Map: mr.Map(mr.Text(), func(t *mr.Task, offset int64, line string, emit func(string, int)) error {
		if address := t.Settings().String(gateKey, ""); address != "" && offset == 0 {
			waitAtGate(t, address)
		}
		for word := range mr.Words(line) {
			if emit(word, 1); word == "poison" {
				fmt.Println("about to fail")
				panic("poisoned")
			}
			if word == "reserve" {
				if _, err := syscall.Mmap(-1, 0, 6<<30, syscall.PROT_NONE, syscall.MAP_PRIVATE|syscall.MAP_ANON); err != nil {
					return err
				}
			}
		}
		return nil
	}),
	Combine: func(a, b int) int { return a + b },
}

func waitAtGate(t *mr.Task, address string) {
	dir, _ := t.Dir()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		panic(err)
	}
	fmt.Fprintln(conn, os.Getpid(), dir)
	_, _ = conn.Read(make([]byte, 1)) // until the test hangs up
}

// An arrival is a task that waits at the gate.
type arrival struct {
	conn net.Conn
	pid  int
	dir  string
}

func (a arrival) release() { _ = a.conn.Close() }

type fixture struct {
	*testing.T
	cluster  *hyraxtest.Cluster
	files    *hdfs.Client
	gate     string
	arrivals chan arrival
}

func start(t *testing.T, options hyraxtest.Options) *fixture {
	f := &fixture{T: t, cluster: hyraxtest.Start(t, options), arrivals: make(chan arrival, 100)}
	var err error
	f.files, err = hdfs.Connect(t.Context(), hdfs.Options{Cluster: f.cluster.NodeAddress(0)})
	f.must(err)
	gate, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	t.Cleanup(func() { _, _ = gate.Close(), f.files.Close() })
	f.gate = gate.Addr().String()
	go func() {
		for conn, err := gate.Accept(); err == nil; conn, err = gate.Accept() {
			a := arrival{conn: conn}
			_, _ = fmt.Fscanln(bufio.NewReader(conn), &a.pid, &a.dir)
			f.arrivals <- a
		}
	}()
	return f
}

func (f *fixture) must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) expectError(err error, wanted ...string) {
	f.Helper()
	for _, want := range wanted {
		if err == nil || !strings.Contains(err.Error(), want) {
			f.Errorf("got the error %v, want %q in it", err, want)
		}
	}
}

func (f *fixture) put(dir string, contents ...string) {
	for i, content := range contents {
		f.must(f.files.WriteFile(fmt.Sprintf("%s/%d", dir, i), []byte(content)))
	}
}

type outcome struct {
	*mr.Result
	err error
}

// submit starts gatedCount on the first node.
func (f *fixture) submit(ctx context.Context, in, out string, settings mr.Settings) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		result, err := mr.Run(ctx, gatedCount, mr.Config{Cluster: f.cluster.NodeAddress(0), Inputs: []string{in}, Output: out, Settings: settings})
		done <- outcome{result, err}
	}()
	return done
}

// next returns the next task at the gate.
func (f *fixture) next(done <-chan outcome) arrival {
	f.Helper()
	select {
	case a := <-f.arrivals:
		return a
	case o := <-done:
		f.Fatalf("the job ended early: %v", o.err)
		return arrival{}
	}
}

// finish opens the gate, and returns how the job ends.
func (f *fixture) finish(done <-chan outcome) outcome {
	for {
		select {
		case a := <-f.arrivals:
			a.release()
		case o := <-done:
			return o
		}
	}
}

// expectDir compares a directory's files, given as NAME=CONTENT and joined by spaces.
func (f *fixture) expectDir(dir, want string) {
	f.Helper()
	entries, err := f.files.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		content, _ := f.files.ReadFile(entry.Path())
		got = append(got, entry.Name()+"="+string(content))
	}
	if errors.Is(err, fs.ErrNotExist) {
		got = []string{"absent"}
	}
	if strings.Join(got, " ") != want {
		f.Errorf("%s is %q (%v), want %q", dir, got, err, want)
	}
}

// expectNoScratch polls, because a job that succeeds does not wait for its scratch to go.
func (f *fixture) expectNoScratch(node int) {
	f.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		left, _ := filepath.Glob(filepath.Join(f.cluster.Dir(node), "*", "job_*"))
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			f.Fatalf("scratch is left: %v", left)
		}
	}
}
