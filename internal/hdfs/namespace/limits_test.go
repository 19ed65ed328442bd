package namespace

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/record"
)

var alice = access.User{Name: "alice"}

func (m *memory) must(t testing.TB, user access.User, command Command) Result {
	t.Helper()
	result, err := m.do(user, command)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// fill makes empty files in /tmp/out/_t/done, and returns the next step of epoch 1.
func fill(t *testing.T, m *memory, files int) (step uint64) {
	m.must(t, alice, &Begin{Dir: "/tmp/out"})
	m.must(t, alice, &Mkdirs{"/tmp/out/_t/done", 0o755, true})
	for step = 1; files > 0; step++ {
		batch := &Batch{Dir: "/tmp/out", Epoch: 1, Step: step}
		for ; files > 0 && len(batch.Ops) < MaxBatchOps; files-- {
			batch.Ops = append(batch.Ops, Op{Kind: OpTouch, Path: fmt.Sprintf("/tmp/out/_t/done/%06d", files)})
		}
		m.must(t, alice, batch)
	}
	return step
}

func TestPublishingTakesLittleWorkForAnyNumberOfFiles(t *testing.T) {
	const files = 100_000
	m := newMemory()
	step := fill(t, m, files)
	m.must(t, alice, &Batch{"/tmp/out", 1, step, []Op{{OpReplace, "/tmp/out/_t/done", "/tmp/out"}}})
	work := m.work
	if out, err := m.view(alice).Stat("/tmp/out"); err != nil || out.Children != files || work > 100 {
		t.Fatalf("%d files were published, touching %d keys: %v", out.Children, work, err)
	}
}

func TestLargeDeleteIsCheckedApartAndReapedInSteps(t *testing.T) {
	m := newMemory()
	step := fill(t, m, removalBudget+500)
	writer := Writer{Holder: "w"}
	writer.File = m.must(t, alice, &Create{Path: "/tmp/out/big", Holder: "w", Replication: 1, BlockSize: 512}).Inode.ID
	const blocks = 2*reapBudget + 500
	var last Written
	for range blocks {
		last = Written{m.must(t, alice, &AddBlock{writer, last, nil}).Blocks[0].ID, 512}
	}

	request := Request{User: alice, Command: &Delete{"/tmp/out", true}}
	_, err := m.request(record.Encode(&request))
	tree, large := errors.AsType[*LargeTreeError](err)
	if !large {
		t.Fatalf("got %v, want a LargeTreeError", err)
	}
	if err := m.view(access.User{Name: "bob"}).CheckRemovable(tree); err == nil {
		t.Fatal("another user may delete the tree")
	}
	if err := m.view(alice).CheckRemovable(tree); err != nil {
		t.Fatal(err)
	}
	request.Cleared = []InodeID{tree.Dir.ID}

	// What was cleared does not cover a directory that the same batch moves in.
	m.must(t, alice, &Mkdirs{Path: "/tmp/other"})
	ops := []Op{{OpRename, "/tmp/other", "/tmp/out/other"}, {Kind: OpDelete, Path: "/tmp/out"}}
	if _, err := m.request(record.Encode(&Request{alice, &Batch{"/tmp/out", 1, step, ops}, request.Cleared})); !Is(err, Impossible) {
		t.Fatalf("got %v, want a refusal", err)
	}

	if _, err := m.request(record.Encode(&request)); err != nil || m.work > 100 {
		t.Fatalf("the delete touched %d keys: %v", m.work, err)
	}
	freed, work, err := m.reapAll()
	if left := m.count(entrySpace) + m.count(extentSpace) + m.count(blockSpace); err != nil || len(freed) != blocks || work > 5*reapBudget || left != 4 {
		t.Fatalf("%d blocks were freed, in steps of up to %d keys, leaving %d keys: %v", len(freed), work, left, err)
	}
}

func TestListingIsPaged(t *testing.T) {
	m := newMemory()
	fill(t, m, 5)
	var pages []string
	for after, remaining := "", int64(1); remaining > 0; {
		var page []string
		var err error
		remaining, err = m.view(alice).List("/tmp/out/_t/done", after, func(name string, _ *Inode) bool {
			if len(page) == 2 {
				return false
			}
			page, after = append(page, name[5:]), name
			return true
		})
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, strings.Join(page, ""))
	}
	if got := strings.Join(pages, " "); got != "12 34 5" {
		t.Fatalf("the pages are %q", got)
	}
}

func TestPathLimits(t *testing.T) {
	for path, allowed := range map[string]bool{
		strings.Repeat("/d", fspath.MaxDepth):             true,
		strings.Repeat("/d", fspath.MaxDepth+1):           false,
		"/" + strings.Repeat("n", fspath.MaxNameLength):   true,
		"/" + strings.Repeat("n", fspath.MaxNameLength+1): false,
		strings.Repeat("/"+strings.Repeat("é", 99), 80):   true,
		strings.Repeat("/"+strings.Repeat("é", 99), 81):   false,
		"/a+b/a b/100%/a%2Bb/a;b/a#b/文件":                  true,
		"/\xff":                                           false,
	} {
		_, err := newMemory().do(superuser, &Mkdirs{path, 0o755, true})
		if _, invalid := errors.AsType[*fspath.InvalidError](err); allowed && err != nil || !allowed && !invalid {
			t.Errorf("a path of %d bytes, %.20q, gave %v", len(path), path, err)
		}
	}
}

// No command that decodes may stop the group, whatever its fields hold.
func FuzzApply(f *testing.F) {
	writer := Writer{File: 1<<14 + 5, Holder: "w"}
	setUp := []Command{
		&Create{Path: "/tmp/d/f", Holder: "w", Replication: 1, BlockSize: 512, Parents: true},
		&AddBlock{Writer: writer, Nodes: []NodeID{1}},
		&Begin{Dir: "/tmp/d"},
	}
	for _, command := range append(setUp,
		&Complete{writer, Written{firstBlock, 1}}, &Recover{writer.File, Written{firstBlock, 1}, nil},
		&Rename{From: "/tmp/d", To: "/user/alice/d"}, &Delete{"/tmp/d", true}, &Relocate{[]Sighting{{firstBlock, 1, Absent}}},
		&Batch{"/tmp/d", 1, 1, []Op{{OpMkdirs, "/tmp/d/e", ""}, {OpReplace, "/tmp/d/e", "/tmp/d"}}},
	) {
		f.Add(record.Encode(&Request{User: alice, Command: command}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var r Request
		if record.Decode(data, &r) != nil || r.Command == nil {
			return
		}
		m := newMemory()
		for _, command := range setUp {
			m.must(t, alice, command)
		}
		_, _ = m.request(record.Encode(&r))
		if _, _, err := m.reapAll(); err != nil {
			t.Fatalf("after %#v: %v", r.Command, err)
		}
	})
}
