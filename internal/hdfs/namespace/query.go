package namespace

import (
	"github.com/hyrax-data/hyrax/internal/hdfs/namespace/access"
)

// Stat returns the inode at a path.
func (v View) Stat(path string) (Inode, error) { return v.Access(path, 0) }

// Access returns the inode at a path, to which the user must have the given rights.
func (v View) Access(path string, need access.Right) (Inode, error) {
	v = v.withRoom()
	defer v.room.free()
	trail, err := v.look(path)
	if err != nil {
		return Inode{}, err
	}
	inode := &trail.last().Inode
	if need == 0 || v.User.May(need, inode.Object) {
		return *inode, nil
	}
	return Inode{}, v.User.Check(need, inode.Object, trail.path)
}

// File returns the file at a path, to which the user must have the given rights.
func (v View) File(path string, need access.Right) (Inode, error) {
	v = v.withRoom()
	defer v.room.free()
	trail, err := v.look(path)
	if err != nil {
		return Inode{}, err
	}
	file := trail.last().Inode
	if file.Dir {
		return Inode{}, refuse(NotFound, "Path is not a file: %v", trail.path)
	}
	return file, v.User.Check(need, file.Object, trail.path)
}

// List offers take a directory's entries after a name, in byte order, until it
// declines one. A file lists as itself, with no name. The count of entries that
// remain is 0 exactly when none does; past the first page it is an upper bound.
func (v View) List(path, after string, take func(name string, inode *Inode) bool) (remaining int64, err error) {
	trail, err := v.look(path)
	if err != nil {
		return 0, err
	}
	dir := trail.last()
	if !dir.Dir {
		take("", &dir.Inode)
		return 0, nil
	}
	if err := v.User.Check(access.Read|access.Execute, dir.Object, trail.path); err != nil || dir.Children == 0 {
		return 0, err
	}
	var taken int64
	v.children(dir.ID, after+"\x00", func(e *entry) bool {
		if !take(e.name, &e.Inode) {
			remaining = dir.Children - taken
			return false
		}
		taken++
		return true
	})
	return remaining, nil
}
