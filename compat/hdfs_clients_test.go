//go:build compat

package compat

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	colinmarc "github.com/colinmarc/hdfs/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/hyrax-data/hyrax/compat/harness"
	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/auth"
	"github.com/hyrax-data/hyrax/internal/hdfs/clienttest"
)

var recordApache = flag.Bool("record-apache", false, "rewrite the expected answers in testdata from Apache's")

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func hdfsFixture(name string) string {
	return filepath.Join(harness.Root(), "compat", "testdata", name)
}

func connectHDFS(t *testing.T, addresses string) *hdfs.Client {
	t.Helper()
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: addresses})
	succeed(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func fileDigest(t *testing.T, path string) []byte {
	f, err := os.Open(path)
	succeed(t, err)
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	succeed(t, err)
	return hash.Sum(nil)
}

func TestStockClientsOnThreeNodes(t *testing.T) {
	server := startHyrax(t, "--nodes", "3")
	t.Run("hadoop fs", func(t *testing.T) { putAndGet(t, server) })
	t.Run("Java", func(t *testing.T) { checkJavaCalls(t, server) })
	t.Run("Spark", func(t *testing.T) { sparkReadsAndWrites(t, server) })
	t.Run("colinmarc", goClientReadsAndWrites)
}

// The answers that Hyrax is held to are Apache's own.
func TestJavaCallsOnApache(t *testing.T) {
	if testing.Short() {
		t.Skip("it checks only the expected answers")
	}
	server := startApache(t, harness.Apache{HDFSOnly: true})
	if *recordApache {
		writeText(t, hdfsFixture("hdfs_calls.txt"), javaCalls(t, server))
		return
	}
	checkJavaCalls(t, server)
}

func javaCalls(t *testing.T, server *harness.Server) string {
	var answers strings.Builder
	for line := range strings.Lines(run(t, server.Hadoop(hdfsFixture("HdfsCalls.java")))) {
		if answer, marked := strings.CutPrefix(line, "> "); marked {
			answers.WriteString(answer)
		}
	}
	return answers.String()
}

func checkJavaCalls(t *testing.T, server *harness.Server) {
	got, want := javaCalls(t, server), readText(t, hdfsFixture("hdfs_calls.txt"))
	if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("-expected +got:\n%s", diff)
	}
}

func putAndGet(t *testing.T, server *harness.Server) {
	size := int64(1 << 30)
	if testing.Short() {
		size = 5<<20 + 1
	}
	local := filepath.Join(t.TempDir(), "file")
	f, err := os.Create(local)
	succeed(t, err)
	_, err = io.CopyN(f, rand.NewChaCha8([32]byte{}), size)
	succeed(t, err, f.Close())
	want := fileDigest(t, local)

	run(t, server.Hadoop("fs", "-put", local, "big"))
	succeed(t, os.Remove(local))
	run(t, server.Hadoop("fs", "-get", "big", local))
	if !bytes.Equal(fileDigest(t, local), want) {
		t.Error("the file came back different")
	}

	client := connectHDFS(t, "127.0.0.2")
	stored, err := client.Open("big")
	succeed(t, err)
	for _, block := range stored.Blocks() {
		if len(block.Replicas) != 3 {
			t.Errorf("the block at %d is on %v, want three nodes", block.Offset, block.Replicas)
		}
	}
	succeed(t, stored.Close(), client.Remove("big"))
}

func sparkReadsAndWrites(t *testing.T, server *harness.Server) {
	client := connectHDFS(t, "127.0.0.1")
	words, err := client.CreateWith("/words", hdfs.CreateOptions{BlockSize: 1 << 20})
	succeed(t, err)
	_, err = words.Write(bytes.Repeat([]byte("ant\nbee\nant\n"), 200_000))
	succeed(t, err, words.Close())

	python, err := harness.Python()
	succeed(t, err)
	spark := server.Command(python, hdfsFixture("spark_hdfs.py"), "hdfs://127.0.0.2:8020/words", "hdfs://127.0.0.3:8020/spark")
	spark.Dir = t.TempDir()
	run(t, spark)
	if got, want := run(t, server.Hyrax("fs", "-cat", "/spark/csv/part-*")), "ant,400000\nbee,200000\n"; got != want {
		t.Errorf("Spark wrote %q, want %q", got, want)
	}
}

func goClientReadsAndWrites(t *testing.T) {
	user := auth.AccountName(uint32(os.Geteuid()))
	client, err := colinmarc.NewClient(colinmarc.ClientOptions{Addresses: []string{"127.0.0.3:8020"}, User: user})
	succeed(t, err)
	defer client.Close()
	data := clienttest.Data(2<<20 + 1000)

	succeed(t, client.MkdirAll("/go/a", 0o750))
	w, err := client.CreateFile("/go/a/file", 3, 1<<20, 0o640)
	succeed(t, err)
	_, err = w.Write(data[:1000])
	succeed(t, err, w.Flush())
	_, err = w.Write(data[1000:])
	succeed(t, err, w.Close(), client.CreateEmptyFile("/go/a/empty"), client.Rename("/go/a", "/go/b"), client.Chmod("/go/b/file", 0o600))

	if got, err := client.ReadFile("/go/b/file"); err != nil || !bytes.Equal(got, data) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(data), err)
	}
	r, err := client.Open("/go/b/file")
	succeed(t, err)
	across := make([]byte, 100)
	_, err = r.ReadAt(across, 1<<20-50)
	if succeed(t, err, r.Close()); !bytes.Equal(across, data[1<<20-50:][:100]) {
		t.Error("a read across two blocks differs")
	}
	entries, err := client.ReadDir("/go/b")
	if err != nil || len(entries) != 2 || entries[1].Size() != int64(len(data)) || entries[1].Mode() != 0o600 {
		t.Errorf("the listing is %v, %v", entries, err)
	}
	if space, err := client.StatFs(); err != nil || space.Used == 0 || space.Remaining == 0 {
		t.Errorf("the space is %+v, %v", space, err)
	}
	if _, err := client.Create("/go/b/file"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating it again gave %v", err)
	}
	succeed(t, client.RemoveAll("/go"))
	if _, err := client.Stat("/go/b/file"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after deleting, Stat gave %v", err)
	}
}
