package namespace

import (
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
	_ "github.com/hyrax-data/hyrax/internal/seeded"
)

// model is a file system as a map from each path to what is there.
type model map[string]node

type node struct {
	Dir         bool
	Open        InodeID // 0 once closed
	Blocks      []int64 // their lengths
	Replication int64
}

func (n node) length() (sum int64) {
	for _, length := range n.Blocks {
		sum += length
	}
	return sum
}

func (n node) closedFile() bool { return n.Replication > 0 && n.Open == 0 }

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func (m model) empty(dir string) bool {
	for name := range m {
		if name != dir && within(name, dir) {
			return false
		}
	}
	return true
}

func (m model) mkdirs(dir string) bool {
	if n, found := m[dir]; found {
		return n.Dir
	}
	m[dir] = node{Dir: true}
	return m.mkdirs(path.Dir(dir))
}

func (m model) usage(top string, tails map[InodeID]BlockID) (u Usage) {
	for name, n := range m {
		if top != "/" && !within(name, top) {
			continue
		}
		if n.Dir {
			u.Directories++
			continue
		}
		u.Files, u.Length, u.Space = u.Files+1, u.Length+n.length(), u.Space+n.length()*n.Replication
		if tails[n.Open] != 0 {
			u.Space += 512 * n.Replication
		}
	}
	return u
}

// take removes a tree, and returns it by the paths below its top.
func (m model) take(top string) model {
	taken := model{}
	for name, n := range m {
		if within(name, top) {
			taken[name[len(top):]] = n
			delete(m, name)
		}
	}
	return taken
}

func (m model) graft(top string, tree model) {
	for name, n := range tree {
		m[top+name] = n
	}
}

func (m model) rename(from, to string, existing OnExisting) bool {
	if existing == MoveInto && m[to].Dir {
		to = path.Join(to, path.Base(from))
	}
	source, found := m[from]
	old, taken := m[to]
	switch {
	case !found || !m[path.Dir(to)].Dir:
		return false
	case within(to, from):
		return to == from && existing == MoveInto
	case taken && (existing != Overwrite || old.Dir != source.Dir || !m.empty(to)):
		return false
	}
	m.graft(to, m.take(from))
	return true
}

func (m model) op(op Op) bool {
	switch op.Kind {
	case OpRename:
		return m.rename(op.Path, op.To, Refuse)
	case OpMkdirs:
		return m.mkdirs(op.Path)
	case OpDelete:
		m.take(op.Path)
		return true
	case OpPrune:
		if m[op.Path].Dir && m.empty(op.Path) {
			delete(m, op.Path)
		}
		return true
	case OpTouch:
		allowed := m[path.Dir(op.Path)].Dir && !m[op.Path].Dir
		m[op.Path] = node{Replication: 3}
		return allowed
	}
	tree, old := m.take(op.Path), m.take(op.To)
	allowed := tree[""].Dir && old[""].Dir
	for name := range old {
		if name != "" && path.Dir(name) == "/" && !within(op.Path, op.To+name) {
			allowed = false
		}
	}
	m.graft(op.To, tree)
	return allowed
}

// checker runs each command on the namespace and on the model.
type checker struct {
	store       *memory
	model       model
	opened      []InodeID
	tails       map[InodeID]BlockID
	epoch, step uint64
}

// run checks that both accept, or both refuse. Change works on a copy.
func (c *checker) run(t *rapid.T, command Command, change func(model) bool) (Result, bool) {
	next := maps.Clone(c.model)
	accepted := change(next)
	result, err := c.store.do(superuser, command)
	if accepted != (err == nil) || c.store.failure != nil {
		t.Fatalf("%#v gave %v; the model accepts it: %v", command, err, accepted)
	}
	if accepted {
		c.model = next
	}
	return result, accepted
}

var paths = rapid.Custom(func(t *rapid.T) string {
	return "/" + strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "c"}), 1, 3).Draw(t, "names"), "/")
})

func (c *checker) Mkdirs(t *rapid.T) {
	m := &Mkdirs{Path: paths.Draw(t, "path"), Parents: rapid.Bool().Draw(t, "parents")}
	c.run(t, m, func(next model) bool { return (m.Parents || next[path.Dir(m.Path)].Dir) && next.mkdirs(m.Path) })
}

func (c *checker) Create(t *rapid.T) {
	create := &Create{Path: paths.Draw(t, "path"), Holder: "w", Replication: 1, BlockSize: 512, Parents: true, Overwrite: rapid.Bool().Draw(t, "overwrite")}
	result, accepted := c.run(t, create, func(next model) bool {
		old, taken := next[create.Path]
		return next.mkdirs(path.Dir(create.Path)) && (!taken || create.Overwrite && !old.Dir)
	})
	if accepted {
		c.model[create.Path] = node{Open: result.Inode.ID, Replication: 1}
		c.opened = append(c.opened, result.Inode.ID)
	}
}

