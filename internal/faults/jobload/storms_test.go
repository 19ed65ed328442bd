// Package jobload runs jobs through storms. A job's output must be that of an undisturbed run, or absent.
package jobload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/faults"
	"github.com/hyrax-data/hyrax/internal/faults/storm"
	"github.com/hyrax-data/hyrax/internal/jobs"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
	"github.com/hyrax-data/hyrax/mapreduce"
)

func TestMain(m *testing.M) {
	jobs.ServeExecutor()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type load struct {
	address   string
	files     *hdfs.Client
	succeeded atomic.Int64

	mu   sync.Mutex
	told map[string]error // what each job's client heard, by its output
}

func (l *load) run(ctx context.Context, out string) {
	config := mapreduce.Config{Cluster: l.address, Inputs: []string{"/in"}, Output: out, Settings: mapreduce.Settings{"mapreduce.job.reduces": "3", "mapreduce.job.name": out}}
	_, err := mapreduce.Run(jobclient.WithRuntime(ctx, plan.Builtin), jobs.WordCount, config)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.told[out] = err; err == nil {
		l.succeeded.Add(1)
	}
}

// read returns the files that a reader of the directory would take, or "" if there are none.
func (l *load) read(dir string) (contents string, err error) {
	entries, err := l.files.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := entries[i].Name(); name != "_temporary" {
			var content []byte
			content, err = l.files.ReadFile(entries[i].Path())
			contents += name + "\n" + string(content)
		}
	}
	return contents, err
}

// outcomes returns the applications by name, once all have ended.
func (l *load) outcomes(ctx context.Context) (map[string]*yarnpb.ApplicationReportProto, error) {
	client := rpc.NewClient(rpc.ClientConfig{Addresses: strings.Split(l.address, ","), User: "hdfs", Retry: true})
	defer client.Close()
	listed, err := yarnpb.GetApplications.Call(ctx, client, &yarnpb.GetApplicationsRequestProto{})
	reports := map[string]*yarnpb.ApplicationReportProto{}
	for _, report := range listed.GetApplications() {
		if reports[report.GetName()] = report; report.GetFinishTime() == 0 {
			err = fmt.Errorf("a job has not ended: %v", report)
		}
	}
	return reports, err
}

func TestStorms(t *testing.T) {
	var whole, absent, resumed atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d outputs were whole, %d of them after their job was resumed, and %d were absent", whole.Load(), resumed.Load(), absent.Load())
	})
	faults.EachSeed(t, 2, func(t *testing.T, seed uint64) {
		c := storm.Start(t, seed, []int{3, 3, 1, 3}[seed%4])
		c.Target = "control"
		files, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: c.Address()})
		must(t, err)
		defer files.Close()
		l := &load{address: c.Address(), files: files, told: map[string]error{}}
		for i := range 4 {
			must(t, files.WriteFile(fmt.Sprint("/in/", i), []byte(strings.Repeat(fmt.Sprintf("ant bee w%d x%d\n", i, i%2), 500))))
		}
		l.run(t.Context(), "/calm")
		want, err := l.read("/calm")
		must(t, errors.Join(l.told["/calm"], err))

		working, stop := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop()
		for client := range 2 {
			clients.Go(func() {
				for i := 0; i < 400 && wait.Sleep(working, 30*time.Millisecond); i++ {
					l.run(t.Context(), fmt.Sprintf("/out-%d-%d", client, i))
				}
			})
		}
		must(t, c.Rage(4, func() error {
			before := l.succeeded.Load()
			return storm.Eventually(t.Context(), func(context.Context) error {
				if l.succeeded.Load() == before {
					return errors.New("no job succeeds")
				}
				return nil
			})
		}))
		must(t, c.Settle())
		stop()
		clients.Wait()

		c.CutPower(c.Present()...)
		must(t, c.Settle())
		var reports map[string]*yarnpb.ApplicationReportProto
		must(t, storm.Eventually(t.Context(), func(ctx context.Context) (err error) {
			reports, err = l.outcomes(ctx)
			return err
		}))
		for out, told := range l.told {
			got, err := l.read(out)
			recorded := reports[out].GetFinalApplicationStatus() == yarnpb.FinalApplicationStatusProto_APP_SUCCEEDED
			switch {
			case err != nil || (got != want && got != "") || (told == nil && !recorded) || recorded != (got == want):
				t.Errorf("%s holds %.200q (%v). Its client heard %v, and its record is %v", out, got, err, told, reports[out])
			case got == "":
				absent.Add(1)
			default:
				if whole.Add(1); reports[out].CurrentApplicationAttemptId.GetAttemptId() > 1 {
					resumed.Add(1)
				}
			}
		}
		must(t, c.Agree())
	})
}
