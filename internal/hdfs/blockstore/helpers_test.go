package blockstore

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hyrax-data/hyrax/internal/hdfs/checksum"
)

// tiny makes a few kilobytes go through every path: spills, rolls, checkpoints and compactions.
var tiny = limits{packed: 3000, extents: 4, segment: 8 << 10, ahead: 1500, replayBytes: 12 << 10, replayCount: 6, writeBehind: 1000, noBackground: true}

var scheme = checksum.Default

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, fs vfs.FS) *volume {
	t.Helper()
	s, err := openVolume(Config{FS: fs, Dir: "/store", limits: tiny})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openStore(t testing.TB, cfg Config) *Store {
	t.Helper()
	cfg.Dir, cfg.limits = "/store", cmp.Or(cfg.limits, tiny)
	s, err := Open(cfg)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func content(id uint64, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(id), byte(id >> 8)}).Read(data)
	return data
}

// extend writes data[from:], and resends the partial chunk before it as a client does.
func extend(w *Writer, data []byte, from int) error {
	start := scheme.Floor(int64(from))
	return w.Write(start, data[start:], scheme.Append(nil, data[start:]))
}

// A holder is a Store or one of its volumes.
type holder interface {
	Create(id, stamp uint64, scheme checksum.Scheme) (*Writer, error)
	Open(id uint64) (*Reader, error)
}

func put(s holder, id uint64, n int) error {
	w, err := s.Create(id, 1, scheme)
	if err != nil {
		return err
	}
	if err = extend(w, content(id, n), 0); err == nil {
		err = w.Finalize()
	}
	return errors.Join(err, w.Close())
}

// get reads a replica and verifies its checksums.
func get(s holder, id uint64) ([]byte, error) {
	r, err := s.Open(id)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, r.Length)
	sums, err := r.ReadSums(nil, 0, r.Length)
	if err = errors.Join(err, r.ReadData(data, 0)); err != nil {
		return nil, err
	}
	return data, r.Verify(0, data, sums)
}

func expect(t testing.TB, s holder, id uint64, n int) {
	t.Helper()
	data, err := get(s, id)
	if must(t, err); string(data) != string(content(id, n)) {
		t.Fatalf("block %d reads back as %d other bytes, not its %d", id, len(data), n)
	}
}

// diskBytes adds up the files under a folder.
func diskBytes(t testing.TB, fs vfs.FS, path string) int64 {
	t.Helper()
	info, err := fs.Stat(path)
	if must(t, err); !info.IsDir() {
		return info.Size()
	}
	names, err := fs.List(path)
	must(t, err)
	var total int64
	for _, name := range names {
		total += diskBytes(t, fs, fs.PathJoin(path, name))
	}
	return total
}

func flip(t testing.TB, fs vfs.FS, path string, offset int64) {
	t.Helper()
	file, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	must(t, err)
	b := make([]byte, 1)
	_, readErr := file.ReadAt(b, offset)
	_, writeErr := file.WriteAt([]byte{^b[0]}, offset)
	must(t, readErr, writeErr, file.Sync(), file.Close())
}
