package main

import (
	"cmp"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/compat/harness"
)

const (
	// repeatBudget is the time after which no further run of the same work starts.
	repeatBudget = 40 * time.Second
	sampleEvery  = 200 * time.Millisecond
)

// A sample is one run.
type sample struct {
	elapsed              time.Duration
	serverCPU, clientCPU time.Duration
	memory               int64 // the peak of the server's resident bytes
}

// A result is the median time, mean CPU and highest memory of some runs. The
// kernel counts CPU in steps of 10 ms, so a median of it would often be 0.
type result struct {
	sample
	runs             int
	fastest, slowest time.Duration
}

func summarize(samples []sample) result {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.elapsed, b.elapsed) })
	n := len(samples)
	r := result{runs: n, fastest: samples[0].elapsed, slowest: samples[n-1].elapsed, elapsed: (samples[(n-1)/2].elapsed + samples[n/2].elapsed) / 2}
	for _, s := range samples {
		r.serverCPU += s.serverCPU / time.Duration(n)
		r.clientCPU += s.clientCPU / time.Duration(n)
		r.memory = max(r.memory, s.memory)
	}
	return r
}

func (b *bench) repeat(once func() (sample, error)) (result, error) {
	var samples []sample
	for began := time.Now(); len(samples) < b.runs && time.Since(began) < repeatBudget; {
		s, err := once()
		if err != nil {
			return result{}, err
		}
		samples = append(samples, s)
	}
	return summarize(samples), nil
}

// measure times work, and watches the server's process tree meanwhile.
func measure(server int, work func() error) (sample, error) {
	before := harness.UsageOf(server)
	peak, done := before.Memory, make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(sampleEvery):
				peak = max(peak, harness.UsageOf(server).Memory)
			}
		}
	})
	began := time.Now()
	err := work()
	elapsed := time.Since(began)
	close(done)
	watcher.Wait()
	after := harness.UsageOf(server)
	return sample{elapsed: elapsed, serverCPU: after.CPU - before.CPU, memory: max(peak, after.Memory)}, err
}

// measureCommand times a whole command, and returns its output.
func measureCommand(server int, cmd *exec.Cmd) (s sample, output string, err error) {
	s, err = measure(server, func() (err error) {
		output, err = harness.Output(cmd)
		return err
	})
	if err == nil {
		s.clientCPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	return s, output, err
}
