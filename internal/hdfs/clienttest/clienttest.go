// Package clienttest holds the tests that the hdfs client must pass against any cluster, Hyrax's or Apache's.
package clienttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hyrax-data/hyrax/hdfs"
)

const blockSize = 1 << 20

// Run tests a superuser's client. Connect gives a client for another user.
func Run(t *testing.T, c *hdfs.Client, connect func(user string) *hdfs.Client) {
	for name, test := range map[string]func(*testing.T, *hdfs.Client, string){
		"sizes": testSizes, "seeks": testSeeks, "sync": testSync, "fs": testFS, "errors": testErrors,
		"attributes": testAttributes, "many": testMany, "cancel": testCancel,
		"append": testAppend, "truncate": testTruncateAndConcat, "checksum": testChecksum,
		"permissions": func(t *testing.T, c *hdfs.Client, dir string) { testPermissions(t, c, connect("stranger"), dir) },
	} {
		t.Run(name, func(t *testing.T) { test(t, c, "/client/"+name) })
	}
}

// Data returns n seeded random bytes.
func Data(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, err, want error) {
	t.Helper()
	if _, aboutPath := errors.AsType[*fs.PathError](err); !aboutPath || !errors.Is(err, want) {
		t.Errorf("got %v, want a PathError that matches %q", err, want)
	}
}

func expectContent(t *testing.T, c *hdfs.Client, name string, want []byte) {
	t.Helper()
	got, err := c.ReadFile(name)
	if must(t, err); !bytes.Equal(got, want) {
		t.Fatalf("%s: read %d bytes that differ from the %d written", name, len(got), len(want))
	}
}

func testSizes(t *testing.T, c *hdfs.Client, dir string) {
	for i, size := range []int{0, 1, 511, 512, 513, 32<<10 + 1, 512 << 10, blockSize - 1, blockSize, blockSize + 1, 3*blockSize + 777} {
		name, data := fmt.Sprint(dir, "/", size), Data(size)
		w, err := c.CreateWith(name, hdfs.CreateOptions{BlockSize: blockSize})
		must(t, err)
		if i%2 == 0 {
			_, err = w.ReadFrom(iotest.HalfReader(bytes.NewReader(data)))
		} else {
			_, err = w.Write(data)
		}
		must(t, err, w.Close())
		expectContent(t, c, name, data)

		f, err := c.Open(name)
		must(t, err)
		var copied bytes.Buffer
		_, err = f.WriteTo(&copied)
		blocks := f.Blocks()
		if must(t, err, f.Close()); !bytes.Equal(copied.Bytes(), data) || len(blocks) != (size+blockSize-1)/blockSize {
			t.Fatalf("%s: WriteTo gave %d bytes, from %d blocks", name, copied.Len(), len(blocks))
		}
		for j, block := range blocks {
			if block.Offset != int64(j*blockSize) || len(block.Replicas) == 0 || block.Replicas[0].Node == "" || block.Replicas[0].Host == "" {
				t.Errorf("%s: block %d is %+v", name, j, block)
			}
		}
	}
}

func testSeeks(t *testing.T, c *hdfs.Client, dir string) {
	data := Data(2*blockSize + 100_001)
	w, err := c.CreateWith(dir, hdfs.CreateOptions{BlockSize: blockSize})
	must(t, err)
	_, err = w.Write(data)
	must(t, err, w.Close())
	f, err := c.Open(dir)
	must(t, err)
	defer f.Close()
	random, position := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		offset := []int{random.IntN(len(data)), min(position+random.IntN(5000), len(data)), blockSize - random.IntN(600)}[random.IntN(3)]
		buf := make([]byte, 1+random.IntN(1<<random.IntN(20)))
		var n int
		if random.IntN(3) == 0 {
			n, err = f.ReadAt(buf, int64(offset))
		} else if _, err = f.Seek(int64(offset), io.SeekStart); err == nil {
			n, err = io.ReadFull(f, buf)
			position = offset + n
		}
		want := data[offset:min(offset+len(buf), len(data))]
		if !bytes.Equal(buf[:n], want) || (err == nil) != (len(want) == len(buf)) {
			t.Fatalf("%d bytes at %d: got %d, %v", len(buf), offset, n, err)
		}
	}
}

func testSync(t *testing.T, c *hdfs.Client, dir string) {
	data, written := Data(blockSize+5000), 0
	w, err := c.CreateWith(dir, hdfs.CreateOptions{BlockSize: blockSize})
	must(t, err)
	for _, end := range []int{0, 10, 10, 20, 512, 700, 600_000, blockSize, blockSize + 1, len(data)} {
		_, err = w.Write(data[written:end])
		must(t, err, w.Flush())
		expectContent(t, c, dir, data[:end])
		must(t, w.Sync())
		written = end
		expectContent(t, c, dir, data[:end])
	}
	must(t, w.Close())
	expectContent(t, c, dir, data)
	_, err = w.Write(data)
	expect(t, err, fs.ErrClosed)
}

