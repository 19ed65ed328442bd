package namespace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/fspath"
)

// branch is an inode met below some path. Its own path is spelled only on demand.
type branch struct {
	Inode
	name   string
	parent *branch
}

func (b *branch) String() string {
	var names []string
	for ; b != nil; b = b.parent {
		names = append(names, b.name)
	}
	slices.Reverse(names)
	return strings.Replace(strings.Join(names, "/"), "//", "/", 1)
}

// descend visits top and all below it, depth first, until visit returns an error.
// Its memory grows with the depth only.
func (v View) descend(top Inode, path fspath.Path, visit func(*branch) error) error {
	dir := &branch{Inode: top, name: path.String()}
	err := visit(dir)
	for from := ""; dir != nil && err == nil; {
		var below *branch
		if dir.Children > 0 {
			v.children(dir.ID, from, func(e *entry) bool {
				child := &branch{e.Inode, e.name, dir}
				if err = visit(child); child.Children > 0 {
					below = child
				}
				return err == nil && below == nil
			})
		}
		if below != nil {
			dir, from = below, ""
		} else {
			dir, from = dir.parent, dir.name+"\x00"
		}
	}
	return err
}

// removalBudget is how many entries one command may check before deleting them.
const removalBudget = 5000

// removalCheck is a command's progress in checking the right to delete trees.
type removalCheck struct {
	budget  int
	cleared []InodeID
	// reshaped is set once the command has moved a directory, after which a
	// check made before the command says nothing about what a tree holds.
	reshaped bool
}

// LargeTreeError refuses to delete a tree that is too large to check within one
// command. If View.CheckRemovable passes it, the command can be made again with
// the directory in Request.Cleared.
type LargeTreeError struct {
	Dir  Inode
	Path fspath.Path
}

func (e *LargeTreeError) Error() string {
	return fmt.Sprintf("%v is too large to check within one command", e.Path)
}

// CheckRemovable checks the right to delete all that is in a large tree.
func (v View) CheckRemovable(tree *LargeTreeError) error {
	return v.descend(tree.Dir, tree.Path, v.checkBranchRemovable)
}

func (v View) checkBranchRemovable(b *branch) error {
	if b.parent != nil {
		if err := v.User.CheckSticky(b.parent.Object, b.Object, b); err != nil {
			return err
		}
	}
	if b.Children == 0 {
		return nil
	}
	return v.User.Check(access.All, b.Object, b)
}

func (t *tx) checkRemovable(trail *trail) error {
	top, check := trail.last(), &t.removal
	if t.User.Super || top.Children == 0 || !check.reshaped && slices.Contains(check.cleared, top.ID) {
		return nil
	}
	return t.descend(top.Inode, trail.path, func(b *branch) error {
		switch check.budget--; {
		case check.budget >= 0:
			return t.checkBranchRemovable(b)
		case check.reshaped:
			return refuse(Impossible, "%v is too large to delete in a batch that has moved a directory; delete it in a batch of its own", trail.path)
		}
		return &LargeTreeError{top.Inode, trail.path}
	})
}

// Summary totals a tree.
type Summary struct {
	Files, Directories int64
	Length             int64
	Space              int64 // Length, with each file counted by its replication
}

// Summarize totals all at and below a path. It reads the whole tree, and stops
// with interrupted's error if that returns one.
func (v View) Summarize(path string, interrupted func() error) (s Summary, err error) {
	trail, err := v.look(path)
	if err != nil {
		return Summary{}, err
	}
	err = v.descend(trail.last().Inode, trail.path, func(b *branch) error {
		if b.Dir {
			s.Directories++
			if err := v.User.Check(access.Read|access.Execute, b.Object, b); err != nil {
				return err
			}
		} else {
			s.Files++
			s.Length += b.Size()
			s.Space += b.Size() * int64(b.Replication)
		}
		return interrupted()
	})
	return s, err
}
