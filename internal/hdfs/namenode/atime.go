package namenode

import (
	"time"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace"
	"github.com/hyrax-data/hyrax/internal/wait"
)

const (
	// accessPrecision is how old an access time must be for a read to change it. It is Apache's.
	accessPrecision = time.Hour
	// accessBatch is how many reads one command records, and how many may wait. A read never waits for that.
	accessBatch = 500
	accessDelay = 20 * time.Millisecond
)

func (c *call) noteAccess(path string, file *namespace.Inode) {
	if c.now().Sub(time.UnixMilli(file.AccessTime)) > accessPrecision {
		select {
		case c.accessed <- path:
		default: // the next read tries again
		}
	}
}

func (c *call) recordAccesses() {
	for {
		var command namespace.Accessed
		select {
		case <-c.ctx.Done():
			return
		case path := <-c.accessed:
			command.Paths = []string{path}
		}
		wait.Sleep(c.ctx, accessDelay)
		for size := 0; size < namespace.MaxBatchNames && len(c.accessed) > 0; size += len(command.Paths[len(command.Paths)-1]) {
			command.Paths = append(command.Paths, <-c.accessed)
		}
		_, _ = c.submit(&command) // as in safe mode, or on a full disk
	}
}
