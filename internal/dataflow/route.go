package dataflow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hyrax-data/hyrax/internal/dataflow/jobclient"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
	"github.com/hyrax-data/hyrax/internal/yarn/store"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

const (
	// classNotHere says that a node does not supervise a job, or no longer.
	classNotHere = "hyrax.dataflow.NotHereException"
	// resumePatience is how long a call is held while its job moves to another node.
	resumePatience = time.Minute
	resumePoll     = 50 * time.Millisecond
)

func notHere(job string) error { return rpc.Errorf(classNotHere, "%.64s is not on this node", job) }

// route takes a call about a job to wherever that is supervised now, since a client may reconnect to any node.
func (s *Service) route(ctx context.Context, method string, request []byte) ([]byte, error) {
	var ref jobclient.Ref
	if err := rpc.Decode(request, &ref); err != nil {
		return nil, fmt.Errorf("the request to %s is malformed: %w", method, err)
	}
	id, err := yarnpb.ParseAppID(ref.Job)
	if err != nil {
		return nil, err
	}
	response, err := s.local.Invoke(ctx, jobclient.Protocol, method, request)
	for giveUp := time.Now().Add(resumePatience); isElsewhere(err); wait.Sleep(ctx, resumePoll) {
		switch {
		case s.ctx.Err() != nil:
			return nil, rpc.Errorf(rpc.ClassStandby, "%v", errStopping)
		case ctx.Err() != nil || time.Now().After(giveUp):
			return nil, fmt.Errorf("%s waits for a node to resume it: see `hyrax yarn application -status %s`", ref.Job, id)
		}
		if response, err = s.follow(ctx, id, ref, method, request); !isElsewhere(err) {
			break
		}
	}
	return response, err
}

func isElsewhere(err error) bool { return rpc.ClassOf(err) == classNotHere }

// follow makes a call where the job's record leads.
func (s *Service) follow(ctx context.Context, id yarnpb.AppID, ref jobclient.Ref, method string, request []byte) ([]byte, error) {
	record, err := s.config.YARN.Find(ctx, id)
	switch {
	case rpc.ClassOf(err) == yarnpb.ClassAppNotFound: // it was never stored, and its results may still be waiting
		first, _ := mesh.ParseID(ref.Node)
		response, err := s.relay.Invoke(ctx, first, jobclient.Protocol, method, request)
		if isElsewhere(err) || (err != nil && rpc.ClassOf(err) == "") {
			err = fmt.Errorf("there is no job %s: it has been closed, or its node stopped. In that case, run it again", ref.Job)
		}
		return response, err
	case err != nil:
		return nil, err
	case record.Kind != store.Native:
		return nil, fmt.Errorf("%s is not a native job", ref.Job)
	}
	response, err := s.relay.Invoke(ctx, record.Latest().Home, jobclient.Protocol, method, request)
	if err != nil && rpc.ClassOf(err) == "" {
		err = notHere(ref.Job)
	}
	if isElsewhere(err) && record.Done {
		return s.recall(ctx, record, method)
	}
	return response, err
}

// recall answers for a job of which only the record is left.
func (s *Service) recall(ctx context.Context, record *store.App, method string) ([]byte, error) {
	status, err := s.finalStatus(ctx, record)
	switch {
	case err != nil:
		return nil, err
	case method == jobclient.WatchMethod.Name:
		return rpc.Encode(status)
	case method == jobclient.CloseMethod.Name:
		return rpc.Encode(struct{}{})
	case status.Err != "":
		return nil, errors.New(status.Err)
	case method == jobclient.ExtendMethod.Name: // it succeeded, so this is its seal again
		return rpc.Encode(struct{}{})
	}
	return nil, fmt.Errorf("%s has ended, and its results are gone: run it again", status.Job)
}

// handle serves a call about one job, for its submitter or the superuser.
func handle[Req interface{ JobID() string }, Resp any](s *Service, method rpc.Method[Req, Resp],
	serve func(*job, context.Context, *Req) (*Resp, error),
) {
	method.Handle(s.local, func(ctx context.Context, request *Req) (*Resp, error) {
		id := (*request).JobID()
		s.mu.Lock()
		j := s.jobs[id]
		s.mu.Unlock()
		if j == nil {
			return nil, notHere(id)
		}
		if caller := rpc.CallFrom(ctx).Principal; caller.User != j.begin.Submitter.User && !caller.Super {
			return nil, rpc.Errorf(rpc.ClassAccessControl, "%s belongs to another user than %s", id, caller.User)
		}
		j.lease.Reset(jobclient.Lease)
		response, err := serve(j, ctx, request)
		if j.left.Load() {
			return nil, notHere(id)
		}
		return response, err
	})
}
