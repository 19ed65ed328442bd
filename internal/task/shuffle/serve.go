package shuffle

import (
	"context"
	"crypto/hmac"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

// An Output is a node's view of a file that an attempt is writing or has written.
type Output struct {
	path string

	mu      sync.Mutex
	state   outputState
	changed chan struct{}
}

type outputState struct {
	whole            int64 // the file holds whole frames up to here
	finished, failed bool
}

// NewOutput returns the view of the file at path, which the node itself must have chosen.
func NewOutput(path string) *Output { return &Output{path: path, changed: make(chan struct{})} }

// Grow lets readers have the first size bytes.
func (o *Output) Grow(size int64) { o.update(func(s *outputState) { s.whole = size }) }

// End says that the attempt has succeeded or failed.
func (o *Output) End(succeeded bool) {
	o.update(func(s *outputState) { s.finished, s.failed = succeeded, !succeeded })
}

func (o *Output) update(change func(*outputState)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	change(&o.state)
	close(o.changed)
	o.changed = make(chan struct{})
}

func (o *Output) watch() (outputState, <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state, o.changed
}

// A Handler serves Path. It returns a job's secret, or nil, and an attempt's output, or nil.
type Handler func(job string, attempt uint64) (secret []byte, output *Output)

// ServeHTTP answers only those who know the job's secret, so it need not check Host or origin.
func (find Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	attempt, badAttempt := strconv.ParseUint(query.Get("attempt"), 10, 64)
	partition, badPartition := strconv.Atoi(query.Get("partition"))
	if errors.Join(badAttempt, badPartition) != nil {
		http.Error(w, "give job, attempt and partition", http.StatusBadRequest)
		return
	}
	secret, output := find(query.Get("job"), attempt)
	if secret == nil || !hmac.Equal([]byte(r.Header.Get(signatureHeader)), []byte(sign(secret, r.URL.RawQuery))) {
		http.Error(w, "the job is not running here, or the signature is wrong", http.StatusForbidden)
		return
	}
	if output == nil {
		http.Error(w, "the attempt has no output here", http.StatusNotFound)
		return
	}
	if err := output.serve(r.Context(), w, partition); err != nil {
		http.Error(w, err.Error(), http.StatusGone)
	}
}

// serve returns an error only before the body has begun. After that, the lack of an end frame tells.
func (o *Output) serve(ctx context.Context, w http.ResponseWriter, partition int) error {
	file, err := os.Open(o.path)
	if err != nil {
		return err
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	if state, _ := o.watch(); state.finished {
		extents, indexErr := readIndex(file, partition)
		if indexErr != nil {
			return indexErr
		}
		err = sendFinished(w, file, extents)
	} else {
		err = o.follow(ctx, w, file, partition)
	}
	if err == nil {
		_, _ = w.Write(appendHeader(nil, endFrame, 0, nil))
	}
	return nil
}

func sendFinished(w http.ResponseWriter, file *os.File, extents []extent) error {
	size := int64(headerSize)
	for _, e := range extents {
		size += e.length
	}
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10)) // without it there is no sendfile
	for _, e := range extents {
		if err := send(w, file, e); err != nil {
			return err
		}
	}
	return nil
}

func send(w io.Writer, file *os.File, e extent) error {
	_, err := file.Seek(e.offset, io.SeekStart)
	if err == nil {
		_, err = io.CopyN(w, file, e.length)
	}
	return err
}

// follow sends a partition's frames as they are written. The writer never waits for readers.
func (o *Output) follow(ctx context.Context, w http.ResponseWriter, file *os.File, partition int) error {
	wait := time.NewTicker(waitInterval)
	defer wait.Stop()
	for offset := int64(len(magic)); ; {
		state, changed := o.watch()
		if state.failed {
			return errors.New("the attempt failed")
		}
		for state.finished || offset < state.whole {
			h, err := readHeader(io.NewSectionReader(file, offset, headerSize))
			if err != nil || !h.isBatch() && state.finished {
				return err
			}
			frame := extent{offset: offset, length: int64(headerSize + h.length)}
			if h.partition == partition {
				err = send(w, file, frame)
			}
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			offset += frame.length
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-wait.C:
			_, _ = w.Write(appendHeader(nil, waitFrame, 0, nil)) // the next Flush reports a failure
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
