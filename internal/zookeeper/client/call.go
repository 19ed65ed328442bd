package client

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// Result is what a call came to. Each op fills only some of the fields.
type Result struct {
	Path       string // of a new node
	Data       []byte
	Stat       wire.Stat
	Names      []string // of children, or the paths of ephemeral nodes
	ACL        []wire.ACL
	Count      int32
	Identities []wire.ID
	// Steps has a result for each step of a multi or a multiRead, and Code is the outcome of such a step.
	Steps []Result
	Code  wire.Code
}

// Call is a request on its way.
type Call struct {
	ctx     context.Context
	client  *Client
	packet  wire.Writer
	xid     int32
	op      wire.Op
	watcher *Watcher

	done   chan struct{}
	result Result
	err    error
}

func newCall(ctx context.Context, q *wire.Request, watcher *Watcher) *Call {
	call := &Call{ctx: ctx, op: q.Op, watcher: watcher, done: make(chan struct{})}
	call.packet.Request(q)
	return call
}

func (call *Call) finish(err error) {
	call.err = err
	close(call.done)
}

// request decodes what was sent, for the few calls that leave something behind in the client.
func (call *Call) request() (q wire.Request) {
	_ = q.Decode(call.packet[4:]) // the client encoded it
	return q
}

// Start queues any request without waiting for its reply, so that many can be under way. It keeps no reference to q.
// The watcher, which may be nil, is for the ops that set a watch. If ctx ends before the request is sent, it never is.
func (c *Client) Start(ctx context.Context, q wire.Request, watcher *Watcher) *Call {
	q.Watch = watcher != nil
	err := c.resolve(&q)
	call := newCall(ctx, &q, watcher)
	if size := len(call.packet) - 4; err == nil && size > wire.MaxPacket {
		err = fmt.Errorf("a request of %d bytes is over the limit of %d; keep large data in HDFS", size, wire.MaxPacket)
	}
	if call.client = c; err != nil {
		call.finish(err)
		return call
	}
	select {
	case c.queue <- call:
	case <-ctx.Done():
	case <-c.stopped:
	}
	return call
}

// Wait returns the call's outcome. A multi that failed gives the code of the step at fault, and still has its Steps.
func (call *Call) Wait() (Result, error) {
	var err error
	select {
	case <-call.done:
	case <-call.ctx.Done():
		err = call.ctx.Err()
	case <-call.client.stopped:
		err = call.client.Err()
	}
	select {
	case <-call.done:
		return call.result, call.err
	default:
		return Result{}, err
	}
}

// Do is Start and Wait.
func (c *Client) Do(ctx context.Context, q wire.Request, watcher *Watcher) (Result, error) {
	return c.Start(ctx, q, watcher).Wait()
}

// resolve checks a request's paths, and puts them under the client's root.
func (c *Client) resolve(q *wire.Request) error {
	switch q.Op {
	case wire.OpPing, wire.OpSASL, wire.OpSetWatches, wire.OpSetWatches2:
		q.Rearm = &wire.Rearm{}
		return fmt.Errorf("op %d is for the client's own use", q.Op)
	case wire.OpCloseSession, wire.OpWhoAmI, wire.OpAuth:
		return nil
	case wire.OpMulti, wire.OpMultiRead:
		q.Steps = slices.Clone(q.Steps)
		for i := range q.Steps {
			if err := c.resolve(&q.Steps[i]); err != nil {
				return err
			}
		}
		return nil
	}
	whole := q.Path
	sequential := q.Op.Creates() && (q.Mode == wire.PersistentSequential || q.Mode == wire.EphemeralSequential || q.Mode == wire.SequentialWithTTL)
	if sequential {
		whole += "0"
	}
	if q.Path == "/" && c.root != "" && !sequential {
		q.Path = c.root
	} else {
		q.Path = c.root + q.Path
	}
	return wire.CheckPath(whole)
}

// under reports whether a path is the client's root or below it.
func (c *Client) under(path string) bool { return strings.HasPrefix(path+"/", c.root+"/") }

// relative reverses resolve.
func (c *Client) relative(path string) string {
	if path == c.root {
		return "/"
	} else if c.under(path) {
		return path[len(c.root):]
	}
	return path
}

// decode reads the result of a request that succeeded. A multi may still have failed.
func (c *Client) decode(r *wire.Reader, op wire.Op, result *Result) wire.Code {
	switch op {
	case wire.OpCreate, wire.OpSync:
		result.Path = c.relative(r.Text())
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		result.Path, result.Stat = c.relative(r.Text()), r.Stat()
	case wire.OpExists, wire.OpSetData, wire.OpSetACL:
		result.Stat = r.Stat()
	case wire.OpGetData:
		result.Data, result.Stat = r.Buffer(), r.Stat()
	case wire.OpGetACL:
		result.ACL, result.Stat = slices.Clone(r.ACL()), r.Stat()
	case wire.OpGetChildren:
		result.Names = r.Texts()
	case wire.OpGetChildren2:
		result.Names, result.Stat = r.Texts(), r.Stat()
	case wire.OpGetEphemerals:
		for _, path := range r.Texts() {
			if c.under(path) {
				result.Names = append(result.Names, c.relative(path))
			}
		}
	case wire.OpGetAllChildrenNumber:
		result.Count = r.Int32()
	case wire.OpWhoAmI:
		for range r.Count(8) {
			result.Identities = append(result.Identities, wire.ID{Scheme: r.Text(), Name: r.Text()})
		}
	case wire.OpSASL:
		result.Data = r.Buffer()
	case wire.OpError:
		result.Code = wire.Code(r.Int32())
	case wire.OpMulti, wire.OpMultiRead:
		return c.decodeSteps(r, op, result)
	}
	return wire.OK
}

func (c *Client) decodeSteps(r *wire.Reader, op wire.Op, result *Result) (code wire.Code) {
	for stepOp, more := r.Step(); more; stepOp, more = r.Step() {
		if stepOp == wire.OpMulti || stepOp == wire.OpMultiRead {
			return wire.MarshallingError
		}
		var step Result
		_ = c.decode(r, stepOp, &step) // only a multi gives a code
		if op == wire.OpMulti && code == wire.OK {
			code = step.Code
		}
		result.Steps = append(result.Steps, step)
	}
	return code
}

// note keeps what a further connection must know of a call. It runs before the next packet is read, which may be the watch's event.
func (c *Client) note(call *Call, code wire.Code) {
	switch {
	case call.op == wire.OpCloseSession:
		c.end(ErrClosed)
	case call.op == wire.OpAuth && code == wire.OK:
		q := call.request()
		if !slices.ContainsFunc(c.credentials, func(old wire.Request) bool { return old.Path == q.Path && bytes.Equal(old.Data, q.Data) }) {
			c.credentials = append(c.credentials, q)
		}
	case call.op == wire.OpRemoveWatches && code == wire.OK:
		q := call.request()
		for _, removed := range removals {
			if q.Kind == wire.AnyWatch || q.Kind == removed.named {
				c.tell(c.watches.take(nil, q.Path, removed.kinds...), Event{removed.event, c.relative(q.Path), NoZxid})
			}
		}
	case call.watcher != nil:
		q := call.request()
		if kind, set := watchSetBy(&q, code); set {
			c.watches.add(watchKey{q.Path, kind}, call.watcher)
		}
	}
}
