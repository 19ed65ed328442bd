package apachedata

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"hash/adler32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"

	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// These tests build files by hand to reach rare states. In compat, Apache's server writes them.

const session = 77

func encode(fields ...any) (w wire.Writer) {
	for _, field := range fields {
		switch field := field.(type) {
		case int:
			w.Int32(int32(field))
		case wire.Op:
			w.Int32(int32(field))
		case int64:
			w.Int64(field)
		case bool:
			w.Bool(field)
		case string:
			w.Text(field)
		case []wire.ACL:
			w.ACL(field)
		case wire.Writer:
			w = append(w, field...)
		default:
			panic(field)
		}
	}
	return w
}

func header(magic string) wire.Writer { return encode(wire.Writer(magic+fileVersion), int64(0)) }

// stored is a node in a snapshot, last changed at zxid.
func stored(path, data string, acl, zxid int64, creates int, owner int64) wire.Writer {
	return encode(path, data, acl, zxid, zxid, int64(0), int64(0), 0, creates, 0, owner, zxid)
}

func snapshot(nodes ...wire.Writer) []byte {
	w := encode(header(snapshotMagic), 1, int64(session), 30_000, 0, slices.Concat(nodes...), "/")
	return encode(w, int64(adler32.Checksum(w)), "/")
}

func creation(path, data string, creates int) wire.Writer {
	return encode(wire.OpCreate2, path, data, wire.OpenACL, false, creates)
}

func logOf(first int64, transactions ...wire.Writer) []byte {
	w := header(logMagic)
	for i, transaction := range transactions {
		body := encode(int64(session), 0, first+int64(i), int64(0), transaction)
		w = append(encode(w, int64(adler32.Checksum(body)), string(body)), recordEnd)
	}
	return w
}

type files map[string][]byte

