//go:build compat

package compat

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/yarn/logs"
	"github.com/hyrax-data/hyrax/internal/yarn/yarnpb"
)

// Apache's `yarn logs` reads what a node writes, and Hyrax reads what Apache's NodeManager writes.
func TestAggregatedLogs(t *testing.T) {
	server := startHyrax(t)
	client, err := hdfs.Connect(t.Context(), hdfs.Options{Cluster: "127.0.0.1"})
	succeed(t, err)
	defer client.Close()
	ours, theirs := yarnpb.AppID{Stamp: 1, Number: 10_001}, yarnpb.AppID{Stamp: 1, Number: 2}
	id := func(app yarnpb.AppID, i int) yarnpb.ContainerID {
		return yarnpb.ContainerID{Attempt: yarnpb.AttemptID{App: app, Number: 1}, Number: int64(i + 1)}
	}
	local, place := t.TempDir(), logs.PlaceOf(nil)
	texts := []string{"short\n", strings.Repeat("a longer line\n", 100_000), strings.Repeat("x", 999) + "\n"}
	var sources []logs.Source
	for i, text := range texts {
		sources = append(sources, logs.Source{Container: id(ours, i), Files: func(yield func(logs.File, io.Reader) bool) {
			_ = yield(logs.File{Name: "empty"}, strings.NewReader("")) && yield(logs.File{Name: "stdout", Size: int64(len(text))}, strings.NewReader(text))
		}})
		dir := filepath.Join(local, theirs.String(), id(theirs, i).String())
		succeed(t, os.MkdirAll(dir, 0o755))
		succeed(t, os.WriteFile(filepath.Join(dir, "stdout"), []byte(text), 0o644))
	}
	succeed(t, place.Prepare(client, client.User()))
	succeed(t, place.Write(client, ours, "plain_8041", false, sources))
	succeed(t, place.Write(client, ours, "packed_8041", true, sources))
	succeed(t, client.MkdirAll(place.Dir(client.User(), theirs), 0o700))

	output := run(t, server.Hadoop("testdata/AggregatedLogs.java", ours.String(), local, place.Dir(client.User(), theirs)))
	for i, text := range texts {
		for _, node := range []string{"plain_8041", "packed_8041"} {
			if strings.Count(output, fmt.Sprintf("Container: %s on %s\n", id(ours, i), node)) != 2 {
				t.Errorf("yarn logs did not show two logs of container %d on %s", i, node)
			}
		}
		if strings.Count(output, fmt.Sprintf("LogLength:%d\nLogContents:\n%s", len(text), text)) != 2 {
			t.Errorf("yarn logs did not show both copies of text %d in %.2000q", i, output)
		}
	}
	read := 0
	succeed(t, place.Read(client, theirs, "", nil, func(file logs.File, content io.Reader) error {
		text, err := io.ReadAll(content)
		if read++; string(text) != texts[file.Container.Number-1] {
			t.Errorf("%+v holds %.100q", file, text)
		}
		return err
	}))
	if read != 2*len(texts) {
		t.Errorf("read %d of Apache's logs", read)
	}
}
