package jobclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

const (
	uploadChunk = 1 << 20
	// inlineTotal bounds the bytes of small files that travel in the plan itself.
	inlineTotal = 4 << 20
	closeLimit  = 30 * time.Second
)

// An Opener opens one of a job's files on the client.
type Opener func(file int) (io.ReadCloser, error)

// A Job is a submitted job. Its methods may be called concurrently.
type Job struct {
	Ref
	caller rpc.Caller
}

// Attach returns a handle on a job that was submitted earlier.
func Attach(caller rpc.Caller, ref Ref) *Job { return &Job{ref, caller} }

// Submit sends a job and its files. The job must be closed.
func Submit(ctx context.Context, caller rpc.Caller, job plan.Job, open Opener) (*Job, error) {
	if err := inline(&job, open); err != nil {
		return nil, err
	}
	// A cancelled call could leave a job running that nobody can name.
	submitCtx, cancel := Linger(ctx, Lease)
	defer cancel()
	response, err := SubmitMethod.Call(submitCtx, caller, &job)
	if err != nil {
		return nil, err
	}
	j := Attach(caller, response.Ref)
	for _, file := range response.Missing {
		if file < 0 || file >= len(job.Files) {
			return nil, errors.Join(fmt.Errorf("the node asks for file %d, which the job does not have", file), j.Close(ctx))
		}
		if err := j.upload(ctx, file, job.Files[file].Size, open); err != nil {
			return nil, errors.Join(err, j.Close(ctx))
		}
	}
	return j, nil
}

// Linger returns a context for work that should not be cut off halfway. It lasts up to limit,
// but only a moment beyond ctx.
func Linger(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	later, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(2*time.Second, cancel) })
	return later, func() { stop(); cancel() }
}

func inline(job *plan.Job, open Opener) error {
	job.Files = slices.Clone(job.Files)
	room := int64(inlineTotal)
	for i := range job.Files {
		file := &job.Files[i]
		if file.Kind == plan.ProgramFile || file.Data != nil || file.Size > min(room, uploadChunk) {
			continue
		}
		source, err := open(i)
		if err != nil {
			return err
		}
		file.Data, room = make([]byte, file.Size), room-file.Size
		if err = errors.Join(readAll(source, file.Data), source.Close()); err != nil {
			return err
		}
	}
	return nil
}

func readAll(source io.Reader, buffer []byte) error {
	_, err := io.ReadFull(source, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("one of the job's files shrank while it was being sent")
	}
	return err
}

func (j *Job) upload(ctx context.Context, file int, size int64, open Opener) error {
	source, err := open(file)
	if err != nil {
		return err
	}
	defer source.Close()
	buffer := make([]byte, min(size, uploadChunk))
	for offset := int64(0); offset < size; offset += uploadChunk {
		data := buffer[:min(size-offset, uploadChunk)]
		if err := readAll(source, data); err != nil {
			return err
		}
		if _, err := UploadMethod.Call(ctx, j.caller, &UploadRequest{j.Ref, file, offset, data}); err != nil {
			return err
		}
	}
	return nil
}

// Extend adds stages to an open job, the first of which gets the index first, and may seal it.
func (j *Job) Extend(ctx context.Context, first int, stages []plan.Stage, seal bool) error {
	_, err := ExtendMethod.Call(ctx, j.caller, &ExtendRequest{j.Ref, first, stages, seal})
	return err
}

// Watch returns the job's status. See WatchRequest.
func (j *Job) Watch(ctx context.Context, wait time.Duration, stages int) (*Status, error) {
	return WatchMethod.Call(ctx, j.caller, &WatchRequest{j.Ref, wait, stages})
}

// Results calls yield with each batch that a task sends to the client.
func (j *Job) Results(ctx context.Context, stage, task int, yield func(batch []byte) error) error {
	for call := 0; ; call++ {
		response, err := ResultsMethod.Call(ctx, j.caller, &ResultsRequest{j.Ref, stage, task, call})
		if err != nil {
			return err
		}
		for _, batch := range response.Batches {
			if err := yield(batch); err != nil {
				return err
			}
		}
		if response.End {
			return nil
		}
	}
}

// Close kills the job if it is running, and waits until it has left nothing behind. It works
// even if ctx has ended.
func (j *Job) Close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeLimit)
	defer cancel()
	_, err := CloseMethod.Call(ctx, j.caller, &j.Ref)
	return err
}
