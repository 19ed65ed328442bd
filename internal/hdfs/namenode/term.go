package namenode

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namenode/roster"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/replog"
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
	reign  context.Context
	number uint64
	roster *roster.Roster
	leases *leases
	buried chan struct{}
}

func (s *service) lead(ctx context.Context) {
	t := &term{
		service: s, reign: ctx, number: s.Group.Status().Term,
		roster: roster.New(rand.Uint64()), leases: newLeases(s.now()), buried: make(chan struct{}, 1),
	}
	own := &call{term: t, ctx: ctx, user: access.User{Name: s.Owner, Super: true}}
	for own.found() != nil {
		if !wait.Sleep(ctx, retryDelay) {
			return
		}
	}
	s.term.Store(t)
	close(*s.termStarted.Swap(new(make(chan struct{}))))
	var duties sync.WaitGroup
	duties.Go(own.reap)
	duties.Go(own.expireLeases)
	duties.Wait()
}

// awaitTerm holds a call between this node's election and its being ready to lead.
func (s *service) awaitTerm(ctx context.Context) (*term, error) {
	for {
		started := *s.termStarted.Load()
		if t := s.term.Load(); t != nil && t.reign.Err() == nil {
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
			var result *namespace.Result
			if result, err = c.submit(&namespace.Reap{}); err == nil {
				c.roster.Doom(result.Blocks)
				more = result.Buried
			}
		}
	}
}
