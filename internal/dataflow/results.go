package dataflow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/dataflow/supervisor"
	"github.com/hyrax-data/hyrax/internal/task/shuffle"
)

const (
	// maxResultBatch bounds what the node holds of a job's results.
	maxResultBatch = 16 << 20
	resultsPerCall = 1 << 20
	resultsWait    = 10 * time.Second
)

// A resultReader passes one task's batches at a time to the client.
type resultReader struct {
	calls sync.Mutex // held through each call
	last  jobclient.ResultsRequest
	reply *jobclient.ResultsResponse
	feed  *feed // nil until the task can be read

	mu     sync.Mutex
	stop   context.CancelFunc // ends the feed
	closed bool
}

// A feed reads one batch ahead.
type feed struct {
	batches chan []byte
	err     error // valid once batches is closed
}

func (j *job) results(ctx context.Context, request *jobclient.ResultsRequest) (*jobclient.ResultsResponse, error) {
	r := &j.reader
	r.calls.Lock()
	defer r.calls.Unlock()
	next := r.last
	switch next.Call++; {
	case *request == r.last && r.reply != nil:
		return r.reply, nil
	case request.Call == 0:
		r.feed = nil
	case *request != next:
		return nil, errors.New("the job's results are being read by another client, or out of order")
	}
	var err error
	if r.feed == nil {
		r.feed, err = j.openFeed(ctx, supervisor.TaskID{Stage: request.Stage, Index: request.Task})
	}
	reply := &jobclient.ResultsResponse{}
	if r.feed != nil {
		err = r.feed.take(ctx, reply)
	}
	if err != nil {
		return nil, j.explain(ctx, err)
	}
	r.last, r.reply = *request, reply
	return reply, nil
}

// explain prefers the job's own failure to the broken stream that it causes.
func (j *job) explain(ctx context.Context, err error) error {
	if _, broken := errors.AsType[*shuffle.LostError](err); broken {
		err = fmt.Errorf("the job's results were interrupted; run it again: %w", err)
		j.await(ctx, time.Second, func() bool {
			if j.failure != nil {
				err = j.failure
			}
			return j.failure != nil
		})
	}
	return err
}

// openFeed returns nil if the task cannot be read yet.
func (j *job) openFeed(ctx context.Context, id supervisor.TaskID) (*feed, error) {
	var source shuffle.Source
	var err error
	readable := j.await(ctx, resultsWait, func() bool {
		stages := j.plan.Stages
		if id.Stage < 0 || id.Stage >= j.stages || id.Index < 0 || id.Index >= len(stages[id.Stage].Tasks) || stages[id.Stage].Output.Routing != plan.Client {
			err = fmt.Errorf("task %d of stage %d has no results", id.Index, id.Stage)
			return true
		}
		if err = j.failure; err != nil {
			return isClosed(j.ended)
		}
		writer, _, readable := j.core.Current(id)
		source = j.source(writer)
		return readable
	})
	if !readable || err != nil {
		return nil, err
	}
	j.service.agent.Locate(j.begin.Job, &source)
	f := &feed{batches: make(chan []byte, 1)}
	go f.fill(j.reader.restart(), j, source)
	return f, nil
}

// restart ends the current feed, and returns the context for the next.
func (r *resultReader) restart() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop != nil {
		r.stop()
	}
	ctx, stop := context.WithCancel(context.Background())
	if r.stop = stop; r.closed {
		stop()
	}
	return ctx
}

func (r *resultReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.stop != nil {
		r.stop()
	}
}

func (f *feed) fill(ctx context.Context, j *job, source shuffle.Source) {
	defer close(f.batches)
	var batches shuffle.Batches
	batches, f.err = j.service.fetcher.Open(ctx, shuffle.Request{Job: j.begin.Job, Secret: j.begin.Secret, Source: source, MaxBatch: maxResultBatch})
	if f.err != nil {
		return
	}
	defer batches.Close()
	for f.err == nil {
		var batch []byte
		if batch, f.err = batches.Next(); f.err != nil {
			return
		}
		select {
		case f.batches <- batch:
		case <-ctx.Done():
			f.err = &shuffle.LostError{Attempt: source.Attempt, Err: ctx.Err()}
		}
	}
}

// take waits a while for one batch, and adds those that are ready with it.
func (f *feed) take(ctx context.Context, reply *jobclient.ResultsResponse) error {
	wait := time.NewTimer(resultsWait)
	defer wait.Stop()
	for size := 0; size < resultsPerCall; wait.Reset(time.Millisecond) {
		select {
		case batch, open := <-f.batches:
			if reply.End = !open && errors.Is(f.err, io.EOF); reply.End {
				return nil
			}
			if !open {
				return f.err
			}
			reply.Batches, size = append(reply.Batches, batch), size+len(batch)+64
		case <-wait.C:
			return nil
		case <-ctx.Done():
			return nil // the batches are kept for the client's repeat
		}
	}
	return nil
}
