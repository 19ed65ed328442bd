package tree

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/record"
	"github.com/hyrax-data/hyrax/internal/zookeeper/wire"
)

// take passes a step through its encoding, as the log does.
func (f *fixture) take(wantError string, given ImportStep) (cursor string) {
	f.t.Helper()
	var step ImportStep
	if err := record.Decode(record.Encode(&given), &step); err != nil {
		f.t.Fatal(err)
	}
	cursor, _, err := f.Import(&step)
	if (err != nil) != (wantError != "") || err != nil && !strings.Contains(err.Error(), wantError) {
		f.t.Fatalf("phase %d gave %v, want %q", step.Phase, err, wantError)
	}
	return cursor
}

func (f *fixture) importAll(id int64, nodes ...Imported) {
	f.t.Helper()
	for cursor := f.take("", ImportStep{Phase: ImportStart, ID: id, Total: 1}); cursor != ""; {
		cursor = f.take("", ImportStep{Phase: ImportStart, ID: id, Cursor: cursor})
	}
	finish := ImportStep{Phase: ImportFinish, ID: id, Zxid: 500, Total: FirstNodes + int64(len(nodes))}
	f.take("of the import's", finish)
	for range 2 { // a call may be sent again
		f.take("", ImportStep{Phase: ImportNodes, ID: id, Nodes: nodes})
	}
	f.take("", finish)
	f.take("", finish)
	f.End()
}

func TestImportLeavesNothingOfOneThatFailed(t *testing.T) {
	nodes := []Imported{{Path: "/a", Node: Node{Creates: 41}}, {Path: "/a/b", Data: []byte{}}}
	clean, retried := begin(t), begin(t)
	clean.importAll(2, nodes...)

	large := make([]byte, maxInline+1)
	abandoned := []Imported{{Path: "/", Data: large}}
	for i := range clearBatch {
		abandoned = append(abandoned, Imported{Path: fmt.Sprint("/n", i), Node: Node{Lifetime: Container}, Data: large})
	}
	retried.take("", ImportStep{Phase: ImportStart, ID: 1, Total: 1})
	retried.take("", ImportStep{Phase: ImportNodes, ID: 1, Nodes: abandoned})
	retried.importAll(2, nodes...)
	retried.take("another import", ImportStep{Phase: ImportNodes, ID: 1, Nodes: abandoned})
	if !maps.EqualFunc(clean.store.data, retried.store.data, func(a, b []byte) bool { return string(a) == string(b) }) {
		t.Errorf("the store has %d keys, and differs from a clean one of %d", len(retried.store.data), len(clean.store.data))
	}

	var a, b Node
	if clean.Load("/a", &a); !clean.Load("/a/b", &b) || clean.Data("/a", &a) != nil || clean.Data("/a/b", &b) == nil || a.Children != 1 {
		t.Errorf("the nodes are %+v and %+v", a, b)
	}
	if got := clean.want(wire.OK, creation("/a/", "", wire.PersistentSequential)); got.Path != "/a/0000000041" || got.Stat.Czxid <= 500 {
		t.Errorf("the next node is %+v", got)
	}
}

func TestImportRefusals(t *testing.T) {
	f := begin(t)
	f.take("no unfinished import", ImportStep{Phase: ImportStart, ID: 1})
	f.want(wire.OK, creation("/theirs", "", wire.Ephemeral))
	f.take("needs an empty tree", ImportStep{Phase: ImportStart, ID: 1, Total: 1})

	f = begin(t)
	f.take("", ImportStep{Phase: ImportStart, ID: 1, Total: 1})
	for want, n := range map[string]Imported{
		"before its parent": {Path: "/a/b"}, "does not start": {Path: "a"}, "of a kind": {Path: "/a", Node: Node{Lifetime: Ephemeral}},
	} {
		f.take(want, ImportStep{Phase: ImportNodes, ID: 1, Nodes: []Imported{n}})
	}
}
