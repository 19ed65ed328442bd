package hdfs

import (
	"context"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/hdfspb"
)

// renewEvery leaves room for two failed renewals within the NameNode's soft limit of a minute.
const renewEvery = 15 * time.Second

// leases renews the client's lease while it has a file open for writing.
type leases struct {
	mu      sync.Mutex
	open    int
	timer   *time.Timer // nil unless a renewal is due or under way
	stopped bool
}

func (s *session) holdLease() {
	l := &s.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open++; l.timer == nil {
		l.timer = time.AfterFunc(renewEvery, s.renewLease)
	}
}

func (s *session) renewLease() {
	l := &s.leases
	l.mu.Lock()
	if l.open == 0 || l.stopped {
		l.timer = nil
		l.mu.Unlock()
		return
	}
	l.timer.Reset(renewEvery)
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), renewEvery)
	defer cancel()
	// A writer learns of a lost lease from its own next call.
	_, _ = hdfspb.RenewLease.Call(ctx, s.namenode, &hdfspb.RenewLeaseRequestProto{ClientName: &s.name})
}

func (l *leases) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open--
}

func (l *leases) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped = true; l.timer != nil {
		l.timer.Stop()
	}
}
