package namenode

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

func (s *service) forward(ctx context.Context, protocol, method string, request []byte) (response []byte, err error) {
	err = s.Group.AtLeader(ctx, func(ctx context.Context, leader mesh.ID) (err error) {
		response, err = s.relay.Invoke(ctx, leader, protocol, method, request)
		return err
	})
	return response, toJava(err)
}

// call is one piece of work at the leader, for a client or for the leader itself.
type call struct {
	*term
	ctx    context.Context
	client rpc.Call
	entry  mesh.ID
	user   access.User
}

// serve registers a handler that runs at the leader.
func serve[Req, Resp any](s *service, on *rpc.Server, method rpc.Method[Req, Resp], handle func(*call, *Req) (*Resp, error)) {
	method.Handle(on, func(ctx context.Context, request *Req) (*Resp, error) {
		t, err := s.awaitTerm(ctx)
		if err != nil {
			return nil, replog.ForRPC(err)
		}
		response, err := handle(t.callOf(ctx), request)
		return response, toJava(replog.ForRPC(err))
	})
}

// callOf returns the client's call that ctx holds.
func (t *term) callOf(ctx context.Context) *call {
	c := &call{term: t, ctx: ctx, client: rpc.CallFrom(ctx), entry: t.Mesh.EntryOf(ctx)}
	c.user = access.User{Name: c.client.Principal.User, Groups: c.client.Principal.Groups, Super: c.client.Principal.Super}
	return c
}

func (c *call) read(read func(namespace.View) error) error {
	return c.Group.Read(c.ctx, func(r replog.Reader) error { return read(namespace.View{Reader: r, User: c.user}) })
}

// submit commits the command that answers the client's call.
func (c *call) submit(command namespace.Command) (*namespace.Result, error) {
	return c.submitStep(command, 0)
}

// submitStep is submit for a call that takes several commands. A retry finds the answer to each.
func (c *call) submitStep(command namespace.Command, step int) (*namespace.Result, error) {
	return c.commit(command, c.stepID(step))
}

func (c *call) stepID(step int) replog.Call {
	id := replog.Call{ID: c.client.ID}
	if n := len(c.client.ClientID); n > 0 {
		// With the user's name in it, no one is answered from another's record. No name holds a NUL.
		id.Client = append(append(binary.AppendUvarint(make([]byte, 0, 1+n+len(c.user.Name)), uint64(n)), c.client.ClientID...), c.user.Name...)
		if step > 0 {
			id.Client = binary.AppendUvarint(append(id.Client, 0), uint64(step))
		}
	}
	return id
}

func (c *call) commit(command namespace.Command, id replog.Call) (*namespace.Result, error) {
	s := c.prepare(command, id)
	return s.conclude(c.Group.Propose(c.ctx, s.proposal()))
}

// submission is a command on its way through the log.
type submission struct {
	*call
	id      replog.Call
	request namespace.Request
	result  namespace.Result
}

func (c *call) prepare(command namespace.Command, id replog.Call) *submission {
	return &submission{call: c, id: id, request: namespace.Request{User: c.user, Command: command}}
}

func (s *submission) proposal() replog.Proposal {
	return replog.Proposal{Command: record.Encode(&s.request), Call: s.id, Version: CommandVersion, Frees: mayUseReserve(s.request.Command)}
}

// conclude takes a proposal's outcome. It waits only after a refusal.
func (s *submission) conclude(encoded []byte, err error) (*namespace.Result, error) {
	for err != nil {
		tree, large := errors.AsType[*namespace.LargeTreeError](err)
		if !large || slices.Contains(s.request.Cleared, tree.Dir.ID) {
			return nil, err
		}
		if err := s.read(func(v namespace.View) error { return v.CheckRemovable(tree) }); err != nil {
			return nil, err
		}
		s.request.Cleared = append(s.request.Cleared, tree.Dir.ID)
		encoded, err = s.Group.Propose(s.ctx, s.proposal())
	}
	if err := record.DecodeShared(encoded, &s.result); err != nil {
		return nil, err
	}
	if s.result.Buried {
		s.wakeReaper()
	}
	s.crew.Notice(s.result.Uneven)
	return &s.result, nil
}

// mayUseReserve says which commands pass on a full disk: those that delete, and
// those that finish what is already written.
func mayUseReserve(command namespace.Command) bool {
	switch command.(type) {
	case *namespace.Delete, *namespace.Reap, *namespace.AbandonBlock, *namespace.Complete, *namespace.Found,
		*namespace.Seize, *namespace.Recover, *namespace.Truncate, *namespace.Undo, *namespace.Evict, *namespace.SetSafeMode:
		return true
	}
	return false
}
