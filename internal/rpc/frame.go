package rpc

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// MaxMessage is the largest frame in either direction, as ipc.maximum.data.length.
	MaxMessage = 128 << 20
	// maxHandshake is the largest frame from a client that has not yet proved anything.
	maxHandshake = 64 << 10

	magic     = "hrpc"
	version   = 9
	authPlain = 0
	authSASL  = 0xDF

	callIDNone    = -1
	callIDContext = -3
	callIDPing    = -4
	callIDSASL    = -33

	readBufferSize = 16 << 10
	writeTimeout   = time.Minute
	maxQueued      = 1 << 20 // bytes of frames that may wait behind a write
)

var errMalformed = errors.New("malformed RPC frame")

// readFrame allocates as bytes arrive, so a length alone reserves little.
func readFrame(r *bufio.Reader, limit int) ([]byte, error) {
	prefix, err := r.Peek(4)
	if err != nil {
		return nil, err
	}
	announced := binary.BigEndian.Uint32(prefix)
	if announced > uint32(limit) {
		return nil, fmt.Errorf("%w: its %d bytes are over the limit of %d", errMalformed, announced, limit)
	}
	_, _ = r.Discard(4) // just peeked
	var frame []byte
	for size := int(announced); len(frame) < size; {
		step := min(size-len(frame), max(3*len(frame), 1<<20))
		frame = slices.Grow(frame, step)[:len(frame)+step]
		if _, err := io.ReadFull(r, frame[len(frame)-step:]); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// nextPart splits the first part off a frame.
func nextPart(frame []byte) (part, rest []byte, err error) {
	size, n := binary.Uvarint(frame)
	if n <= 0 || size > uint64(len(frame)-n) {
		return nil, nil, errMalformed
	}
	return frame[n:][:size], frame[n:][size:], nil
}

// decodePart decodes the first part of a frame into m.
func decodePart(frame []byte, m Message) (rest []byte, err error) {
	part, rest, err := nextPart(frame)
	if err != nil {
		return nil, err
	}
	if err := m.UnmarshalVT(part); err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return rest, nil
}

// mustEncode is for this package's headers, whose required fields are always set.
func mustEncode(m Message) []byte {
	encoded, err := m.MarshalVT()
	if err != nil {
		panic(err)
	}
	return encoded
}

func appendFrame(buffer []byte, parts ...[]byte) []byte {
	start := len(buffer)
	buffer = append(buffer, 0, 0, 0, 0)
	for _, part := range parts {
		buffer = append(binary.AppendUvarint(buffer, uint64(len(part))), part...)
	}
	binary.BigEndian.PutUint32(buffer[start:], uint32(len(buffer)-start-4))
	return buffer
}

// frameWriter lets many goroutines share a connection. Frames that arrive during
// a write go out together in the next one. A failed write closes the connection.
type frameWriter struct {
	conn net.Conn

	mu            sync.Mutex
	drained       sync.Cond
	queued, spare []byte
	writing       bool
	err           error
}

func newFrameWriter(conn net.Conn) *frameWriter {
	w := &frameWriter{conn: conn}
	w.drained.L = &w.mu
	return w
}

// send queues a frame, and writes the queue unless another goroutine is doing so.
func (w *frameWriter) send(parts ...[]byte) error {
	w.queue(parts...)
	return w.flush(false)
}

// queue adds a frame that the next flush writes.
func (w *frameWriter) queue(parts ...[]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.queued) > maxQueued && w.writing && w.err == nil {
		w.drained.Wait()
	}
	if w.err == nil {
		w.queued = appendFrame(w.queued, parts...)
	}
}

// flush writes the queue unless another goroutine is doing so. If others are likely
// to have frames, it first lets those that are ready run, so that one write carries them all.
func (w *frameWriter) flush(others bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writing || len(w.queued) == 0 || w.err != nil {
		return w.err
	}
	if w.writing = true; others {
		w.mu.Unlock()
		runtime.Gosched()
		w.mu.Lock()
	}
	if w.writeQueued() {
		go w.drain() // the sender has its own reply to wait for
	}
	return w.err
}

func (w *frameWriter) drain() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.writeQueued() {
	}
}

// writeQueued releases the lock during the write, and reports whether more was queued meanwhile.
func (w *frameWriter) writeQueued() (more bool) {
	batch := w.queued
	w.queued, w.spare = w.spare[:0], nil
	w.drained.Broadcast()
	w.mu.Unlock()
	_ = w.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // Write reports a closed connection
	_, err := w.conn.Write(batch)
	w.mu.Lock()
	if cap(batch) <= readBufferSize {
		w.spare = batch
	}
	if err != nil {
		w.err = err
		_ = w.conn.Close()
		w.drained.Broadcast()
	}
	w.writing = err == nil && len(w.queued) > 0
	return w.writing
}
