package namespace

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/hdfs/acl"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	"github.com/hyrax-data/hyrax/internal/record"
)

var alice = access.User{Name: "alice"}

func (m *memory) must(t rapid.TB, user access.User, command Command) Result {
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
	m.must(t, alice, &Mkdirs{"/tmp/out/_t/done", batchDirectory, true})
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
	m.must(t, alice, &Batch{Dir: "/tmp/out", Epoch: 1, Step: step, Ops: []Op{{OpReplace, "/tmp/out/_t/done", "/tmp/out"}}})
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

	m.must(t, alice, &SetMode{"/tmp/out/_t/done", access.Sticky | 0o755}) // so that each entry counts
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
	if _, err := m.request(record.Encode(&Request{alice, &Batch{Dir: "/tmp/out", Epoch: 1, Step: step, Ops: ops}, request.Cleared})); !Is(err, Impossible) {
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

// long writes a closed file of full blocks.
func long(t *testing.T, m *memory, path string, blocks int) {
	writer := Writer{Path: path, Holder: "w"}
	m.must(t, alice, &Create{Path: path, Holder: "w", Permission: batchFile, Replication: 1, BlockSize: 512})
	var last Written
	for range blocks {
		last = Written{m.must(t, alice, &AddBlock{writer, last, []NodeID{1}}).Blocks[0].ID, 512}
	}
	m.must(t, alice, &Complete{writer, last})
}

func TestLongFilesAreChangedInSteps(t *testing.T) {
	m := newMemory()
	const blocks = blockBudget/2 + 100
	long(t, m, "/tmp/f", blocks)
	m.must(t, alice, &SetReplication{"/tmp/f", 5})
	if result := m.must(t, alice, &SetReplication{"/tmp/f", 2}); !result.Buried || m.work > 5*reapBudget {
		t.Fatalf("setrep touched %d keys, and left work for later: %v", m.work, result.Buried)
	}
	if _, _, err := m.reapAll(); err != nil || m.view(alice).Buried() {
		t.Fatalf("work is left: %v", err)
	}
	m.view(alice).AllBlocks(0, func(b Block) bool {
		if b.Replication != 2 {
			t.Fatalf("block %d is to have %d replicas", b.ID, b.Replication)
		}
		return true
	})
	first, second := m.must(t, alice, &Truncate{"/tmp/f", 512}).Inode, m.must(t, alice, &Truncate{"/tmp/f", 512}).Inode
	if freed, _, _ := m.reapAll(); first.Blocks != 100 || second.Size() != 512 || len(freed) != blocks-1 {
		t.Fatalf("the steps left %d blocks, then %d bytes, and freed %d", first.Blocks, second.Size(), len(freed))
	}
}

func TestNewEpochLeavesUnknownBlocksAlone(t *testing.T) {
	m := newMemory()
	long(t, m, "/tmp/f", 1)
	StartEpoch(m, time.Unix(1_800_000_000, 0))
	long(t, m, "/tmp/g", 1)
	g, _ := m.view(alice).Stat("/tmp/g")
	issued := m.view(alice).Issued()
	if !issued(firstBlock) || issued(firstBlock+1) || issued(g.last-1) || !issued(g.last) || issued(g.last+1) || g.last < 1<<40 {
		t.Fatalf("the next block is %d, and ids around it are misjudged", g.last)
	}
}

// These bytes are a namespace of format 1, with /tmp/d/f closed at 512+7 bytes and /tmp/open being written.
func TestFormat1IsUpgraded(t *testing.T) {
	m := &memory{data: map[string][]byte{}}
	stored, err := os.ReadFile("testdata/format1")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(stored)) {
		var key, value []byte
		_, _ = fmt.Sscanf(line, "%x %x", &key, &value)
		m.data[string(key)] = value
	}
	m.must(t, superuser, &Found{})
	root, _ := m.view(alice).Stat("/")
	block, _ := m.view(alice).Block(firstBlock)
	if want := (Usage{Files: 2, Directories: 4, Length: 519, Space: 3*519 + 3*512}); root.Usage() != want || block.Replication != 3 {
		t.Fatalf("the root has %+v, want %+v; a block is to have %d replicas", root.Usage(), want, block.Replication)
	}
	m.must(t, alice, &Restamp{firstBlock + 2, "w"})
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
		_, err := newMemory().do(superuser, &Mkdirs{path, batchDirectory, true})
		if _, invalid := errors.AsType[*fspath.InvalidError](err); allowed && err != nil || !allowed && !invalid {
			t.Errorf("a path of %d bytes, %.20q, gave %v", len(path), path, err)
		}
	}
}

// No command that decodes may stop the group, whatever its fields hold.
func FuzzApply(f *testing.F) {
	writer := Writer{File: 1<<14 + 5, Holder: "w"}
	setUp := []Command{
		&Create{Path: "/tmp/d/f", Holder: "w", Permission: batchFile, Replication: 1, BlockSize: 512, Parents: true},
		&AddBlock{Writer: writer, Nodes: []NodeID{1}},
		&Begin{Dir: "/tmp/d"},
		&Create{Path: "/tmp/d/closed", Holder: "w", Permission: batchFile, Replication: 1, BlockSize: 512},
		&AddBlock{Writer: Writer{Path: "/tmp/d/closed", Holder: "w"}, Nodes: []NodeID{1}},
		&Complete{Writer{Path: "/tmp/d/closed", Holder: "w"}, Written{firstBlock + 1, 100}},
	}
	for _, command := range append(setUp,
		&Complete{writer, Written{firstBlock, 1}}, &Recover{writer.File, Written{firstBlock, 1}, nil, 0},
		&Rename{From: "/tmp/d", To: "/user/alice/d"}, &Delete{"/tmp/d", true}, &Relocate{[]Sighting{{Block: firstBlock, Node: 1, Condition: Absent}}},
		&Append{Path: "/tmp/d/closed", Holder: "w"}, &Truncate{"/tmp/d/closed", 1}, &Concat{"/tmp/d/closed", []string{"/tmp/d/f"}},
		&Undo{Writer: writer}, &Seize{writer.File, "w"}, &Restamp{firstBlock, "w"}, &Repipe{firstBlock, "w", firstStamp + 1, []NodeID{2}}, &SetReplication{"/tmp/d/f", 2},
		&EditACL{"/tmp/d", acl.Modify, []acl.Entry{{Default: true, Name: "bob", Rights: 7}}}, &SetXAttr{Path: "/tmp/d", MayCreate: true, Name: "user.a"},
		&Batch{Dir: "/tmp/d", Epoch: 1, Step: 1, Ops: []Op{{OpMkdirs, "/tmp/d/e", ""}, {OpReplace, "/tmp/d/e", "/tmp/d"}}},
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
