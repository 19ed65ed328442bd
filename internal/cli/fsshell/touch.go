package fsshell

import (
	"errors"
	"io/fs"
	"time"

	"github.com/hyrax-data/hyrax/hdfs"
	"github.com/hyrax-data/hyrax/internal/cli/tool"
)

var touchzCommand = command{
	name: "touchz", usage: "<path> ...", help: "Makes empty files. One that exists must be empty.",
	minArgs: 1,
	run: func(s *shell, _ flags, args []string) error {
		items, err := s.expandAll(args, s.expand)
		s.each(items, func(it item) error {
			switch {
			case it.isDir():
				return problem(it.shown, isDirectory)
			case it.exists() && it.info.Size() > 0:
				return problem(it.shown, "Not a zero-length file")
			}
			if err := it.checkParent(); err != nil {
				return err
			}
			return createEmpty(it)
		})
		return err
	},
}

var touchCommand = command{
	name: "touch", usage: "[-a] [-m] [-t TIMESTAMP (yyyyMMdd:HHmmss) ] [-c] <path> ...",
	help: `Sets the times of last access and last change, and makes the files that do not exist.
-a  only the time of access
-m  only the time of change
-t  this local time, not now
-c  make no file`,
	switches: "a m c", anywhere: "t", minArgs: 1,
	run: func(s *shell, given flags, args []string) (err error) {
		when := time.Now()
		if given.has("t") {
			if when, err = time.ParseInLocation("20060102:150405", given["t"], time.Local); err != nil {
				return tool.UsageError("Unable to parse the specified timestamp " + given["t"] + ". The expected format is yyyyMMdd:HHmmss")
			}
		}
		accessed, modified := when, when
		if given.has("a") && !given.has("m") {
			modified = time.Time{}
		} else if given.has("m") && !given.has("a") {
			accessed = time.Time{}
		}
		items, err := s.expandAll(args, s.expand)
		s.each(items, func(it item) error {
			if !it.exists() {
				if err := it.checkParent(); err != nil || given.has("c") {
					return err
				}
				if err := createEmpty(it); err != nil || !given.has("t") {
					return err
				}
			}
			return it.volume.Chtimes(it.path, accessed, modified)
		})
		return err
	},
}

func createEmpty(it item) error {
	out, err := it.volume.Create(it.path, hdfs.CreateOptions{Overwrite: it.exists()})
	if errors.Is(err, fs.ErrExist) && !it.exists() { // made since it was looked at
		return nil
	} else if err != nil {
		return err
	}
	return out.Close()
}
