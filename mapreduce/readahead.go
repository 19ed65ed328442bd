package mapreduce

import (
	"bytes"
	"io"
	"sync"
)

const (
	// filesAhead is how many of a task's files are opened before their turn.
	filesAhead = 16
	// smallFile is the most that is read before its turn.
	smallFile = 64 << 10
)

// A fileQueue opens a task's files in order. Its calls overlap, since they take longer than mapping a small file does.
type fileQueue struct {
	task    *Task
	started int
	ahead   []*opening
}

type opening struct {
	done sync.WaitGroup
	file io.ReadSeekCloser
	err  error
}

func (q *fileQueue) next() (io.ReadSeekCloser, error) {
	for work := q.task.work; len(q.ahead) < filesAhead && q.started < len(work); q.started++ {
		o, at := new(opening), work[q.started]
		o.done.Go(func() { o.file, o.err = q.task.openAhead(at) })
		q.ahead = append(q.ahead, o)
	}
	o := q.ahead[0]
	q.ahead = q.ahead[1:]
	o.done.Wait()
	return o.file, o.err
}

// close closes the files that were never taken.
func (q *fileQueue) close() {
	for _, o := range q.ahead {
		if o.done.Wait(); o.err == nil {
			_ = o.file.Close() // it was only read
		}
	}
}

func (t *Task) open(at piece) (io.ReadSeekCloser, error) {
	if at.Staged {
		return t.engine.OpenStaged(at.File)
	}
	return t.engine.Open(at.Path)
}

func (t *Task) openAhead(at piece) (io.ReadSeekCloser, error) {
	file, err := t.open(at)
	sized, inHDFS := file.(interface{ Size() int64 })
	if err != nil || !inHDFS || sized.Size() > smallFile {
		return file, err
	}
	defer file.Close()
	content := make([]byte, sized.Size())
	_, err = io.ReadFull(file, content)
	return inMemory{bytes.NewReader(content)}, err
}

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }
