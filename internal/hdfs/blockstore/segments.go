package blockstore

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// smallReplica is the length below which opening a segment would cost more than reading the replica.
	smallReplica    = 32 << 10
	maxOpenSegments = 64
)

// openSegments keeps segments open for the readers of small replicas.
type openSegments struct {
	mu     sync.RWMutex // held for reading while a file is read
	files  map[uint32]vfs.File
	closed bool
}

// read returns n bytes of the journal.
func (j *journal) read(from position, n int64) ([]byte, error) {
	o := &j.reading
	for {
		o.mu.RLock()
		if file := o.files[from.segment()]; file != nil {
			defer o.mu.RUnlock()
			buf := make([]byte, n)
			_, err := file.ReadAt(buf, from.offset())
			return buf, err
		}
		o.mu.RUnlock()
		if err := j.openForReading(from.segment()); err != nil {
			return nil, err
		}
	}
}

func (j *journal) openForReading(segment uint32) error {
	o := &j.reading
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return ErrClosed
	} else if o.files[segment] != nil {
		return nil
	}
	file, err := j.fs.Open(j.path(segment))
	if err != nil {
		return err
	}
	for other := range o.files { // any will do
		if len(o.files) >= maxOpenSegments {
			o.forget(other)
		}
	}
	if o.files == nil {
		o.files = map[uint32]vfs.File{}
	}
	o.files[segment] = file
	return nil
}

// forget closes a segment, if it is open. The caller holds mu.
func (o *openSegments) forget(segment uint32) {
	if file := o.files[segment]; file != nil {
		_ = file.Close() // nothing was written
		delete(o.files, segment)
	}
}

// remove deletes a segment. Its space is free only once it is closed too.
func (j *journal) remove(segment uint32) error {
	err := ignoreMissing(j.fs.Remove(j.path(segment)))
	j.reading.mu.Lock()
	defer j.reading.mu.Unlock()
	j.reading.forget(segment)
	return err
}

func (o *openSegments) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for segment := range o.files {
		o.forget(segment)
	}
	o.closed = true
}
