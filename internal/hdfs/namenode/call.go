package namenode

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/record"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
)

// forwarded is a client's call on its way from its entry node to the leader.
type forwarded struct {
	Call             rpc.Call
	Protocol, Method string
	Request          []byte
}

var forwardMethod = rpc.Native[forwarded, []byte]("hyrax.hdfs.NameNode", "forward")

// entryKey holds, in a context, the node that took a call, if that is another.
type entryKey struct{}

func (s *service) forward(ctx context.Context, protocol, method string, request []byte) (response []byte, err error) {
	err = s.Group.AtLeader(ctx, func(ctx context.Context, leader mesh.ID) (err error) {
		if leader == s.Mesh.Self() {
			response, err = s.handlers.Invoke(ctx, protocol, method, request)
			return err
		}
		answer, err := forwardMethod.Call(ctx, s.Mesh.To(leader), &forwarded{rpc.CallFrom(ctx), protocol, method, request})
		if err == nil {
			response = *answer
		}
		return err
	})
	return response, toJava(err)
}

func (s *service) takeForwarded(ctx context.Context, f *forwarded) (*[]byte, error) {
	ctx = context.WithValue(ctx, entryKey{}, mesh.CallerOf(ctx))
	response, err := s.handlers.Invoke(rpc.WithCall(ctx, f.Call), f.Protocol, f.Method, f.Request)
	return &response, err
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
		c := &call{term: t, ctx: ctx, client: rpc.CallFrom(ctx), entry: s.Mesh.Self()}
		if entry, ok := ctx.Value(entryKey{}).(mesh.ID); ok {
			c.entry = entry
		}
		c.user = access.User{Name: c.client.Principal.User, Groups: c.client.Principal.Groups, Super: c.client.Principal.Super}
		response, err := handle(c, request)
		return response, toJava(replog.ForRPC(err))
	})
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
	id := replog.Call{ID: c.client.ID}
	if n := len(c.client.ClientID); n > 0 {
		// With the user's name in it, no one is answered from another's record. No name holds a NUL.
		id.Client = append(append(binary.AppendUvarint(nil, uint64(n)), c.client.ClientID...), c.user.Name...)
		if step > 0 {
			id.Client = binary.AppendUvarint(append(id.Client, 0), uint64(step))
		}
	}
	return c.commit(command, id)
}

func (c *call) commit(command namespace.Command, id replog.Call) (*namespace.Result, error) {
	request := namespace.Request{User: c.user, Command: command}
	for {
		encoded, err := c.Group.Propose(c.ctx, replog.Proposal{
			Command: record.Encode(&request), Call: id, Version: CommandVersion, Frees: mayUseReserve(command),
		})
		if tree, ok := errors.AsType[*namespace.LargeTreeError](err); ok && !slices.Contains(request.Cleared, tree.Dir.ID) {
			if err = c.read(func(v namespace.View) error { return v.CheckRemovable(tree) }); err == nil {
				request.Cleared = append(request.Cleared, tree.Dir.ID)
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		result := new(namespace.Result)
		if err := record.Decode(encoded, result); err != nil {
			return nil, err
		}
		if result.Buried {
			c.wakeReaper()
		}
		c.crew.Notice(result.Uneven)
		return result, nil
	}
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
