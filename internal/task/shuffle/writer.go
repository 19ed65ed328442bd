package shuffle

import (
	"bufio"
	"errors"
	"fmt"
	"os"

	"github.com/minio/minlz"

	"github.com/hyrax-data/hyrax/internal/task/scratch"
)

const (
	writeBuffer = 64 << 10
	// MaxRuns bounds the runs of one partition in one file, and so what a node reads to serve it.
	MaxRuns = 1 << 20
)

// A Writer writes one output file. Scratch is never synced: a lost output is made again.
type Writer struct {
	// OnFlush, if set, makes the output pipelined: each batch goes to the file at once, and
	// OnFlush is told how much of the file is whole.
	OnFlush func(size int64)
	// OnBatch, if set, sees each batch, which it must not keep.
	OnBatch func(partition int, batch []byte)
	// Compress packs each batch that gets smaller by it.
	Compress bool

	packed  []byte
	file    *os.File
	out     *bufio.Writer
	size    int64
	runs    [][]extent // by partition
	current int        // the partition whose run is open, or -1
}

type extent struct{ offset, length, plain int64 }

// Create starts the file at path, which may exist already if it is empty.
func Create(path string, partitions int) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, out: bufio.NewWriterSize(scratch.NewWriter(file, 0), writeBuffer), runs: make([][]extent, partitions), current: -1}
	return w, w.write([]byte(magic))
}

// Partitions returns the number of partitions.
func (w *Writer) Partitions() int { return len(w.runs) }

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.size }

// EndRun makes the next batch start a run.
func (w *Writer) EndRun() { w.current = -1 }

// Write adds a batch to a partition. It does not keep the batch.
func (w *Writer) Write(partition int, batch []byte) error {
	if partition < 0 || partition >= len(w.runs) {
		return fmt.Errorf("there is no partition %d among %d", partition, len(w.runs))
	}
	if len(batch) > MaxBatch {
		return fmt.Errorf("a batch of %d bytes is over the limit of %d", len(batch), MaxBatch)
	}
	if w.OnBatch != nil {
		w.OnBatch(partition, batch)
	}
	if w.Compress && len(batch) <= minlz.MaxBlockSize {
		var err error
		if w.packed, err = minlz.Encode(w.packed[:cap(w.packed)], batch, minlz.LevelFastest); err == nil && len(w.packed) < len(batch) {
			return w.add(partition, packed, w.packed, len(batch))
		}
	}
	return w.add(partition, 0, batch, len(batch))
}

func (w *Writer) add(partition int, flags kind, payload []byte, plainSize int) error {
	k := laterBatch
	if partition != w.current {
		if len(w.runs[partition]) == MaxRuns {
			return fmt.Errorf("partition %d has over %d runs: write larger batches", partition, MaxRuns)
		}
		k, w.current = firstBatch, partition
		w.runs[partition] = append(w.runs[partition], extent{offset: w.size})
	}
	run := &w.runs[partition][len(w.runs[partition])-1]
	run.length += int64(headerSize + len(payload))
	run.plain += int64(headerSize + plainSize)
	err := w.frame(k|flags, partition, payload)
	if err == nil && w.OnFlush != nil {
		if err = w.out.Flush(); err == nil {
			w.OnFlush(w.size)
		}
	}
	return err
}

func (w *Writer) frame(k kind, partition int, payload []byte) error {
	if err := w.write(appendHeader(w.out.AvailableBuffer(), k, partition, payload)); err != nil {
		return err
	}
	return w.write(payload)
}

func (w *Writer) write(b []byte) error {
	w.size += int64(len(b))
	_, err := w.out.Write(b)
	return err
}

// Finish writes the index and closes the file.
func (w *Writer) Finish() error {
	var table, index []byte
	for partition, runs := range w.runs {
		table, index = le.AppendUint64(table, uint64(w.size)), index[:0]
		for _, run := range runs {
			for _, field := range [...]int64{run.offset, run.length, run.plain} {
				index = le.AppendUint64(index, uint64(field))
			}
		}
		_ = w.frame(indexFrame, partition, index) // Flush repeats the first error
	}
	tableAt := le.AppendUint64(nil, uint64(w.size))
	_ = w.write(table)
	_ = w.frame(footerFrame, len(w.runs), tableAt)
	return errors.Join(w.out.Flush(), w.file.Close())
}

// Abort closes a file that may not have been finished.
func (w *Writer) Abort() { _ = w.file.Close() }
