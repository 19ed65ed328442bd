package fsshell

import "path"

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

func mkdir(it item, parents bool) error {
	switch {
	case it.isDir() && parents:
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
