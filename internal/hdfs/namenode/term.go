package namenode

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hyrax-data/hyrax/internal/hdfs/heartbeat"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/placement"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/repair"
	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/roster"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/mesh"
	"github.com/hyrax-data/hyrax/internal/replog"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// reapDelay lets many deletes share one Reap, off their callers' path.
	reapDelay  = 50 * time.Millisecond
	retryDelay = 50 * time.Millisecond
)

// term is what this node holds in memory for one term as leader.
type term struct {
	*service
	reign    context.Context
	number   uint64
	roster   *roster.Roster
	leases   *leases
	crew     *repair.Crew
	buried   chan struct{}
	accessed chan string
	retiring sync.Mutex // keeps the roster's list in the order of the commands

	recoveries sync.Map    // from a file's id to a channel that is closed when its recovery ends
	stuck      atomic.Bool // a recovery has failed since the last sweep
	warnStuck  rate.Sometimes
}

// own returns a call that the leader makes for itself.
func (t *term) own() *call {
	return &call{term: t, ctx: t.reign, user: access.User{Name: t.Owner, Super: true}}
}

func (s *service) lead(ctx context.Context) {
	t := &term{
		service: s, reign: ctx, number: s.Group.Status().Term, roster: roster.New(s.Site.DeadAfter, s.memberNodes, rand.Shuffle), leases: newLeases(s.now()),
		buried: make(chan struct{}, 1), accessed: make(chan string, accessBatch), warnStuck: rate.Sometimes{Interval: time.Minute},
	}
	own := t.own()
	t.crew = repair.New(ctx, foreman{own}, s.Logger)
	for own.found() != nil {
		if !wait.Sleep(ctx, retryDelay) {
			return
		}
	}
	s.term.Store(t)
	close(*s.termStarted.Swap(new(make(chan struct{}))))
	var duties sync.WaitGroup
	duties.Go(own.callRoll)
	duties.Go(own.reap)
	duties.Go(own.expireLeases)
	duties.Go(own.recordAccesses)
	duties.Go(func() {
		own.fullCensus()
		t.crew.Run()
	})
	duties.Wait()
}

// callRoll finds the nodes that are down, so that no writer waits for their first heartbeat.
func (c *call) callRoll() {
	var calls sync.WaitGroup
	for _, member := range c.Mesh.Members() {
		calls.Go(func() {
			asked := c.now()
			if _, err := heartbeat.InspectMethod.Call(c.ctx, c.Mesh.To(member.ID), &heartbeat.Inspect{}); err != nil && rpc.ClassOf(err) == "" {
				c.roster.Lost(asked, namespace.NodeID(member.ID))
			}
		})
	}
	calls.Wait()
}

// foreman is the leader as the repair crew sees it.
type foreman struct{ *call }

func (f foreman) Census() (*placement.Census, <-chan struct{}) {
	census, _, changed := f.roster.Census(f.now())
	return census, changed
}

func (f foreman) Read(read func(namespace.View)) error {
	return f.Group.ReadLocal(func(r replog.Reader) error {
		read(namespace.View{Reader: r, User: f.user})
		return nil
	})
}

func (f foreman) Commit(command namespace.Command) error {
	_, err := f.submit(command)
	return err
}

func (f foreman) DataNode(id namespace.NodeID) rpc.Caller { return f.Mesh.To(mesh.ID(id)) }

func (f foreman) Ask(id namespace.NodeID, block namespace.BlockID) { f.roster.Ask(id, block) }

// currentTerm returns nil unless this node is ready to lead.
func (s *service) currentTerm() *term {
	if t := s.term.Load(); t != nil && t.reign.Err() == nil {
		return t
	}
	return nil
}

// awaitTerm holds a call between this node's election and its being ready to lead.
func (s *service) awaitTerm(ctx context.Context) (*term, error) {
	for {
		started := *s.termStarted.Load()
		if t := s.currentTerm(); t != nil {
			return t, nil
		}
		leader, err := s.Group.Leader(ctx)
		if err != nil || leader != s.Mesh.Self() {
			return nil, replog.ErrNotLeader
		}
		select {
		case <-started:
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// found founds the namespace if it is new, and resumes the last leader's reaping.
func (c *call) found() error {
	var founded bool
	err := c.read(func(v namespace.View) error {
		c.roster.SetRetiring(v.Retiring())
		if founded = v.Founded(); v.Buried() {
			c.wakeReaper()
		}
		return nil
	})
	if err == nil && !founded {
		_, err = c.submit(&namespace.Found{})
	}
	return err
}

func (t *term) wakeReaper() {
	wait.Wake(t.buried)
}

// reap frees what was deleted, a little at a time. It also looks now and then
// unasked, since a delete whose caller left wakes no one.
func (c *call) reap() {
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.buried:
			wait.Sleep(c.ctx, reapDelay)
		case <-time.After(10 * time.Second):
		}
		var more bool
		err := c.read(func(v namespace.View) error {
			more = v.Buried()
			return nil
		})
		for more && err == nil {
			start := time.Now()
			var result *namespace.Result
			if result, err = c.submit(&namespace.Reap{}); err == nil {
				c.roster.Doom(result.Blocks)
				more = result.Buried && wait.Sleep(c.ctx, time.Since(start)) // other commands get half of the time
			}
		}
	}
}
