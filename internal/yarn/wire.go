package yarn

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/yarn/scheduler"
)

const (
	sessionService = "yarn"
	// Each side sends a batch, if only an empty one, every pulse. One that is silent for sessionTimeout is gone.
	pulse          = time.Second
	sessionTimeout = 10 * time.Second
	maxBatch       = 4096
)

// update goes from a node to the manager. One field beside App is set.
type update struct {
	App       string     `cbor:",omitempty"`
	Open      *int64     `cbor:",omitempty"` // when the application was submitted
	Container *container `cbor:",omitempty"` // asked for, or held if it has a node
	Release   *uint64    `cbor:",omitempty"`
	Close     bool       `cbor:",omitempty"`
	// Offer ends the state that begins a session.
	Offer *Resource `cbor:",omitempty"`
}

// notice goes from the manager to a node. One field is set.
type notice struct {
	Event *scheduler.Event `cbor:",omitempty"`
	View  *view            `cbor:",omitempty"`
}

type view struct {
	Stamp int64 // Unix milliseconds, different for each session, which makes application ids unique
	Nodes []Node
}

// outbox is a queue that never blocks its producers. Its length is bounded by the requests that exist.
type outbox[T any] struct {
	mu     sync.Mutex
	items  []T
	filled chan struct{}
}

func newOutbox[T any]() *outbox[T] { return &outbox[T]{filled: make(chan struct{}, 1)} }

func (o *outbox[T]) push(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.items = append(o.items, item)
	o.signal()
}

func (o *outbox[T]) signal() {
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

// take waits for items, and may return none if tick or ctx comes first.
func (o *outbox[T]) take(ctx context.Context, tick <-chan time.Time) []T {
	select {
	case <-o.filled:
	case <-tick:
	case <-ctx.Done():
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	n := min(len(o.items), maxBatch)
	taken := o.items[:n:n]
	if o.items = o.items[n:]; len(o.items) > 0 {
		o.signal()
	}
	return taken
}

// converse sends what is pushed to out and hands each arriving batch to receive, until the stream or ctx ends.
func converse[Out, In any](ctx context.Context, stream net.Conn, out *outbox[Out], receive func([]In)) error {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = stream.Close() })
	sender.Go(func() {
		defer cancel()
		ticker := time.NewTicker(pulse)
		defer ticker.Stop()
		for encoder := rpc.NewEncoder(stream); encoder.Encode(out.take(ctx, ticker.C)) == nil; {
		}
	})
	for decoder := rpc.NewDecoder(stream); ; {
		_ = stream.SetReadDeadline(time.Now().Add(sessionTimeout)) // Decode reports a closed stream
		var batch []In
		if err := decoder.Decode(&batch); err != nil {
			return err
		}
		receive(batch)
	}
}