// Write adds a block to a file that was once open, or closes it.
func (c *checker) Write(t *rapid.T) {
	if len(c.opened) == 0 {
		t.Skip()
	}
	id := c.opened[len(c.opened)-1-rapid.IntRange(0, min(len(c.opened)-1, 2)).Draw(t, "file")]
	writer, last := Writer{File: id, Path: "/elsewhere", Holder: "w"}, Written{c.tails[id], rapid.Int64Range(1, 512).Draw(t, "length")}
	closes := rapid.IntRange(0, 4).Draw(t, "closes") == 4
	var command Command = &AddBlock{writer, last, []NodeID{1}}
	if closes {
		command = &Complete{writer, last}
	}
	result, accepted := c.run(t, command, func(next model) bool {
		for name, n := range next {
			if n.Open != id {
				continue
			}
			if last.Block != 0 {
				n.Blocks = append(slices.Clip(n.Blocks), last.Length)
			}
			if closes {
				n.Open = 0
			}
			next[name] = n
			return true
		}
		return false
	})
	if accepted && !closes {
		c.tails[id] = result.Blocks[0].ID
	} else if accepted {
		delete(c.tails, id)
	}
}

// file draws a path that is likely to be a file's.
func (c *checker) file(t *rapid.T) string {
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(c.model)), func(name string) bool { return c.model[name].Dir })
	return rapid.SampledFrom(append(files, "/a")).Draw(t, "file")
}

// Append opens a file again, and adds a byte to its last block or a block of its own.
func (c *checker) Append(t *rapid.T) {
	name := c.file(t)
	result, err := c.store.do(superuser, &Append{Path: name, Holder: "w"})
	if c.model[name].closedFile() != (err == nil) {
		t.Fatalf("appending to %s gave %v", name, err)
	} else if err != nil {
		return
	}
	n, writer := c.model[name], Writer{result.Inode.ID, name, "w"}
	if n.Blocks = slices.Clone(n.Blocks); len(result.Blocks) == 0 {
		result, n.Blocks = c.store.must(t, superuser, &AddBlock{Writer: writer, Nodes: []NodeID{1}}), append(n.Blocks, 0)
	}
	n.Blocks[len(n.Blocks)-1] = min(n.Blocks[len(n.Blocks)-1]+rapid.SampledFrom([]int64{1, 512}).Draw(t, "added"), max(512, result.Blocks[0].Kept))
	c.store.must(t, superuser, &Complete{writer, Written{result.Blocks[0].ID, n.Blocks[len(n.Blocks)-1]}})
	c.model[name] = n
}

func (c *checker) Truncate(t *rapid.T) {
	name := c.file(t)
	length := rapid.Int64Range(0, c.model[name].length()+1).Draw(t, "length")
	result, _ := c.run(t, &Truncate{name, length}, func(next model) bool {
		n, left := next[name], length
		fits := length <= n.length()
		n.Blocks = nil
		for _, block := range next[name].Blocks {
			if left > 0 {
				n.Blocks, left = append(n.Blocks, min(block, left)), left-block
			}
		}
		next[name] = n
		return n.closedFile() && fits
	})
	if file := result.Inode; file.Open() {
		seized := c.store.must(t, superuser, &Seize{file.ID, Recoverer})
		c.store.must(t, superuser, &Recover{file.ID, Written{file.Tail, seized.Blocks[0].Kept}, []NodeID{1}, seized.Epoch})
	}
}

func (c *checker) Concat(t *rapid.T) {
	to, from := c.file(t), c.file(t)
	source, _ := c.store.view(superuser).Stat(from)
	target, _ := c.store.view(superuser).Stat(to)
	c.run(t, &Concat{to, []string{from}}, func(next model) bool {
		a, b := next[to], next[from]
		a.Blocks = slices.Concat(a.Blocks, b.Blocks)
		next[to] = a
		delete(next, from)
		return a.closedFile() && b.closedFile() && len(b.Blocks) > 0 && to != from && path.Dir(to) == path.Dir(from) && source.BlockSize <= target.BlockSize
	})
}

func (c *checker) SetReplication(t *rapid.T) {
	s := &SetReplication{c.file(t), rapid.Int64Range(1, 4).Draw(t, "count")}
	c.run(t, s, func(next model) bool {
		n := next[s.Path]
		file := n.Replication > 0
		n.Replication = s.Replication
		next[s.Path] = n
		return file
	})
}

