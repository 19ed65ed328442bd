// Package scratch keeps jobs' files from filling the disk that HDFS's metadata needs.
package scratch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hyrax-data/hyrax/internal/platform"
)

const (
	// reserve lies between the metadata's and the blocks', so a disk that is full of blocks still runs small jobs.
	reserve    = 128 << 20
	checkEvery = 4 << 20
)

type writer struct {
	file   *os.File
	offset int64
	free   func(*os.File) (int64, bool)
}

// NewWriter writes to file from offset on. Past the file's first few megabytes, it fails before the disk gets into its reserve.
func NewWriter(file *os.File, offset int64) io.Writer {
	return &writer{file: file, offset: offset, free: platform.FreeSpace}
}

func (w *writer) Write(p []byte) (int, error) {
	if end := w.offset + int64(len(p)); end/checkEvery != w.offset/checkEvery {
		if free, known := w.free(w.file); known && free-int64(len(p)) < reserve {
			return 0, fmt.Errorf("the disk is full: %s has %d MiB free, and jobs must leave %d. Free space on that node, or run the job on less data",
				filepath.Dir(w.file.Name()), free>>20, reserve>>20)
		}
	}
	n, err := w.file.WriteAt(p, w.offset)
	w.offset += int64(n)
	return n, err
}
