package codec

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
)

func compressed(t testing.TB, suffix string, plain []byte) []byte {
	var file bytes.Buffer
	w, err := ForFile(suffix).NewWriter(&file)
	if _, writeErr := w.Write(plain); errors.Join(err, writeErr, w.Close()) != nil {
		t.Fatal(suffix, err, writeErr)
	}
	return file.Bytes()
}

func decompressed(suffix string, file []byte) ([]byte, error) {
	r, err := ForFile(suffix).NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, 8<<20))
}

func sample(size int) []byte {
	plain, random := make([]byte, size), rand.New(rand.NewPCG(1, 2))
	for i := range plain {
		plain[i] = byte(random.IntN(4 + 252*(i/blockSize%2))) // every other block does not compress
	}
	return plain
}

func TestBlocksComeBackWholeOrFail(t *testing.T) {
	for _, suffix := range []string{".snappy", ".lz4"} {
		for _, size := range []int{0, 1, blockSize, 2*blockSize + 1} {
			file := compressed(t, suffix, sample(size))
			if got, err := decompressed(suffix, append(file, file...)); !bytes.Equal(got, bytes.Repeat(sample(size), 2)) || err != nil {
				t.Errorf("%s of %d bytes, twice, gives %d and %v", suffix, size, len(got), err)
			}
		}
		file := compressed(t, suffix, sample(100))
		for size := 1; size < len(file); size++ {
			if _, err := decompressed(suffix, file[:size]); err == nil {
				t.Errorf("%d of %d bytes of %s were accepted", size, len(file), suffix)
			}
		}
	}
	if _, err := decompressed(".lz4", []byte("\x04\x22\x4d\x18\x64\x40\xa7")); err == nil || !strings.Contains(err.Error(), "command-line tool") {
		t.Error(err)
	}
}

// inSplits returns what the splits' own blocks hold.
func inSplits(file []byte, size int) (plain []byte, splits int, err error) {
	for start := 0; start < len(file); start += size {
		s, err := NewBzip2Split(bytes.NewReader(file), int64(start), int64(size))
		if err != nil {
			return nil, 0, err
		} else if s == nil {
			continue
		}
		own := int64(-1)
		s.OnEnd = func(length int64) { own = length }
		rest, err := io.ReadAll(s)
		if err != nil {
			return nil, 0, err
		}
		plain, splits = append(plain, rest[:own]...), splits+1
	}
	return plain, splits, nil
}

func TestBzip2SplitsHoldEachBlockOnce(t *testing.T) {
	want := sample(1_900_000)
	if got, splits, err := inSplits(compressed(t, ".bz2", want), 100_000); !bytes.Equal(got, want) || splits != 3 || err != nil {
		t.Errorf("%d splits give %d bytes, %v", splits, len(got), err)
	}
}

func TestBzip2Runs(t *testing.T) {
	for length := range 520 {
		run := strings.Repeat("a", length)
		for _, want := range []string{run, "b" + run + "b", run + strings.Repeat("\x00", length%7) + run} {
			if got, err := decompressed(".bz2", compressed(t, ".bz2", []byte(want))); string(got) != want || err != nil {
				t.Fatalf("%q gives %q, %v", want, got, err)
			}
		}
	}
}

func TestDamagedBzip2GivesNoWrongBytes(t *testing.T) {
	first := compressed(t, ".bz2", []byte("one"))
	file := append(bytes.Clone(first), compressed(t, ".bz2", []byte("two"))...)
	for at := range file {
		if _, _, err := inSplits(file[:at], 20); err == nil && at != 0 && at != len(first) {
			t.Errorf("%d of %d bytes were accepted", at, len(file))
		}
		damaged := bytes.Clone(file)
		damaged[at] ^= 0x10
		if got, _, err := inSplits(damaged, 20); err == nil && string(got) != "onetwo" {
			t.Errorf("damage at %d gives %q", at, got)
		}
	}
}

func FuzzReaders(f *testing.F) {
	for _, suffix := range []string{".snappy", ".lz4", ".bz2"} {
		f.Add(compressed(f, suffix, sample(100)))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, _ = decompressed(".snappy", file)
		_, _ = decompressed(".lz4", file)
		want, wholeErr := io.ReadAll(io.LimitReader(bzip2.NewReader(bytes.NewReader(file)), 8<<20))
		if got, _, err := inSplits(file, 30); err == nil && wholeErr == nil && !bytes.HasPrefix(got, want) {
			t.Errorf("splits give %q, and the whole %q", got, want)
		}
	})
}
