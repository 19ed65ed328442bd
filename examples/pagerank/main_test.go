package main

import (
	"testing"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func TestPageRank(t *testing.T) {
	got, err := mapreduce.Test(pageRank, "a b\na c\nb c\n\nc a\nd c\n")
	if want := "a\t1.5002\nb\t0.7797\nc\t1.5700\nd\t0.1500\n"; got != want || err != nil {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
