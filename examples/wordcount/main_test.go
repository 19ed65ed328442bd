package main

import (
	"testing"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func TestWordCount(t *testing.T) {
	got, err := mapreduce.Test(wordCount, "to be or\nnot to be\n")
	if want := "be\t2\nnot\t1\nor\t1\nto\t2\n"; got != want || err != nil {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