// describe lists users' nodes as PATH=DATA/CREATES, and then the notes or the error.
func (f files) describe(t *testing.T) string {
	dir := t.TempDir()
	for name, data := range f {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	contents, err := Read(dir, "")
	if err != nil {
		return strings.ReplaceAll(err.Error(), dir, "")
	}
	var words []string
	for _, n := range contents.Nodes[1:] {
		if !strings.HasPrefix(n.Path, "/zookeeper") {
			words = append(words, fmt.Sprintf("%s=%s/%d", n.Path, n.Data, n.Creates))
		}
	}
	return strings.ReplaceAll(fmt.Sprint(words, " dropped ", contents.Ephemerals, contents.Notes), dir, "")
}

func flipped(data []byte, offset int) []byte {
	data = bytes.Clone(data)
	data[offset] ^= 0x40
	return data
}

var (
	base      = snapshot(stored("/a", "0", -1, 1, 0, 0))
	twoWrites = logOf(2, creation("/a/b", "1", 1), creation("/a/c", "2", 2))
	second    = len(logOf(2, creation("/a/b", "1", 1))) // the offset of that log's second record
)

func TestDirectories(t *testing.T) {
	const whole = "[/a=0/2 /a/b=1/0 /a/c=2/0] dropped 0"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(base)
	_ = zipper.Close()
	step := func(transaction wire.Writer) wire.Writer { return encode(transaction[:4], string(transaction[4:])) }
	for name, c := range map[string]struct {
		files
		want string
	}{
		"gz":                 {files{"snapshot.1.gz": zipped.Bytes(), "log.2": twoWrites}, whole},
		"snappy":             {files{"snapshot.1.snappy": xerial.Encode(nil, base), "log.2": twoWrites}, whole},
		"strays, empty logs": {files{"snapshot.1": base, "snapshot.3.tmp": nil, "log.2": twoWrites, "log.4": nil, "log.5": logOf(5)}, whole + " []"},
		"an older snapshot":  {files{"snapshot.1": base, "snapshot.3": base[:50], "log.2": twoWrites}, whole + " [/snapshot.3: passed over, as it is cut short"},
		"a needless log":     {files{"snapshot.1": base, "log.1": []byte("rubbish"), "log.2": twoWrites}, whole},
		"a new epoch":        {files{"snapshot.1": base, "log.300000001": logOf(3<<32+1, creation("/b", "1", 2))}, "/b=1/0"},
		"no snapshot":        {files{"log.1": logOf(1, creation("/a", "1", 1))}, "[/a=1/0]"},
		"a fuzzy snapshot": {files{
			"snapshot.1": snapshot(stored("/a", "again", 9, 6, 1, 0), stored("/a/new", "3", -1, 6, 0, 0)),
			"log.2": logOf(2, creation("/a/old", "", 8), encode(wire.OpDelete, "/a/old"), encode(wire.OpDelete, "/a"),
				creation("/a", "again", 2), creation("/a/new", "3", 1), encode(wire.OpSetData, "/gone", "", 1)),
		}, "[/a=again/1 /a/new=3/0]"},
		"multis": {files{"snapshot.1": base, "log.2": logOf(2,
			encode(wire.OpMulti, 2, step(creation("/b", "", 2)), step(encode(wire.OpError, -101))),
			encode(wire.OpMulti, 2, step(creation("/c", "", 2)), step(encode(wire.OpSetData, "/c", "1", 1))),
		)}, "[/a=0/0 /c=1/0]"},
		"a session that ends without its paths": {files{
			"snapshot.1": snapshot(stored("/closed", "", -1, 1, 0, session), stored("/open", "", -1, 1, 0, -1<<56|1<<50)), "log.2": logOf(2, encode(wire.OpCloseSession)),
		}, "[] dropped 1"},

		"nothing":                {files{"myid": nil}, "has no snapshot and no transaction log"},
		"logs elsewhere":         {files{"snapshot.1": base}, "Give the dataLogDir"},
		"a damaged snapshot":     {files{"snapshot.1": flipped(base, 60), "log.2": twoWrites}, "/snapshot.1: it does not match its checksum at offset"},
		"a lost snapshot":        {files{"log.500000001": logOf(5<<32+1, creation("/a", "", 1))}, "no snapshot of what came before"},
		"a lost log":             {files{"snapshot.1": base, "log.3": logOf(3, creation("/b", "", 2))}, "/log.3: the record at offset 16 has zxid 0x3, and the transactions between 0x1"},
		"a lost end of an epoch": {files{"snapshot.1": base, "log.300000001": logOf(3<<32+1, encode(creation("/b", "1", 2), 2, int64(7)))}, "does not match the digest"},
		"a lost last log":        {files{"snapshot.1": snapshot(stored("/a", "", -1, 9, 0, 0)), "log.2": twoWrites}, "the logs end at zxid 0x3"},
		"a lost ACL":             {files{"snapshot.1": snapshot(stored("/a", "", 9, 1, 0, 0)), "log.2": twoWrites}, "/a has lost its parent or its ACL"},
		"an unknown kind":        {files{"snapshot.1": base, "log.2": logOf(2, encode(wire.Op(99)))}, "unknown kind 99"},
	} {
		if got := c.describe(t); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func replayed(log []byte) (zxid int64, torn int, err error) {
	s := newState()
	s.zxid = 1
	torn, err = s.replay(log)
	return s.zxid, torn, err
}

func TestOnlyATornLastRecordIsDropped(t *testing.T) {
	for _, padding := range [][]byte{nil, make([]byte, 1000)} {
		for end := second + recordHeader; end < len(twoWrites); end++ {
			if zxid, torn, err := replayed(slices.Concat(twoWrites[:end], padding)); zxid != 2 || torn != second || err != nil {
				t.Errorf("cut at %d: got zxid %d, torn at %d, %v", end, zxid, torn, err)
			}
		}
		for offset := headerSize; offset < len(twoWrites); offset++ {
			want := fmt.Sprint("offset ", map[bool]int{true: headerSize, false: second}[offset < second], " ")
			if _, _, err := replayed(slices.Concat(flipped(twoWrites, offset), padding)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("damage at %d gave %v", offset, err)
			}
		}
	}
}

// The checksums are made here, so that the fuzzer gets past them.
func FuzzFiles(f *testing.F) {
	f.Add([]byte(stored("/a", "0", -1, 1, 0, 0)), []byte(creation("/a/b", "1", 1)), twoWrites)
	f.Fuzz(func(t *testing.T, nodes, transaction, log []byte) {
		s, err := readSnapshot(snapshot(nodes), "")
		if err != nil {
			s = newState()
		}
		_, _ = s.replay(logOf(1, transaction))
		_, _ = s.replay(log)
		var contents Contents
		if s.finish(&contents) != nil {
			return
		}
		seen := map[string]bool{"/": true}
		for _, n := range contents.Nodes {
			if parent, _ := wire.Split(n.Path); !seen[parent] {
				t.Errorf("%s comes before its parent", n.Path)
			}
			seen[n.Path] = true
		}
	})
}
