package wait

import (
	"context"
	"sync"
)

// A Signal is a sync.Cond whose waiters can give up. The zero value is ready.
type Signal struct{ next chan struct{} }

// Broadcast wakes every waiter. The caller holds the lock that they gave to Until.
func (s *Signal) Broadcast() {
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until calls done under the lock, at once and after each Broadcast, until it reports true or ctx ends.
func (s *Signal) Until(ctx context.Context, lock sync.Locker, done func() bool) error {
	for {
		lock.Lock()
		if done() {
			lock.Unlock()
			return nil
		}
		if s.next == nil {
			s.next = make(chan struct{})
		}
		next := s.next
		lock.Unlock()
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Either returns a context with ctx's values that also ends, for the same cause, when other does.
func Either(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
