package apachedata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/adler32"
	"io"

	"github.com/klauspost/compress/snappy/xerial"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

const (
	// A file starts with its magic(4), a version(4) and an unused id(8).
	headerSize              = 16
	snapshotMagic, logMagic = "ZKSN", "ZKLG"
	fileVersion             = "\x00\x00\x00\x02"

	openACLNumber = -1
)

var decompressors = map[string]func([]byte) ([]byte, error){
	"snappy": xerial.Decode,
	"gz": func(data []byte) ([]byte, error) {
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	},
}

// readSnapshot returns a state that points into data.
//
//	snapshot  header | count, (session, timeout)... | count, (number, ACL)... | (path, node)... | "/" | Adler-32 of all that(8) | "/"
//	node      data | the ACL's number | czxid mzxid ctime mtime version creates aversion owner pzxid
//
// The root's path is empty. Later releases add a digest and a zxid, which the logs make needless.
func readSnapshot(data []byte, compression string) (s *state, err error) {
	if decompress := decompressors[compression]; decompress != nil {
		if data, err = decompress(data); err != nil {
			return nil, fmt.Errorf("it cannot be decompressed: %w", err)
		}
	}
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(snapshotMagic+fileVersion)) {
		return nil, errors.New("it lacks a snapshot's header at offset 0")
	}
	s = newState()
	r := wire.NewReader(data[headerSize:])
	for range r.Count(12) {
		s.sessions[r.Int64()] = true
		r.Int32()
	}
	lists := map[int64][]wire.ACL{openACLNumber: wire.OpenACL}
	for range r.Count(12) {
		number := r.Int64()
		lists[number] = r.ACL()
	}
	offset := headerSize
	for !r.Bad() {
		offset = len(data) - r.Left()
		path := r.Text()
		if path == "/" {
			break
		}
		n := &node{data: r.Buffer()}
		n.acl = lists[r.Int64()] // a list made during the snapshot is missing, and comes with the logs
		n.czxid, n.mzxid, n.ctime, n.mtime = r.Int64(), r.Int64(), r.Int64(), r.Int64()
		n.version, n.creates, n.aclVersion, n.owner, n.pzxid = r.Int32(), r.Int32(), r.Int32(), r.Int64(), r.Int64()
		s.put(cmp.Or(path, "/"), n)
	}
	summed := data[:len(data)-r.Left()]
	if sum, end := r.Int64(), r.Text(); r.Bad() || end != "/" {
		return nil, fmt.Errorf("it is cut short or damaged after offset %d", offset)
	} else if sum != int64(adler32.Checksum(summed)) {
		return nil, fmt.Errorf("it does not match its checksum at offset %d", len(summed))
	}
	return s, nil
}
