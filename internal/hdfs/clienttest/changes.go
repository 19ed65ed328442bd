package clienttest

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"testing"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/wait"
)

// Put writes a file in blocks of the given size.
func Put(t *testing.T, c *hdfs.Client, name string, data []byte, blockSize int64) {
	t.Helper()
	w, err := c.CreateWith(name, hdfs.CreateOptions{BlockSize: blockSize})
	must(t, err)
	_, err = w.Write(data)
	must(t, err, w.Close())
}

func testAppend(t *testing.T, c *hdfs.Client, name string) {
	data, written := Data(2*blockSize+3000), 0
	Put(t, c, name, nil, blockSize)
	for i, end := range []int{0, 1, 1, 100, 512, 1500, 700_000, blockSize, blockSize, blockSize + 10, 2*blockSize + 1, len(data)} {
		w, err := c.AppendWith(name, hdfs.AppendOptions{NewBlock: end == len(data)})
		must(t, err)
		for _, part := range []int{written + (end-written)/3, written + (end-written)/2, end} {
			_, err = w.Write(data[written:part])
			if written = part; i%2 == 1 {
				must(t, err, w.Flush())
				expectContent(t, c, name, data[:part])
			}
		}
		must(t, err, w.Close())
		expectContent(t, c, name, data[:end])
	}
	f, err := c.Open(name)
	if must(t, err, f.Close()); len(f.Blocks()) != 4 {
		t.Errorf("the blocks are %+v", f.Blocks())
	}
	expect(t, second(c.Append(name+"-absent")), fs.ErrNotExist)
}

func testTruncateAndConcat(t *testing.T, c *hdfs.Client, dir string) {
	data, name := Data(2*blockSize+5000), dir+"/file"
	Put(t, c, name, data, blockSize)
	for _, size := range []int64{2 * blockSize, 700} {
		done, err := c.Truncate(name, size)
		for must(t, err); !done && wait.Sleep(t.Context(), 20*time.Millisecond); must(t, err) {
			done, err = c.IsClosed(name)
		}
		expectContent(t, c, name, data[:size])
	}
	if _, err := c.Truncate(name, 701); err == nil {
		t.Error("a truncation made the file longer")
	}
	other := Data(3000)
	w, err := c.Append(name)
	must(t, err)
	_, err = w.Write(other[:1000])
	must(t, err, w.Close())
	Put(t, c, dir+"/a", other[1000:1001], blockSize)
	Put(t, c, dir+"/b", other[1001:], blockSize)
	must(t, c.Concat(name, dir+"/a", dir+"/b"))
	expectContent(t, c, name, append(data[:700:700], other...))
	expect(t, second(c.Stat(dir+"/a")), fs.ErrNotExist)
}

// testChecksum checks the composite CRC against the standard library's. compat compares both modes with Apache's client.
func testChecksum(t *testing.T, c *hdfs.Client, dir string) {
	data := Data(2*blockSize + 777)
	Put(t, c, dir+"/file", data, blockSize)
	for _, length := range []int{1, 512, 1000, blockSize, blockSize + 5, len(data)} {
		sum, err := c.ChecksumWith(dir+"/file", hdfs.ChecksumOptions{Composite: true, Length: int64(length)})
		want := crc32.Checksum(data[:length], crc32.MakeTable(crc32.Castagnoli))
		if must(t, err); sum.Algorithm != "COMPOSITE-CRC32C" || binary.BigEndian.Uint32(sum.Bytes) != want {
			t.Errorf("%d bytes: got %x, want %x", length, sum, want)
		}
		prefix := fmt.Sprint(dir, "/", length)
		Put(t, c, prefix, data[:length], blockSize)
		whole, wholeErr := c.Checksum(prefix)
		part, err := c.ChecksumWith(dir+"/file", hdfs.ChecksumOptions{Length: int64(length)})
		if must(t, err, wholeErr); fmt.Sprint(whole) != fmt.Sprint(part) {
			t.Errorf("%d bytes: the prefix has %x, and its copy %x", length, part, whole)
		}
	}
	expect(t, second(c.Checksum(dir+"/absent")), fs.ErrNotExist)
}
