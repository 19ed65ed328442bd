package zookeeper

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	// A connection is not read while more than roomyOutbox waits to be written to it. Events come unasked, so it is
	// closed once they take maxOutbox, or crowdedOutbox while all connections together have maxOutboxes.
	roomyOutbox   = 256 << 10
	maxOutbox     = 32 << 20
	crowdedOutbox = 2 * roomyOutbox
	maxOutboxes   = 256 << 20

	maxSpare = 16 << 10
	// lastWords is how long a connection that is ending has for what is queued.
	lastWords = time.Second
)

// outbox is the one queue of a connection's replies and events. Only flush waits for the network.
type outbox struct {
	socket  net.Conn
	all     *atomic.Int64 // bytes in every outbox
	onClose func(reason string)

	mu            sync.Mutex
	written       sync.Cond
	queued, spare []byte
	pushed        int // how much of queued and held came from push
	// While a reply is being made, what must come after it is held.
	held                    []byte
	holding, due            bool
	writing, ending, closed bool
}

func (o *outbox) append(to *[]byte, packets []byte) {
	if !o.closed && !o.ending {
		*to = append(*to, packets...)
		o.all.Add(int64(len(packets)))
	}
}

// push queues packets for a caller that cannot wait. If it reports true, the caller must see to a call of send.
func (o *outbox) push(packets []byte) (first bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pushed > maxOutbox || o.pushed > crowdedOutbox && o.all.Load() > maxOutboxes {
		o.closeLocked("it does not read its events")
	} else if o.pushed += len(packets); o.holding {
		o.append(&o.held, packets)
	} else {
		o.append(&o.queued, packets)
		first, o.due = !o.due, true
	}
	return first
}

// send has what is queued written, and does not wait for the network.
func (o *outbox) send() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.due = false; o.writing || len(o.queued) == 0 {
		return
	}
	if len(o.queued) <= maxSpare {
		written := platform.TryWrite(o.socket, o.queued)
		o.all.Add(-int64(written))
		o.queued = o.queued[:copy(o.queued, o.queued[written:])]
	}
	if len(o.queued) > 0 {
		o.startWriting()
	} else {
		o.pushed = len(o.held)
	}
}

// dueOutboxes lets all that one turn of the group's loop has for a connection go in one write.
type dueOutboxes []*outbox

func (d *dueOutboxes) push(o *outbox, packets []byte) {
	if o.push(packets) {
		*d = append(*d, o)
	}
}

// send writes to a few itself, which is cheaper than waking another thread.
func (d *dueOutboxes) send() {
	const few, share = 8, 64
	sendEach := func(outboxes []*outbox) {
		for _, o := range outboxes {
			o.send()
		}
		clear(outboxes)
	}
	if len(*d) <= few {
		sendEach(*d)
		*d = (*d)[:0]
		return
	}
	for some := range slices.Chunk(*d, share) {
		go sendEach(some)
	}
	*d = nil
}

func (o *outbox) startWriting() {
	if !o.writing && !o.closed {
		o.writing = true
		go func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.writeAll()
		}()
	}
}

// hold keeps the place of the next reply.
func (o *outbox) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding = true
}

// reply queues packets for the next flush, and reports whether that is due.
func (o *outbox) reply(packets []byte) (full bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(packets) > crowdedOutbox && o.all.Load() > maxOutboxes {
		o.closeLocked("its reply is large, and the node holds 256 MiB that other clients have not read")
	}
	o.append(&o.queued, packets)
	o.queued, o.held, o.holding = append(o.queued, o.held...), nil, false
	return len(o.queued) > maxSpare
}

// flush writes what is queued, unless that is under way and there is room for more.
func (o *outbox) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.writing && len(o.queued) > roomyOutbox {
		o.written.Wait()
	}
	if !o.writing && len(o.queued) > 0 {
		o.writing = true
		o.writeOnce()
		o.writing = false
		if len(o.queued) > 0 || o.ending { // the reader has its own work to do
			o.startWriting()
		}
	}
}

func (o *outbox) writeAll() {
	for len(o.queued) > 0 {
		o.writeOnce()
	}
	if o.writing = false; o.ending {
		o.closeLocked("")
	}
}

// writeOnce releases the lock meanwhile. A client that reads nothing ends with its session.
func (o *outbox) writeOnce() {
	batch := o.queued
	o.queued, o.spare, o.pushed = o.spare[:0], nil, len(o.held)
	o.written.Broadcast()
	o.mu.Unlock()
	_, err := o.socket.Write(batch)
	o.all.Add(-int64(len(batch)))
	if o.mu.Lock(); cap(batch) <= maxSpare {
		o.spare = batch
	}
	if err != nil {
		o.closeLocked("")
	}
}

// end takes no more, and closes the connection once what is queued has been written.
func (o *outbox) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.ending {
		o.ending = true
		_ = o.socket.SetWriteDeadline(time.Now().Add(lastWords)) // a write reports a closed socket
		o.startWriting()
	}
}

// close drops what is queued. A reason is given if it is worth logging.
func (o *outbox) close(reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closeLocked(reason)
}

func (o *outbox) closeLocked(reason string) {
	if !o.closed {
		o.all.Add(-int64(len(o.queued) + len(o.held)))
		o.closed, o.queued, o.held = true, nil, nil
		o.written.Broadcast()
		o.onClose(reason)
	}
}
