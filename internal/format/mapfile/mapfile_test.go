package mapfile

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/conf"
	"github.com/hyrax-data/hyrax/internal/format/seqfile"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// write gives each key its place as its value, padded to size.
func write(keys []int64, size int, settings conf.Settings) (data, index []byte, err error) {
	var d, i bytes.Buffer
	texts, _ := seqfile.WritableFor[string]()
	w, err := NewWriter(&d, &i, offsets, texts, settings)
	for n := 0; n < len(keys) && err == nil; n++ {
		err = w.Write(keys[n], strconv.Itoa(n)+strings.Repeat(" ", size))
	}
	if err == nil {
		err = w.Flush()
	}
	return d.Bytes(), i.Bytes(), err
}

func TestGetFindsTheFirstValueOfEachKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.Int64Range(-5, 5), 0, 12).Draw(t, "keys")
		slices.Sort(keys)
		kind := rapid.SampledFrom([]string{"NONE", "RECORD", "BLOCK"}).Draw(t, "compression")
		settings := conf.Settings{intervalKey: strconv.Itoa(rapid.IntRange(0, 3).Draw(t, "interval"))}
		const compress = "mapreduce.output.fileoutputformat.compress"
		maps.Copy(settings, conf.Settings{compress: "true", compress + ".type": kind, compress + ".codec": "org.apache.hadoop.io.compress.SnappyCodec"})
		data, index, err := write(keys, rapid.SampledFrom([]int{0, 0, 0, 400_000}).Draw(t, "padding"), settings)
		if err != nil {
			t.Fatal(err)
		}
		r, err := NewReader[int64, string](bytes.NewReader(data), bytes.NewReader(index))
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range rapid.SliceOfN(rapid.Int64Range(-6, 6), 4, 4).Draw(t, "wanted") {
			value, found, err := r.Get(key)
			if at := slices.Index(keys, key); err != nil || found != (at >= 0) || found && strings.TrimSpace(value) != strconv.Itoa(at) {
				t.Fatalf("%d is at %d, and Get gave %.5q, %v, %v", key, at, value, found, err)
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	if _, _, err := write([]int64{1, -1}, 0, nil); err == nil || !strings.Contains(err.Error(), `"-1" is out of order`) {
		t.Errorf("falling keys gave %v", err)
	}
	data, index, _ := write([]int64{1}, 0, nil)
	if _, err := NewReader[string, string](bytes.NewReader(data), bytes.NewReader(index)); err == nil || !strings.Contains(err.Error(), "LongWritable") {
		t.Errorf("another type of key gave %v", err)
	}
}

func FuzzGet(f *testing.F) {
	data, index, _ := write([]int64{1, 2, 3}, 0, conf.Settings{intervalKey: "1"})
	f.Add(data, index, int64(3))
	f.Fuzz(func(t *testing.T, data, index []byte, key int64) {
		if r, err := NewReader[int64, string](bytes.NewReader(data), bytes.NewReader(index)); err == nil {
			if value, found, _ := r.Get(key); !found && value != "" {
				t.Errorf("a missing key has the value %q", value)
			}
		}
	})
}