func testFS(t *testing.T, c *hdfs.Client, dir string) {
	names := []string{"a", "b/c", "b/d/e f", "empty"}
	for i, name := range names {
		must(t, c.WriteFile(dir+"/"+name, Data(300*(len(names)-1-i))))
	}
	must(t, fstest.TestFS(c.FS(dir), names...))
	matches, err := c.Glob(dir + "/{a,b/*,none}")
	var paths []string
	for _, match := range matches {
		paths = append(paths, match.Path())
	}
	if must(t, err); !slices.Equal(paths, []string{dir + "/a", dir + "/b/c", dir + "/b/d"}) {
		t.Errorf("Glob gave %q", paths)
	}
	sum, err := c.Summarize(dir)
	if must(t, err); sum.Files != 4 || sum.Directories != 3 || sum.Length != 1800 {
		t.Errorf("Summarize gave %+v", sum)
	}
}

func second[T any](_ T, err error) error { return err }

func testErrors(t *testing.T, c *hdfs.Client, dir string) {
	file, other, absent := dir+"/file", dir+"/other", dir+"/absent"
	must(t, c.WriteFile(file, []byte("1")), c.WriteFile(other, []byte("2")), c.RemoveAll(absent))
	for _, err := range []error{
		second(c.Stat(absent)), second(c.Open(absent)), second(c.ReadDir(absent)), second(c.Summarize(absent)),
		c.Remove(absent), c.Rename(absent, dir+"/new"), c.Rename(file, absent+"/x"), c.Mkdir(absent+"/x", 0o777), c.Chmod(absent, 0o600),
	} {
		expect(t, err, fs.ErrNotExist)
	}
	for _, err := range []error{second(c.Create(file)), c.Rename(file, other), c.MkdirAll(file, 0o777)} {
		expect(t, err, fs.ErrExist)
	}
	expect(t, second(c.ReadDir(file)), syscall.ENOTDIR)
	expect(t, second(c.ReadFile(dir)), syscall.EISDIR)
	expect(t, c.Remove(dir), syscall.ENOTEMPTY)
	expect(t, c.RemoveAll(""), fs.ErrInvalid)
	expect(t, c.RemoveAll("/"), fs.ErrInvalid)
	if _, err := c.CreateWith(absent, hdfs.CreateOptions{BlockSize: blockSize + 1}); err == nil {
		t.Error("a block size that is no multiple of a chunk was accepted")
	}
	if _, err := c.Stat("hdfs://elsewhere" + file); err == nil {
		t.Error("another cluster's path was looked up on this one")
	}
	must(t, c.Replace(file, other))
	expectContent(t, c, "hdfs://"+other, []byte("1"))
}

func testAttributes(t *testing.T, c *hdfs.Client, dir string) {
	w, err := c.CreateWith(dir+"/file", hdfs.CreateOptions{Perm: 0o660, Replication: 2, BlockSize: 2 * blockSize})
	must(t, err)
	modified := time.UnixMilli(1_000_000_000_123)
	must(t, w.Close(), c.Chown(dir+"/file", "ann", "staff"), c.Chtimes(dir+"/file", time.Time{}, modified), c.Chmod(dir, fs.ModeSticky|0o777))
	file, fileErr := c.Stat(dir + "/file")
	parent, parentErr := c.Stat(dir)
	must(t, fileErr, parentErr)
	got := fmt.Sprintln(file.Mode(), file.Owner(), file.Group(), file.Replication(), file.BlockSize(), file.ModTime().Equal(modified), parent.Mode())
	if want := "-rw-r----- ann staff 2 2097152 true dtrwxrwxrwx\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	must(t, c.WriteFile("relative", nil), second(c.Stat("/user/"+c.User()+"/relative")))
}

func testPermissions(t *testing.T, c, stranger *hdfs.Client, dir string) {
	must(t, c.WriteFile(dir+"/file", []byte("secret")), c.Chmod(dir+"/file", 0o600))
	for _, err := range []error{second(stranger.Open(dir + "/file")), stranger.WriteFile(dir+"/new", nil), stranger.Remove(dir + "/file")} {
		expect(t, err, fs.ErrPermission)
	}
}

// testMany writes and reads at once, and lists more entries than one reply holds.
func testMany(t *testing.T, c *hdfs.Client, dir string) {
	const count = 1100
	var group errgroup.Group
	group.SetLimit(16)
	for i := range count {
		group.Go(func() error {
			name := fmt.Sprintf("%s/%04d", dir, i)
			if i%10 != 0 {
				return c.MkdirAll(name, 0o777)
			}
			if err := c.WriteFile(name, Data(i)); err != nil {
				return err
			}
			got, err := c.ReadFile(name)
			if err == nil && !bytes.Equal(got, Data(i)) {
				err = fmt.Errorf("%s reads back wrong", name)
			}
			return err
		})
	}
	must(t, group.Wait())
	entries, err := c.ReadDir(dir)
	if must(t, err); len(entries) != count || entries[count-1].Name() != "1099" {
		t.Errorf("listed %d entries", len(entries))
	}
}

func testCancel(t *testing.T, c *hdfs.Client, dir string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w, err := c.WithContext(ctx).Create(dir)
	must(t, err)
	_, err = w.Write(Data(blockSize))
	must(t, err)
	cancel()
	expect(t, w.Close(), context.Canceled)
	must(t, c.Remove(dir))
}
