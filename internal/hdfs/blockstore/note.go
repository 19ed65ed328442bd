package blockstore

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/durable"
)

// A note is a small file: the line "hyrax-blocks FORMAT CRC32C", and then JSON.
const noteHeader = "hyrax-blocks %d %08x"

func writeNote(disk vfs.FS, path string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return durable.WriteFile(disk, path, append(fmt.Appendf(nil, noteHeader+"\n", formatVersion, crc(0, body)), body...))
}

// A foreignError refuses a directory that is not this node's to use.
type foreignError struct{ error }

func readNote(disk vfs.FS, path string, value any) error {
	file, err := disk.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 1<<20))
	if err != nil {
		return err
	}
	header, body, _ := bytes.Cut(text, []byte("\n"))
	var format int
	var sum uint32
	_, err = fmt.Sscanf(string(header), noteHeader, &format, &sum)
	if format > formatVersion {
		return foreignError{fmt.Errorf("%s has format %d, and this Hyrax reads up to %d: run a newer Hyrax", path, format, formatVersion)}
	}
	if err != nil || sum != crc(0, body) || json.Unmarshal(body, value) != nil {
		return fmt.Errorf("%w: %s", ErrCorrupt, path)
	}
	return nil
}
