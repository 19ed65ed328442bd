package main

import (
	"testing"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func TestJoin(t *testing.T) {
	got, err := mapreduce.Test(join, "1\tAnn\n2\tBob\n3\tCy\n", "tea\t2\njam\t1\nlost\t9\nbun\t2\n")
	if want := "jam\tAnn\ntea\tBob\nbun\tBob\n"; got != want || err != nil {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
