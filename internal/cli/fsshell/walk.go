package fsshell

import (
	"io"
	"iter"
)

// visitAll visits what the arguments name, which must exist, and if recursive all that is under it.
// As in Hadoop, it does not go into a directory whose own visit failed.
func (s *shell) visitAll(args []string, recursive bool, visit func(item) error) error {
	var walk func(item) error
	walk = func(it item) error {
		if err := visit(it); err != nil || !recursive || !it.isDir() {
			return err
		}
		for entry, err := range it.entries() {
			if err != nil || s.ctx.Err() != nil {
				return err
			}
			s.report(walk(entry))
		}
		return nil
	}
	items, err := s.expandAll(args, s.expand)
	s.eachExisting(items, walk)
	return err
}

// entries lists a directory in its volume's order, and holds one page of it at a time.
func (it item) entries() iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		for found, err := range it.volume.Entries(it.path) {
			var entry item
			if err == nil {
				entry = it.child(found.Name())
				entry.info = found
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// inHDFS makes a visitor that refuses local paths.
func inHDFS(visit func(*remote, item) error) func(item) error {
	return func(it item) error {
		r, ok := it.volume.(*remote)
		if !ok {
			return problem(it.shown, "Is not in HDFS, as this needs")
		}
		return visit(r, it)
	}
}

// reading makes a visitor that opens files, and refuses directories.
func reading(visit func(item, io.ReadSeeker) error) func(item) error {
	return func(it item) error {
		if it.isDir() {
			return problem(it.shown, isDirectory)
		}
		in, err := it.volume.Open(it.path)
		if err != nil {
			return err
		}
		defer in.Close()
		return visit(it, in)
	}
}
