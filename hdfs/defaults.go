package hdfs

import "time"

// Defaults are what a cluster suggests to its clients.
type Defaults struct {
	BlockSize                                int64
	Replication                              int
	BytesPerChecksum, PacketSize, BufferSize int
	// ChecksumType is Hadoop's number for it: 0 for none, 1 for CRC32 and 2 for CRC32C.
	ChecksumType int
	// TrashInterval is how long the trash keeps a file. Zero leaves that to the client's settings.
	TrashInterval time.Duration
}

// Defaults returns the cluster's defaults. A client asks for them only once.
func (c *Client) Defaults() (Defaults, error) {
	d, err := c.serverDefaults()
	return Defaults{
		BlockSize: int64(d.GetBlockSize()), Replication: int(d.GetReplication()),
		BytesPerChecksum: int(d.GetBytesPerChecksum()), PacketSize: int(d.GetWritePacketSize()), BufferSize: int(d.GetFileBufferSize()),
		ChecksumType: int(d.GetChecksumType()), TrashInterval: time.Duration(d.GetTrashInterval()) * time.Minute,
	}, pathError("defaults", "/", err)
}
