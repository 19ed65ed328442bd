package shuffle

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// A LostError means that an attempt's output could not be read. The cure is to make it again.
type LostError struct {
	Attempt uint64
	Err     error
}

func (e *LostError) Error() string { return "cannot read an earlier task's output: " + e.Err.Error() }
func (e *LostError) Unwrap() error { return e.Err }

// lost blames an attempt for err, which must never pass for the end of its output. Attempt 0 is
// the reader's own scratch.
func lost(attempt uint64, err error) error {
	if err = unexpected(err); err == nil || attempt == 0 {
		return err
	}
	return &LostError{attempt, err}
}

// Batches is a stream of batches.
type Batches interface {
	// Next returns the next batch, which the caller may keep, or io.EOF after the last.
	Next() ([]byte, error)
	Close() error
}

// A Run is a stretch of a local file that holds consecutive batches of one partition.
type Run struct {
	path    string
	attempt uint64
	extent
}

// Size returns the bytes that the run takes in its file.
func (r Run) Size() int64 { return r.length }

// PlainSize returns what it would take without compression.
func (r Run) PlainSize() int64 { return r.plain }

// Runs returns the runs of a partition in the finished file that an attempt wrote.
func Runs(path string, attempt uint64, partition int) ([]Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, lost(attempt, err)
	}
	defer file.Close()
	extents, err := readIndex(file, partition)
	runs := make([]Run, len(extents))
	for i, e := range extents {
		runs[i] = Run{path, attempt, e}
	}
	return runs, lost(attempt, err)
}

// readIndex trusts nothing in the file, which a user's program may have written.
func readIndex(file *os.File, partition int) ([]extent, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	var word [8]byte
	if _, err := file.ReadAt(word[:], 0); err != nil || string(word[:]) != magic {
		return nil, corrupt("the file is not an output of this version")
	}
	h, footer, err := frameAt(file, size-footerSize, size)
	if err != nil || h.kind != footerFrame || len(footer) != 8 {
		return nil, corrupt("the file has no footer")
	}
	if partition < 0 || partition >= h.partition {
		return nil, fmt.Errorf("there is no partition %d among %d", partition, h.partition)
	}
	if _, err := file.ReadAt(word[:], int64(le.Uint64(footer))+8*int64(partition)); err != nil {
		return nil, corrupt("the table lies outside the file")
	}
	h, index, err := frameAt(file, int64(le.Uint64(word[:])), size)
	if err != nil || h.kind != indexFrame || h.partition != partition || len(index)%entrySize != 0 {
		return nil, corrupt("the table leads to no index")
	}
	var extents []extent
	for from := int64(0); len(index) > 0; index = index[entrySize:] {
		e := extent{int64(le.Uint64(index)), int64(le.Uint64(index[8:])), int64(le.Uint64(index[16:]))}
		if e.offset < from || e.length < 0 || e.length > size-e.offset {
			return nil, corrupt("a run lies outside the file")
		}
		extents, from = append(extents, e), e.offset+e.length
	}
	return extents, nil
}

func frameAt(file *os.File, offset, size int64) (header, []byte, error) {
	if offset < 0 || offset > size {
		return header{}, nil, io.ErrUnexpectedEOF
	}
	return readFrame(io.NewSectionReader(file, offset, size-offset), int(min(size-offset, entrySize*MaxRuns)))
}

// Read returns the batches of runs, one after another. It opens a file only while reading it.
func Read(runs ...Run) Batches { return &runReader{runs: runs, limit: MaxBatch} }

type runReader struct {
	runs    []Run
	file    *os.File
	section *io.SectionReader
	left    int64
	limit   int
}

func (r *runReader) Next() ([]byte, error) {
	for len(r.runs) > 0 {
		run := r.runs[0]
		batch, err := r.next(run)
		if !errors.Is(err, io.EOF) {
			return batch, lost(run.attempt, err)
		}
		if r.runs, r.section = r.runs[1:], nil; len(r.runs) == 0 || r.runs[0].path != run.path {
			_ = r.Close() // it was only read
		}
	}
	return nil, io.EOF
}

func (r *runReader) next(run Run) (batch []byte, err error) {
	if r.file == nil {
		if r.file, err = os.Open(run.path); err != nil {
			return nil, err
		}
	}
	if r.section == nil {
		r.section, r.left = io.NewSectionReader(r.file, run.offset, run.length), run.length
	}
	if r.left == 0 {
		return nil, io.EOF
	}
	h, batch, err := readFrame(r.section, int(min(r.left, int64(r.limit))))
	if err == nil && !h.isBatch() {
		err = corrupt("a run holds a frame that is no batch")
	}
	if r.left -= int64(headerSize + len(batch)); err == nil {
		batch, err = h.unpack(batch, r.limit)
	}
	return batch, unexpected(err)
}

func (r *runReader) Close() error {
	if r.file == nil {
		return nil
	}
	file := r.file
	r.file = nil
	return file.Close()
}

// Each calls yield with every batch, and closes the stream.
func Each(batches Batches, yield func(batch []byte) error) error {
	defer batches.Close()
	for {
		batch, err := batches.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = yield(batch)
		}
		if err != nil {
			return err
		}
	}
}