func (c *checker) Rename(t *rapid.T) {
	r := &Rename{From: paths.Draw(t, "from"), To: paths.Draw(t, "to"), Existing: OnExisting(rapid.IntRange(0, 2).Draw(t, "existing"))}
	c.run(t, r, func(next model) bool { return next.rename(r.From, r.To, r.Existing) })
}

func (c *checker) Delete(t *rapid.T) {
	d := &Delete{paths.Draw(t, "path"), rapid.Bool().Draw(t, "recursive")}
	c.run(t, d, func(next model) bool { return (d.Recursive || next.empty(d.Path)) && len(next.take(d.Path)) > 0 })
}

func (c *checker) Batch(t *rapid.T) {
	batch := &Batch{Dir: "/tmp", Epoch: c.epoch, Step: c.step + 1}
	for range rapid.IntRange(1, 3).Draw(t, "ops") {
		batch.Ops = append(batch.Ops, Op{OpKind(rapid.IntRange(1, 6).Draw(t, "kind")), paths.Draw(t, "path"), paths.Draw(t, "to")})
	}
	if _, accepted := c.run(t, batch, func(next model) bool {
		return !slices.ContainsFunc(batch.Ops, func(op Op) bool { return !next.op(op) })
	}); accepted {
		c.step++
		c.run(t, batch, func(model) bool { return true }) // a repeat does nothing
	}
}

// Reap also checks that nothing is left of what was deleted.
func (c *checker) Reap(t *rapid.T) {
	if _, _, err := c.store.reapAll(); err != nil {
		t.Fatal(err)
	}
	want := map[byte]int{entrySpace: len(c.model), graveSpace: 0}
	for _, n := range c.model {
		want[blockSpace] += len(n.Blocks)
		want[extentSpace] += max(len(n.Blocks)-1, 0)
		if n.Dir {
			want[directorySpace]++
		} else if n.Open != 0 {
			want[openSpace]++
			want[blockSpace] += int(min(c.tails[n.Open], 1))
		}
	}
	for _, space := range []byte("edofbr") {
		if got := c.store.count(space); got != want[space] {
			t.Fatalf("the space %c has %d keys, want %d", space, got, want[space])
		}
	}
}

func (c *checker) Check(t *rapid.T) {
	v, got := c.store.view(superuser), model{}
	root, _ := v.Stat("/")
	start := rapid.Int64Range(0, 1500).Draw(t, "start")
	_ = v.descend(root, fspath.Path{}, func(*Inode) bool { return true }, func(b *branch) error {
		if want := c.model.usage(b.String(), c.tails); b.Usage() != want {
			t.Fatalf("%v counts %+v, want %+v", b, b.Usage(), want)
		}
		n := node{Dir: b.Dir, Replication: int64(b.Replication)}
		if b.Open() {
			n.Open = b.ID
		}
		var offset int64
		var overlapping []Extent
		for _, e := range v.Extents(&b.Inode, 0, math.MaxInt64) {
			if e.Offset != offset {
				t.Fatalf("%v has a block at %d, want %d", b, e.Offset, offset)
			}
			if offset += e.Length; e.Offset < start+300 && (offset > start || !e.Finished()) {
				overlapping = append(overlapping, e)
			}
			if e.Replication != b.Replication {
				t.Fatalf("a block of %v is to have %d replicas", b, e.Replication)
			}
			if e.Finished() {
				n.Blocks = append(n.Blocks, e.Length)
			}
		}
		part := v.Extents(&b.Inode, start, start+300)
		if offset != b.Length || !slices.EqualFunc(part, overlapping, func(a, b Extent) bool { return a.ID == b.ID }) {
			t.Fatalf("%v, of %d bytes, has %v from %d; want %d bytes and %v", b, b.Length, part, start, offset, overlapping)
		}
		if b.Dir && b.parent != nil && (b.Children == 0) != c.model.empty(b.String()) {
			t.Fatalf("%v counts %d entries", b, b.Children)
		}
		got[b.String()] = n
		return nil
	})
	if diff := cmp.Diff(c.model, got); diff != "" || c.store.failure != nil {
		t.Fatalf("%v\n-model +namespace:\n%s", c.store.failure, diff)
	}
}

func TestNamespaceMatchesAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := &checker{store: newMemory(), tails: map[InodeID]BlockID{}}
		c.model = model{"/": {Dir: true}, "/tmp": {Dir: true}, "/user": {Dir: true}}
		began, _ := c.run(t, &Begin{Dir: "/tmp"}, func(model) bool { return true })
		c.epoch = began.Epoch
		for range 3 {
			t.Repeat(rapid.StateMachineActions(c))
		}
	})
}
