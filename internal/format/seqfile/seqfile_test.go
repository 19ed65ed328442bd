package seqfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/conf"
)

var kinds = []string{"NONE", "RECORD", "BLOCK"}

func sample(t testing.TB, kind, codec string, records int) (file []byte, want []string) {
	const compress = "mapreduce.output.fileoutputformat.compress"
	keys, _ := WritableFor[int64]()
	values, _ := WritableFor[string]()
	var out bytes.Buffer
	w, err := NewTypedWriter(&out, keys, values, conf.Settings{
		compress: "true", compress + ".type": kind, compress + ".codec": "org.apache.hadoop.io.compress." + codec,
	})
	for i := 0; i < records && err == nil; i++ {
		value := strings.Repeat(fmt.Sprint(i), i%1000)
		want, err = append(want, fmt.Sprint(-i, value)), w.Write(int64(-i), value)
	}
	if err != nil || w.Flush() != nil {
		t.Fatal(err)
	}
	return out.Bytes(), want
}

func read(file []byte, start, length int) (got []string, err error) {
	r, err := NewReader(bytes.NewReader(file), int64(start), int64(length), 4<<20)
	if err != nil {
		return nil, err
	}
	keys, _ := WritableFor[int64]()
	values, _ := WritableFor[string]()
	err = Each(r, keys, values, func(key int64, value string) bool {
		got = append(got, fmt.Sprint(key, value))
		return true
	})
	return got, err
}

func TestSplitsGiveEachRecordOnce(t *testing.T) {
	for _, c := range [][2]string{{"NONE", "DefaultCodec"}, {"RECORD", "DefaultCodec"}, {"BLOCK", "GzipCodec"}, {"BLOCK", "ZStandardCodec"}} {
		file, want := sample(t, c[0], c[1], 1800)
		cuts := []int{1, 50, len(file) - 1}
		mark := file[bytes.LastIndex(file[:200], []byte{0, 0, 0, 0})+4:][:16]
		for _, at := range []int{bytes.Index(file[100:], []byte(escape)) + 100, bytes.LastIndex(file, mark) - 4} {
			cuts = append(cuts, max(1, at-1), max(1, at), at+1, at+markSize)
		}
		for _, cut := range cuts {
			first, firstErr := read(file, 0, cut)
			second, secondErr := read(file, cut, len(file)-cut)
			if !slices.Equal(append(first, second...), want) || firstErr != nil || secondErr != nil {
				t.Fatalf("%v cut at %d: %d and %d records; %v, %v", c, cut, len(first), len(second), firstErr, secondErr)
			}
		}
	}
}

func TestTruncationIsAnError(t *testing.T) {
	for _, kind := range kinds {
		file, _ := sample(t, kind, "DefaultCodec", 5)
		for _, size := range []int{0, 3, 20, 70, len(file) - 1} {
			if _, err := read(file[:size], 0, size); err == nil {
				t.Errorf("%s: %d of %d bytes were accepted", kind, size, len(file))
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, kind := range kinds {
		file, _ := sample(f, kind, "DefaultCodec", 5)
		f.Add(file, uint8(0))
	}
	f.Fuzz(func(_ *testing.T, file []byte, start uint8) { _, _ = read(file, int(start), len(file)) })
}
