package java

import (
	"math"
	"testing"
)

func TestFormats(t *testing.T) {
	for want, got := range map[string]string{
		"1023": FormatSize(1023, "", 1), "0 B": FormatSize(0, "B", 2), "1 K": FormatSize(1024, "", 1), "1.0 K": FormatSize(1025, "", 1),
		"1.3 K": FormatSize(1280, "", 1), "1.0 M": FormatSize(1<<20-1, "", 1), "-1.50 GB": FormatSize(-3<<29, "B", 2),
		"8.0 E": FormatSize(math.MaxInt64, "", 1), "-8 E": FormatSize(math.MinInt64, "", 1), "3": Fixed(2.5, 0),
		"0.0": FormatFloat(0, 64), "2.3333333": FormatFloat(7.0/3, 32), "1.0E7": FormatFloat(1e7, 64), "-2.5E-4": FormatFloat(-0.00025, 64),
		"-Infinity": FormatFloat(math.Inf(-1), 64), "NaN": FormatFloat(math.NaN(), 32),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
