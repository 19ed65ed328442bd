package apachedata

import (
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// digestAfter returns the digest that ends a transaction from release 3.6 on, given how many of its bytes were left unread.
func digestAfter(transaction []byte, unread int) *uint64 {
	const size, version = 12, 2
	if unread < size || binary.BigEndian.Uint32(transaction[len(transaction)-size:]) != version {
		return nil
	}
	return new(binary.BigEndian.Uint64(transaction[len(transaction)-8:]))
}

// treeDigest adds up a CRC-32 of each node's path, data and stat.
func (s *state) treeDigest() (sum uint64) {
	var w wire.Writer
	for path, n := range s.nodes {
		if strings.HasPrefix(path, "/zookeeper/") {
			continue
		}
		w = append(append(w[:0], strings.TrimSuffix(path, "/")...), n.data...)
		for _, number := range []int64{n.czxid, n.mzxid, n.pzxid, n.ctime, n.mtime} {
			w.Int64(number)
		}
		for _, number := range []int32{n.version, n.creates, n.aclVersion} {
			w.Int32(number)
		}
		w.Int64(n.owner)
		sum += uint64(crc32.ChecksumIEEE(w))
	}
	return sum
}
