package streaming

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func TestKeyFieldsOrder(t *testing.T) {
	for options, sorted := range map[string]string{
		"-n":               "-100 -9.5 -9.25 -.1 -0 0.0 word .01 1 1.0 01.5 9x 10 " + strings.Repeat("9", 254) + " 1" + strings.Repeat("0", 300),
		"-k2,2":            "a; z x;;b x;a x;a;b x;a\x00 x;a\x01 x;ab",
		"-k2,2r":           "x;ab x;a\x00 x;a a",
		"-nr -k 2,2 -k1,1": "2;10 1;10 7;9",
		"-k1.2,1.3 -k2nr":  "a zab;2 aab;1 aac;3",
	} {
		specs, err := parseKeySpecs(options)
		fields, want := keyFields{[]byte(";"), specs}, strings.Split(sorted, " ")
		var keys [][]byte
		for _, key := range slices.Backward(want) {
			keys = append(keys, fields.appendSortable(nil, []byte(key)))
		}
		slices.SortFunc(keys, bytes.Compare)
		var got []string
		for _, key := range keys {
			got = append(got, string(plainKey(key)))
		}
		if !slices.Equal(got, want) || err != nil {
			t.Errorf("%s gives %q, %v", options, got, err)
		}
	}
	for _, options := range []string{"-k", "-k0", "-k1.0", "-k1,", "-k1f", "-u", "k1", "-"} {
		if _, err := parseKeySpecs(options); err == nil {
			t.Errorf("%s was accepted", options)
		}
	}
}

func FuzzKeyFields(f *testing.F) {
	f.Add("-k2.2nr,3.1 -k1", "a;-1.5;b")
	f.Fuzz(func(t *testing.T, options, key string) {
		specs, _ := parseKeySpecs(options)
		fields := keyFields{[]byte(";"), specs}
		if got := plainKey(fields.appendSortable(nil, []byte(key))); string(got) != key || fields.partition(got, 3) > 2 {
			t.Errorf("%q came back as %q", key, got)
		}
	})
}
