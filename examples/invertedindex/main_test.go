package main

import (
	"testing"

	"github.com/hyrax-data/hyrax/mapreduce"
)

func TestIndex(t *testing.T) {
	got, err := mapreduce.Test(index, "To be\nto do\n", "be")
	if want := "be\tinput-0,input-1\ndo\tinput-0\nto\tinput-0\n"; got != want || err != nil {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}
