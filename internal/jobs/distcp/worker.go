package distcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/mapreduce"
)

const (
	// filesAtOnce lets a task's small files share their waits for the disk.
	filesAtOnce = 8
	// largestRead is also the burst of a task whose bandwidth is limited.
	largestRead = 1 << 20
)

// An order is a line of a task's share.
type order struct {
	From    place
	To      string
	Size    int64
	Replace bool `json:",omitempty"` // the target itself is this file
}

// A readError is a failure of the source, which -i passes over.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// A worker is one attempt at a share. It is safe for concurrent use.
type worker struct {
	options
	task     *mapreduce.Task
	clusters *clusters
	target   string // its cluster
	limiter  *rate.Limiter
	total    int64 // the bytes of the share, and one more for each file
	done     atomic.Int64
}

func copyAll(t *mapreduce.Task, lines iter.Seq2[int64, string], emit func(string, struct{})) error {
	o, err := readOptions(t.Settings())
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(t.Context())
	w := &worker{
		options: o, task: t, target: t.Settings()[targetClusterKey], clusters: &clusters{ctx: ctx, settings: t.Settings()},
		limiter: rate.NewLimiter(rate.Limit(o.bandwidth*(1<<20)), largestRead),
	}
	defer w.clusters.close()
	var orders []order
	for _, line := range lines {
		var next order
		if err := json.Unmarshal([]byte(line), &next); err != nil {
			return err
		}
		orders, w.total = append(orders, next), w.total+next.Size+1
	}
	var emitting sync.Mutex
	group.SetLimit(filesAtOnce)
	for i := 0; i < len(orders) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			order := orders[i]
			err := w.fulfil(order, path.Join(t.Settings()[scratchKey], fmt.Sprint(t.ID(), "-", i)))
			if w.advance(1); err == nil {
				return nil
			}
			if _, ofSource := errors.AsType[readError](err); !ofSource || !w.ignoreFailures || ctx.Err() != nil {
				return fmt.Errorf("copying %s to %s: %w", order.From, place{w.target, order.To}, err)
			}
			w.count("Failed", order.Size)
			emitting.Lock()
			defer emitting.Unlock()
			emit(fmt.Sprintf("FAIL: %s - %v", order.From, err), struct{}{})
			return nil
		})
	}
	return cmp.Or(group.Wait(), t.Context().Err())
}

func (w *worker) advance(n int64) {
	w.task.SetProgress(min(1, float64(w.done.Add(n))/float64(w.total)))
}

func (w *worker) count(outcome string, size int64) {
	const group = "DistCp Counters"
	w.task.Counter(group, "Files "+outcome).Add(1)
	w.task.Counter(group, "Bytes "+outcome).Add(size)
}

func (w *worker) fulfil(order order, partial string) (err error) {
	var from, to file
	if from.client, err = w.clusters.of(order.From); err != nil {
		return err
	}
	if from.FileInfo, err = from.client.Stat(order.From.Path); err != nil {
		return readError{err}
	}
	if to.client, err = w.clusters.client(w.target, scheme{}); err != nil {
		return err
	}
	if to.FileInfo, err = statIfAny(to.client, order.To); err != nil {
		return err
	}
	if to.FileInfo != nil {
		if to.IsDir() {
			return errors.New("a file cannot replace a directory: remove that first")
		}
		skip, err := w.isCurrent(from, to, order.Replace)
		if err != nil {
			return err
		}
		if skip {
			w.count("Skipped", from.Size())
			w.advance(from.Size())
			return w.keepAttributes(from, to)
		}
	}
	w.task.SetStatus("Copying " + order.From.String())
	size, err := w.copy(from, partial)
	if err == nil {
		err = to.client.Replace(partial, order.To)
	}
	if err != nil {
		_ = to.client.Remove(partial) // it goes with its directory at the latest
		return err
	}
	w.count("Copied", size)
	return nil
}

// isCurrent reports whether a file that the target has already may stay.
func (w *worker) isCurrent(from, to file, replace bool) (bool, error) {
	switch {
	case !w.update:
		return !w.overwrite && !replace, nil
	case from.Size() != to.Size() || from.Size() > 0 && w.keeps('b') && from.BlockSize() != to.BlockSize():
		return false, nil
	case w.skipChecksums:
		return !w.byTime || !from.ModTime().After(to.ModTime()), nil
	}
	return w.same(from, to)
}

// copy makes a checked copy, with its attributes, under a name that is not its own.
func (w *worker) copy(from file, partial string) (size int64, err error) {
	source, err := from.client.Open(from.Path())
	if err != nil {
		return 0, readError{err}
	}
	defer source.Close()
	client, create, err := w.layoutFor(from)
	if err != nil {
		return 0, err
	}
	out, err := client.CreateWith(partial, create)
	if err != nil {
		return 0, err
	}
	defer out.Abort()
	if size, err = out.ReadFrom(&metered{source: source, worker: w, counts: true}); err == nil {
		err = out.Close()
	}
	if err != nil {
		return 0, err
	}
	to := file{client, out.Opened()}
	if !w.skipChecksums {
		if same, err := w.same(from, to); err != nil {
			return 0, err
		} else if !same {
			return 0, errors.New("the copy's checksum differs from the source's: if the source is being written, wait until it is closed")
		}
	}
	return size, w.keepAttributes(from, to)
}

func (w *worker) layoutFor(from file) (client *hdfs.Client, create hdfs.CreateOptions, err error) {
	create.NoParents = true // a task that has outlived its job must not bring the directory back
	if w.keeps('b') {
		create.BlockSize = from.BlockSize()
	}
	if w.keeps('r') {
		create.Replication = from.Replication()
	}
	var s scheme
	if w.keeps('c') && from.Size() > 0 {
		if s, err = schemeOf(from); err != nil {
			return nil, create, readError{err}
		}
	}
	client, err = w.clusters.client(w.target, s)
	return client, create, err
}

// metered keeps a read within the task's bandwidth, and the task alive.
type metered struct {
	source fs.File
	worker *worker
	counts bool // it is a source being copied
}

func (m *metered) Read(p []byte) (int, error) {
	w := m.worker
	n, err := m.source.Read(p[:min(len(p), largestRead)])
	if w.task.KeepAlive(); m.counts {
		w.advance(int64(n))
		if err != nil && err != io.EOF { //nolint:errorlint // one that wraps io.EOF is a failure
			return n, readError{err}
		}
	}
	return n, cmp.Or(w.limiter.WaitN(w.clusters.ctx, n), err)
}
