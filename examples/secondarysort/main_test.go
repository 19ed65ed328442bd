package main

import (
	"testing"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func TestHighest(t *testing.T) {
	got, err := mapreduce.Test(highest, "b\t1\na\t-3\n\na\t10\n", "a\t9.5\na\t-20\n")
	if want := "a\t10\na\t9.5\na\t-3\nb\t1\n"; got != want || err != nil {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
