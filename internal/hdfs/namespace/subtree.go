package namespace

import (
	"cmp"
	"errors"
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

// descend visits top and all below it, depth first, until visit returns an error. It
// looks only into the directories that enter accepts. Its memory grows with the depth only.
func (v View) descend(top Inode, path fspath.Path, enter func(*Inode) bool, visit func(*branch) error) error {
	dir := &branch{Inode: top, name: path.String()}
	err := visit(dir)
	for from := ""; dir != nil && err == nil; {
		var below *branch
		if dir.Children > 0 && enter(&dir.Inode) {
			v.children(dir.ID, from, func(e *entry) bool {
				child := &branch{e.Inode, e.name, dir}
				if err = visit(child); child.Children > 0 && enter(&child.Inode) {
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

func hasDirectories(dir *Inode) bool { return dir.below.Directories > 0 }

// guardsEntries reports whether the right to delete what is in a directory can depend on the entry.
func guardsEntries(dir *Inode) bool { return hasDirectories(dir) || dir.Mode&access.Sticky != 0 }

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
	return v.descend(tree.Dir, tree.Path, guardsEntries, v.checkBranchRemovable)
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
	return t.descend(top.Inode, trail.path, guardsEntries, func(b *branch) error {
		switch check.budget--; {
		case check.budget >= 0:
			return t.checkBranchRemovable(b)
		case check.reshaped:
			return refuse(Impossible, "%v is too large to delete in a batch that has moved a directory; delete it in a batch of its own", trail.path)
		}
		return &LargeTreeError{top.Inode, trail.path}
	})
}

// Summarize returns the inode at a path, whose Usage the user may know if they may list every directory in it.
// That check stops with interrupted's error if that returns one.
func (v View) Summarize(path string, interrupted func() error) (Inode, error) {
	trail, err := v.look(path)
	if err != nil {
		return Inode{}, err
	}
	if !v.User.Super {
		err = v.descend(trail.last().Inode, trail.path, hasDirectories, func(b *branch) error {
			if !b.Dir {
				return interrupted()
			}
			return cmp.Or(v.User.Check(access.Read|access.Execute, b.Object, b), interrupted())
		})
	}
	return trail.last().Inode, err
}

var errEnough = errors.New("the visitor has had enough")

// Files visits, for the superuser, the files at or below a path that come after another in a depth-first walk, until visit returns false.
func (v View) Files(path, after string, visit func(file *Inode, path func() string) bool) error {
	trail, err := v.look(path)
	if err != nil {
		return err
	}
	last, _ := fspath.Parse(after) // none starts at the beginning
	err = v.descend(trail.last().Inode, trail.path, func(*Inode) bool { return true }, func(b *branch) error {
		if last != nil {
			if here, _ := fspath.Parse(b.String()); slices.Compare(here, last) <= 0 {
				return nil
			}
			last = nil
		}
		if !b.Dir && !visit(&b.Inode, b.String) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
