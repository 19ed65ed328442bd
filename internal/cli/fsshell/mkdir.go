package fsshell

import (
	"path"
	"slices"
)

var mkdirCommand = command{
	name: "mkdir", usage: "[-p] <path> ...",
	help: `Makes directories.
-p  make missing parents too, and accept a directory that exists`,
	switches: "p", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		items, err := s.expandAll(args, s.expand)
		s.each(items, func(it item) error { return mkdir(it, given.has("p")) })
		return err
	},
}

// isUnusedPreset lets tutorials make the directories that Hyrax has from the start and Apache does not.
func isUnusedPreset(it item) bool {
	r, inHDFS := it.volume.(*remote)
	if !inHDFS || !slices.Contains([]string{"/tmp", "/user", r.Abs(".")}, it.path) {
		return false
	}
	summary, err := r.Summarize(it.path)
	return err == nil && summary.Files+summary.Directories == 1
}

func mkdir(it item, parents bool) error {
	switch {
	case it.isDir() && (parents || isUnusedPreset(it)):
		return nil
	case it.isDir():
		return problem(it.shown, exists)
	case it.exists():
		return problem(it.shown, notDirectory)
	case !parents:
		parent, err := item{volume: it.volume, path: path.Dir(it.path)}.look()
		if err != nil {
			return err
		} else if !parent.exists() {
			return problem(parent.qualified(), notFound)
		}
	}
	return it.volume.MkdirAll(it.path, 0o777)
}
