package namenode

import (
	"context"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// change is a call that needs nothing but one command.
type change[Resp any] struct {
	command namespace.Command
	// respond takes what the command came to. It may wait only after an error.
	respond func(*namespace.Result, error) (*Resp, error)
}

// changeBy is how a plan succeeds.
func changeBy[Resp any](command namespace.Command, respond func(*namespace.Result, error) (*Resp, error)) (change[Resp], error) {
	return change[Resp]{command, respond}, nil
}

func respondEmpty[Resp any](_ *namespace.Result, err error) (*Resp, error) { return nil, err }

// serveChange registers a call by its plan, which must not wait. A leader proposes the command as it reads the call,
// and answers all that share a sync together, since switching goroutines for each would cost a fifth of the work.
func serveChange[Req, Resp any](s *service, method rpc.Method[Req, Resp], plan func(*call, *Req) (change[Resp], error)) {
	serve(s, s.handlers, method, func(c *call, request *Req) (*Resp, error) {
		planned, err := plan(c, request)
		if err != nil {
			return nil, err
		}
		return planned.respond(c.submit(planned.command))
	})
	method.Start(s.Clients, func(ctx context.Context, request *Req, done rpc.Done[Resp]) bool {
		t := s.currentTerm()
		if t == nil {
			return false
		}
		c := t.callOf(ctx)
		planned, err := plan(c, request)
		if err != nil {
			return false
		}
		submitted := c.prepare(planned.command, c.stepID(0))
		return s.Group.TryPropose(ctx, submitted.proposal(), func(encoded []byte, refusal error) {
			done(refusal == nil, func() (*Resp, error) {
				response, err := planned.respond(submitted.conclude(encoded, refusal))
				if replog.NeedsAnotherTry(err) {
					return method.Call(rpc.NextAttempt(ctx), rpc.CallerFunc(s.forward), request)
				}
				return response, toJava(err)
			})
		})
	})
}
