package shuffle

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// write makes a file whose partition 1 holds the runs "a b" and "c".
func write(t testing.TB) (path string) {
	path = filepath.Join(t.TempDir(), "out")
	w, err := Create(path, 3)
	must(t, err)
	must(t, errors.Join(w.Write(1, []byte("a")), w.Write(1, []byte("b")), w.Write(0, []byte("x")), w.Write(1, []byte("c")), w.Finish()))
	return path
}

func collect(batches Batches) (got string, err error) {
	err = Each(batches, func(batch []byte) error { got += string(batch); return nil })
	return got, err
}

func readFile(path string, partition int) (string, error) {
	runs, err := Runs(path, 7, partition)
	if err != nil {
		return "", err
	}
	return collect(Read(runs...))
}

func TestNoDamageGoesUnnoticed(t *testing.T) {
	path := write(t)
	whole, err := os.ReadFile(path)
	must(t, err)
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			must(t, os.WriteFile(path, damaged, 0o600))
			noticed := false
			for partition, want := range []string{"x", "abc", ""} {
				got, err := readFile(path, partition)
				lost, blamed := errors.AsType[*LostError](err)
				if err == nil && got != want || err != nil && (!blamed || lost.Attempt != 7) {
					t.Fatalf("damage at %d: got %q, %v", i, got, err)
				}
				noticed = noticed || blamed
			}
			if !noticed {
				t.Fatalf("damage at %d was not noticed", i)
			}
		}
	}
}

func TestCompressedBatchesTravelAsTheyAre(t *testing.T) {
	path, copied, long := filepath.Join(t.TempDir(), "out"), filepath.Join(t.TempDir(), "copy"), strings.Repeat("long", 1000)
	w, err := Create(path, 1)
	must(t, err)
	w.Compress = true
	must(t, errors.Join(w.Write(0, []byte(long)), w.Write(0, []byte("short")), w.Finish()))
	output := NewOutput(path)
	output.End(true)
	server := httptest.NewServer(Handler(func(string, uint64) ([]byte, *Output) { return []byte("s"), output }))
	defer server.Close()
	fetch := func(limit int) *Stream {
		stream, err := NewClient().Fetch(t.Context(), Request{Secret: []byte("s"), Source: Source{Attempt: 7, Address: server.Listener.Addr().String()}, MaxBatch: limit})
		must(t, err)
		return stream
	}
	w, err = Create(copied, 1)
	must(t, err)
	must(t, errors.Join(fetch(len(long)).CopyTo(w), w.Finish()))
	runs, err := Runs(copied, 7, 0)
	must(t, err)
	if got, err := collect(Read(runs...)); got != long+"short" || err != nil || runs[0].Size() > 100 || runs[0].PlainSize() < int64(len(got)) {
		t.Errorf("got %d bytes from %v, %v", len(got), runs, err)
	}
	if _, err := collect(fetch(len(long) - 1)); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a batch that unpacks beyond the limit gave %v", err)
	}
}

func FuzzRuns(f *testing.F) {
	path := write(f)
	whole, err := os.ReadFile(path)
	must(f, err)
	f.Add(whole, 1)
	f.Fuzz(func(t *testing.T, file []byte, partition int) {
		must(t, os.WriteFile(path, file, 0o600))
		if got, _ := readFile(path, partition); len(got) > len(file) {
			t.Fatalf("%d bytes came out of %d", len(got), len(file))
		}
	})
}

func serve(t *testing.T, output *Output) (*Client, Request) {
	secret := []byte("secret")
	server := httptest.NewServer(Handler(func(job string, _ uint64) ([]byte, *Output) {
		if job != "job" {
			return nil, nil
		}
		return secret, output
	}))
	client := NewClient()
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, Request{Job: "job", Secret: secret, Source: Source{Attempt: 7, Address: server.Listener.Addr().String()}, Partition: 1, MaxBatch: 100}
}

func TestFetchKeepsRunsAndNeedsTheSecret(t *testing.T) {
	output := NewOutput(write(t))
	output.End(true)
	client, request := serve(t, output)
	stream, err := client.Fetch(t.Context(), request)
	must(t, err)
	path := filepath.Join(t.TempDir(), "copy")
	copied, err := Create(path, 1)
	must(t, err)
	must(t, errors.Join(stream.CopyTo(copied), copied.Finish()))
	runs, _ := Runs(path, 0, 0)
	if got, err := readFile(path, 0); got != "abc" || len(runs) != 2 {
		t.Errorf("got %q in %d runs, %v", got, len(runs), err)
	}
	for _, wrong := range []Request{{Job: "job", Secret: []byte("guess")}, {Job: "other"}} {
		wrong.Source = request.Source
		if _, err := client.Fetch(t.Context(), wrong); err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("%+v: %v", wrong, err)
		}
	}
}

func TestReaderFollowsARunningWriter(t *testing.T) {
	for _, succeeds := range []bool{true, false} {
		path := filepath.Join(t.TempDir(), "out")
		w, err := Create(path, 2)
		must(t, err)
		output := NewOutput(path)
		w.OnFlush = output.Grow
		client, request := serve(t, output)
		stream, err := client.Fetch(t.Context(), request)
		must(t, err)
		must(t, errors.Join(w.Write(0, []byte("other")), w.Write(1, []byte("early"))))
		if batch, err := stream.Next(); string(batch) != "early" {
			t.Fatalf("got %q, %v", batch, err)
		}
		must(t, errors.Join(w.Write(1, []byte("late")), w.Finish()))
		output.End(succeeds)
		got, err := collect(stream)
		if _, lost := errors.AsType[*LostError](err); lost == succeeds || succeeds && got != "late" {
			t.Errorf("the writer succeeded %v, and the reader got %q, %v", succeeds, got, err)
		}
	}
}
