package fixed

import (
	"strings"
	"testing"
)

func FuzzSplits(f *testing.F) {
	f.Add("aaabbbcccddd", uint8(3))
	f.Add("aaabbbcc", uint8(3))
	f.Fuzz(func(t *testing.T, data string, size uint8) {
		for split := 1; split <= min(len(data), 64) && size > 0; split++ {
			got, failed := "", false
			for start := 0; start < len(data); start += split {
				r, err := NewSplitReader(strings.NewReader(data), int64(start), int64(split), int(size))
				for record, ok := r.Next(); ok; record, ok = r.Next() {
					got += string(record)
				}
				failed = failed || err != nil || r.Err() != nil
			}
			if partial := len(data) % int(size); got != data[:len(data)-partial] || failed != (partial > 0) {
				t.Fatalf("splits of %d: got %q, failed %v", split, got, failed)
			}
		}
	})
}
