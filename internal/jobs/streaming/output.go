package streaming

import (
	"os"
	"sync/atomic"
	"time"
)

// An output is a pipe from a command. A process that the command leaves behind may hold it open, so once
// the command has ended, a read that gets nothing for patience fails with os.ErrDeadlineExceeded.
type output struct {
	reader, writer *os.File
	patience       time.Duration
	orphaned       atomic.Bool
}

func newOutput(patience time.Duration) (*output, error) {
	reader, writer, err := os.Pipe()
	return &output{reader: reader, writer: writer, patience: patience}, err
}

func (o *output) Read(p []byte) (int, error) {
	if o.orphaned.Load() {
		o.startClock() // afresh, since the time that the task spent elsewhere does not count
	}
	return o.reader.Read(p)
}

func (o *output) commandEnded() {
	o.orphaned.Store(true)
	_ = o.writer.Close()
	o.startClock()
}

func (o *output) startClock() { _ = o.reader.SetReadDeadline(time.Now().Add(o.patience)) } // Read reports a closed pipe

func (o *output) close() { _, _ = o.reader.Close(), o.writer.Close() }
