package fsshell

import (
	"errors"
	"io/fs"
)

var mvCommand = command{
	name: "mv", usage: "<src> ... <dst>",
	help:    "Moves files and directories within one file system. With several sources, <dst> must be a directory.",
	minArgs: 2,
	run: func(s *shell, _ flags, args []string) error {
		r, err := s.route(args, s.expand, s.expand)
		if err == nil {
			err = r.check(false)
		}
		if err == nil {
			s.eachExisting(r.sources, r.move)
		}
		return err
	},
}

func (r route) move(source item) error {
	target, err := r.target(source)
	if err == nil {
		target, err = target.look()
	}
	switch {
	case err != nil:
		return err
	case source.volume != target.volume:
		return problem(source.shown, "Does not match target filesystem")
	case target.exists():
		return problem(target.shown, exists)
	}
	err = source.volume.Rename(source.path, target.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return problem(source.shown, ioError)
	}
	return err
}
