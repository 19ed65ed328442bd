package agent

import (
	"bufio"
	"net"
	"sync"
	"time"

	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/dataflow/plan"
	"github.com/hyrax-data/hyrax/internal/rpc"
	"github.com/hyrax-data/hyrax/internal/task"
	"github.com/hyrax-data/hyrax/internal/task/wire"
)

// Service is the mesh service on which an agent takes sessions.
const Service = "dataflow-tasks/1"

const (
	heartbeat    = 2 * time.Second
	silenceLimit = 20 * time.Second
)

// An Order goes from a supervisor to an agent. The first of a session has Begin.
type Order struct {
	Begin *Begin     `cbor:",omitempty"`
	Run   *task.Spec `cbor:",omitempty"`
	End   bool       `cbor:",omitempty"` // the agent hangs up once it has cleaned up
}

// Begin describes a session's job.
type Begin struct {
	Job       string
	Submitter auth.Principal
	Runtime   plan.Runtime
	Files     []plan.File
	Secret    []byte
}

// A Report goes from an agent to a supervisor.
type Report struct {
	Attempt  uint64         `cbor:",omitempty"`
	Started  bool           `cbor:",omitempty"`
	Progress *task.Progress `cbor:",omitempty"`
	Outcome  *task.Outcome  `cbor:",omitempty"`
}

// An Outbox queues messages for one end of a session, so that sending never blocks. The zero
// value is ready.
type Outbox[T any] struct {
	mu    sync.Mutex
	queue []T
	wake  chan struct{}
}

// Send queues a message.
func (o *Outbox[T]) Send(message T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, message)
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *Outbox[T]) take() ([]T, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.wake == nil {
		o.wake = make(chan struct{}, 1)
	}
	queue := o.queue
	o.queue = nil
	return queue, o.wake
}

// pump writes the queue to conn, and an empty message when it is idle, until done.
func (o *Outbox[T]) pump(conn net.Conn, done <-chan struct{}) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		queue, wake := o.take()
		for _, message := range queue {
			if wire.Write(conn, message) != nil {
				_ = conn.Close() // the reader reports it
				return
			}
		}
		select {
		case <-wake:
		case <-ticker.C:
			o.Send(*new(T))
		case <-done:
			return
		}
	}
}

// Converse runs one end of a session until receive returns false or the stream fails. A remote
// peer that falls silent counts as failed. The caller closes conn.
func Converse[In, Out any](conn net.Conn, remote bool, out *Outbox[Out], receive func(*In) bool) error {
	done := make(chan struct{})
	defer close(done)
	go out.pump(conn, done)
	for in := bufio.NewReader(conn); ; {
		if remote {
			_ = conn.SetReadDeadline(time.Now().Add(silenceLimit)) // if it is closed, the read says so
		}
		message, err := wire.Read[In](in, rpc.MaxMessage)
		if err != nil || !receive(message) {
			return err
		}
	}
}
