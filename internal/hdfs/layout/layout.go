// Package layout reads the settings that say how a new file is stored.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
	"github.com/hyrax-data/hyrax/internal/hdfs/transfer"
)

// MaxReplication is as dfs.replication.max.
const MaxReplication = 512

// Layout is how a file is stored.
type Layout struct {
	BlockSize   int64
	Replication int
	Scheme      checksum.Scheme
	// DropBehind asks the nodes not to keep the file's blocks in their page caches.
	DropBehind bool
}

// Default is a Hyrax cluster's.
var Default = Layout{BlockSize: 128 << 20, Replication: 3, Scheme: checksum.Default}

// With returns l as the settings change it. Check the result.
func (l Layout) With(settings conf.Settings) (Layout, error) {
	blockSize, blockErr := settings.Bytes("dfs.blocksize", l.BlockSize)
	replication, replicationErr := settings.Int("dfs.replication", int64(l.Replication))
	chunk, chunkErr := settings.Int("dfs.bytes-per-checksum", int64(l.Scheme.Chunk))
	dropBehind, dropErr := settings.Bool("dfs.client.cache.drop.behind.writes", l.DropBehind)
	l.BlockSize, l.Replication, l.Scheme.Chunk, l.DropBehind = blockSize, int(replication), int(chunk), dropBehind
	switch name := settings.String("dfs.checksum.type", ""); name {
	case "":
	case "CRC32":
		l.Scheme.Type = checksum.CRC32
	case "CRC32C":
		l.Scheme.Type = checksum.CRC32C
	default:
		return l, fmt.Errorf("dfs.checksum.type is %s: set it to CRC32C or CRC32", name)
	}
	return l, errors.Join(blockErr, replicationErr, chunkErr, dropErr)
}

// Check refuses a layout that no file can have.
func (l Layout) Check() error {
	switch chunk := l.Scheme.Chunk; {
	case l.Scheme.Type != checksum.CRC32 && l.Scheme.Type != checksum.CRC32C:
		return errors.New("the cluster's default is to keep no checksums: set dfs.checksum.type to CRC32C or CRC32")
	case chunk < 1 || chunk > transfer.BufferSize:
		return fmt.Errorf("dfs.bytes-per-checksum is %d: set it between 1 and %d", chunk, transfer.BufferSize)
	case l.BlockSize < 1 || l.BlockSize%int64(chunk) != 0:
		return fmt.Errorf("the block size, %d, must be a positive multiple of dfs.bytes-per-checksum, %d", l.BlockSize, chunk)
	case l.Replication < 1 || l.Replication > MaxReplication:
		return fmt.Errorf("the replication, %d, must be between 1 and %d", l.Replication, MaxReplication)
	}
	return nil
}

// Mask returns perm without the bits in fs.permissions.umask-mode.
func Mask(perm fs.FileMode, settings conf.Settings) (fs.FileMode, error) {
	text := settings.String("fs.permissions.umask-mode", "022")
	umask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return 0, fmt.Errorf("fs.permissions.umask-mode is %q: set it to an octal mode such as 022", text)
	}
	return perm &^ fs.FileMode(umask), nil
}
