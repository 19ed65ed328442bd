package distcp

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/hyrax-data/hyrax/hdfs"
)

// same compares two files by the CRC of all their bytes, which does not depend on their blocks.
// Where the clusters give none, or different kinds, it reads both.
func (w *worker) same(from, to file) (bool, error) {
	whole := hdfs.ChecksumOptions{Composite: true}
	theirs, theirErr := from.client.ChecksumWith(from.Path(), whole)
	ours, ourErr := to.client.ChecksumWith(to.Path(), whole)
	if theirErr == nil && ourErr == nil && theirs.Algorithm == ours.Algorithm && strings.Contains(ours.Algorithm, "CRC32") {
		return bytes.Equal(theirs.Bytes, ours.Bytes), nil
	}
	want, err := w.digest(from)
	if err != nil {
		return false, readError{err}
	}
	got, err := w.digest(to)
	return bytes.Equal(got, want), err
}

func (w *worker) digest(f file) ([]byte, error) {
	opened, err := f.client.Open(f.Path())
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, &metered{source: opened, worker: w})
	return hash.Sum(nil), err
}

// schemeOf returns how a file is checksummed, which only the name of its checksum tells.
func schemeOf(f file) (scheme, error) {
	sum, err := f.client.Checksum(f.Path())
	if err != nil {
		return scheme{}, err
	}
	if kind, composite := strings.CutPrefix(sum.Algorithm, "COMPOSITE-"); composite {
		return scheme{kind: kind}, nil
	}
	var s scheme
	var perBlock, chunk int
	if _, err := fmt.Sscanf(sum.Algorithm, "MD5-of-%dMD5-of-%d%s", &perBlock, &chunk, &s.kind); err != nil {
		return s, fmt.Errorf("its checksum is %s: leave c out of -p", sum.Algorithm)
	}
	s.chunk = strconv.Itoa(chunk)
	return s, nil
}
