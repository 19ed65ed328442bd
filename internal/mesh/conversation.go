package mesh

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// Each side of a conversation sends a batch, if only an empty one, every pulse.
	pulse = time.Second
	// silenceLimit is how long a side may be silent before it counts as gone.
	silenceLimit = 10 * time.Second
	maxBatch     = 1024
)

// Outbox is a queue whose producers never wait, so they must bound its length themselves. The zero value is empty.
type Outbox[T any] struct {
	mu     sync.Mutex
	items  []T
	filled chan struct{}
}

// Push adds an item.
func (o *Outbox[T]) Push(item T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.items = append(o.items, item)
	wait.Wake(o.filled)
}

// Take waits for items, and returns none if tick or the end of ctx comes first. It has one caller at a time.
func (o *Outbox[T]) Take(ctx context.Context, tick <-chan time.Time) []T {
	for {
		items, filled := o.takeNow()
		if len(items) > 0 {
			return items
		}
		select {
		case <-filled:
		case <-tick:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (o *Outbox[T]) takeNow() ([]T, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.filled == nil {
		o.filled = make(chan struct{}, 1)
	}
	n := min(len(o.items), maxBatch)
	taken := o.items[:n:n]
	if o.items = o.items[n:]; len(o.items) == 0 {
		o.items = nil
	}
	return taken, o.filled
}

// Converse runs one end of a stream: it sends what is pushed to out, and hands each batch from the other end to receive.
// It returns when receive returns false, the stream fails, the other node falls silent or ctx ends. The caller closes the stream.
func Converse[Out, In any](ctx context.Context, stream net.Conn, out *Outbox[Out], receive func([]In) bool) error {
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	sending, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		ticker := time.NewTicker(pulse)
		defer ticker.Stop()
		for encoder := rpc.NewEncoder(stream); ; {
			if batch := out.Take(sending, ticker.C); sending.Err() != nil {
				return
			} else if encoder.Encode(batch) != nil {
				_ = stream.Close() // the reader reports it
				return
			}
		}
	}()
	for decoder := rpc.NewDecoder(stream); ; {
		if !withinNode(stream) { // a process that was paused has not lost itself
			_ = stream.SetReadDeadline(time.Now().Add(silenceLimit)) // Decode reports a closed stream
		}
		var batch []In
		if err := decoder.Decode(&batch); err != nil || (len(batch) > 0 && !receive(batch)) {
			return err
		}
	}
}

// selfPipe is a stream from a node to itself.
type selfPipe struct{ net.Conn }

func withinNode(stream net.Conn) bool {
	if accepted, ok := stream.(*peerConn); ok {
		stream = accepted.Conn
	}
	_, within := stream.(selfPipe)
	return within
}
