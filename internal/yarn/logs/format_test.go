package logs

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

func container(number int64) yarnpb.ContainerID {
	return yarnpb.ContainerID{Attempt: yarnpb.AttemptID{App: yarnpb.AppID{Stamp: 1, Number: 1}, Number: 1}, Number: number}
}

// source takes names and contents in turn.
func source(number int64, pairs ...string) Source {
	return Source{container(number), func(yield func(File, io.Reader) bool) {
		for i := 0; i < len(pairs); i += 2 {
			if !yield(File{Name: pairs[i], Size: int64(len(pairs[i+1]))}, strings.NewReader(pairs[i+1])) {
				return
			}
		}
	}}
}

func encoded(t testing.TB, compress bool, sources ...Source) []byte {
	var file bytes.Buffer
	if err := encode(&file, "alice", compress, sources); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// describe reads at most four bytes of each log.
func describe(file []byte, wanted func(yarnpb.ContainerID) bool) (text string, err error) {
	err = decode(bytes.NewReader(file), int64(len(file)), File{}, wanted, func(f File, content io.Reader) error {
		start, err := io.ReadAll(io.LimitReader(content, 4))
		text += fmt.Sprintf("%d %s %d %q;", f.Container.Number, f.Name, f.Size, start)
		return err
	})
	return text, err
}

func TestLogsComeBack(t *testing.T) {
	shrunk := Source{container(4), func(yield func(File, io.Reader) bool) { yield(File{Name: "shrunk", Size: 3}, strings.NewReader("a")) }}
	for _, compress := range []bool{false, true} {
		file := encoded(t, compress, source(1, "big", strings.Repeat("x", 3*bufferSize), "é€😀", "text"), source(2), source(3, "empty", ""), shrunk)
		if got, err := describe(file, nil); err != nil || got != `1 big 196608 "xxxx";1 é€😀 4 "text";3 empty 0 "";4 shrunk 3 "a\x00\x00";` {
			t.Errorf("got %s, %v", got, err)
		}
		if got, err := describe(file, func(id yarnpb.ContainerID) bool { return id.Number == 3 }); err != nil || got != `3 empty 0 "";` {
			t.Errorf("got %s, %v", got, err)
		}
		for _, size := range []int{0, 20, len(file) / 2, len(file) - 1} {
			if _, err := describe(file[:size], nil); err == nil {
				t.Errorf("the first %d bytes passed for a whole file", size)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(f, false, source(1, "stdout", "text")))
	f.Add(encoded(f, true, source(1, "stdout", "text")))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := describe(file, nil); err == nil && !bytes.HasSuffix(file, []byte(magic)) {
			t.Error("a file of another kind was read")
		}
	})
}
