package fsshell

import (
	"encoding/binary"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// Hadoop's local checksum file is "crc\0", the chunk size, and a CRC32 for each chunk.
var localScheme = checksum.Scheme{Type: checksum.CRC32, Chunk: 512}

// checksummed also writes a file's checksum file.
type checksummed struct {
	output
	volume volume
	name   string // of the checksum file

	sumsFile output
	sums     []byte
	sum      uint32 // of the current chunk
	filled   int
}

func withChecksumFile(out output, v volume, name string) output {
	header := binary.BigEndian.AppendUint32([]byte("crc\x00"), uint32(localScheme.Chunk))
	return &checksummed{output: out, volume: v, name: checksumPath(name), sums: header}
}

func (c *checksummed) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), localScheme.Chunk-c.filled)
		c.sum, c.filled, rest = localScheme.Extend(c.sum, rest[:n]), c.filled+n, rest[n:]
		if c.filled == localScheme.Chunk {
			c.endChunk()
		}
	}
	if err := c.flushSums(); err != nil {
		return 0, err
	}
	return c.output.Write(p)
}

func (c *checksummed) endChunk() {
	c.sums, c.sum, c.filled = binary.BigEndian.AppendUint32(c.sums, c.sum), 0, 0
}

func (c *checksummed) flushSums() error {
	if c.sumsFile == nil {
		out, err := c.volume.Create(c.name, hdfs.CreateOptions{Overwrite: true})
		if err != nil {
			return err
		}
		c.sumsFile = out
	}
	_, err := c.sumsFile.Write(c.sums)
	c.sums = c.sums[:0]
	return err
}

func (c *checksummed) Close() error {
	if c.filled > 0 {
		c.endChunk()
	}
	if err := c.flushSums(); err != nil {
		return err
	}
	if err := c.sumsFile.Close(); err != nil {
		return err
	}
	return c.output.Close()
}

func (c *checksummed) Abort() {
	if c.output.Abort(); c.sumsFile != nil {
		c.sumsFile.Abort()
		c.volume.Discard(c.name)
	}
}
