package wire

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

type message struct {
	Name   string
	Counts map[string][]int
}

func FuzzRead(f *testing.F) {
	var stream bytes.Buffer
	if err := Write(&stream, message{"a", map[string][]int{"b": {1}}}); err != nil {
		f.Fatal(err)
	}
	f.Add(stream.Bytes())
	f.Add(stream.Bytes()[:4])
	f.Add([]byte{0xFF, 0xFF, 0xFF, 0xFF})
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Read[message](bytes.NewReader(data), 1000); errors.Is(err, io.EOF) != (len(data) == 0) {
			t.Fatalf("%d bytes gave %v", len(data), err)
		}
	})
}
