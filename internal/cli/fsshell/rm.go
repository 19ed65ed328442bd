package fsshell

import (
	"bufio"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
)

var rmCommand = command{
	name: "rm", usage: "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...",
	help: `Deletes files, or moves them to the trash if fs.trash.interval is set.
-f          accept a path that does not exist
-r, -R      delete a directory and everything under it
-skipTrash  delete at once
-safely     ask before deleting more than hadoop.shell.safely.delete.limit.num.files files (100)`,
	switches: "f r R skipTrash safely", minArgs: 1,
	run: func(s *shell, given flags, args []string) error {
		items, err := s.expandAll(args, func(arg string) ([]item, error) {
			items, err := s.expand(arg)
			if given.has("f") && (errors.Is(err, errNoMatch) || err == nil && !items[0].exists()) {
				return nil, nil
			}
			return items, err
		})
		r := remover{shell: s, flags: given, answers: bufio.NewScanner(s.env.Stdin)}
		s.eachExisting(items, r.remove)
		return err
	},
}

type remover struct {
	*shell
	flags
	answers *bufio.Scanner
}

func (r remover) remove(it item) error {
	if it.isDir() && !r.has("r") && !r.has("R") {
		return problem(it.shown, isDirectory)
	}
	if !r.has("skipTrash") {
		if moved, err := r.moveToTrash(it); err != nil {
			return fmt.Errorf("%s. Consider using -skipTrash option", describe(err))
		} else if moved {
			return nil
		}
	}
	if it.path == "/" {
		return problem(it.shown, ioError)
	}
	if confirmed, err := r.confirm(it); !confirmed {
		return err
	}
	remove := it.volume.Remove
	if it.isDir() {
		remove = it.volume.RemoveAll
	}
	if err := remove(it.path); err != nil {
		return err
	}
	fmt.Fprintln(r.out, "Deleted", it.shown)
	return nil
}

func (r remover) confirm(it item) (bool, error) {
	if !r.has("safely") {
		return true, nil
	}
	limit, err := r.settingsFor(it).Int("hadoop.shell.safely.delete.limit.num.files", 100)
	if err != nil || limit <= 0 {
		return err == nil, err
	}
	sum, err := it.volume.Summarize(it.path)
	if err != nil || sum.Files <= limit {
		return err == nil, err
	}
	for {
		fmt.Fprintf(r.env.Stderr, "Proceed deleting %d files? (Y or N) ", sum.Files)
		if !r.answers.Scan() {
			return false, problem(it.shown, "not deleted, because no answer came")
		}
		switch answer := r.answers.Text(); strings.ToLower(answer) {
		case "y", "yes":
			return true, nil
		case "n", "no":
			fmt.Fprint(r.env.Stderr, "Delete aborted at user request.\n\n")
			return false, nil
		default:
			fmt.Fprintln(r.env.Stderr, "Invalid input:", answer)
		}
	}
}

// moveToTrash does nothing if there is no trash, or if the item is in it.
func (r remover) moveToTrash(it item) (moved bool, err error) {
	wanted, volumeErr := it.volume.KeepsTrash()
	interval, err := r.settingsFor(it).Float("fs.trash.interval", 0)
	trash := path.Join(it.volume.Home(), ".Trash")
	if err = errors.Join(volumeErr, err); err != nil || !wanted && interval <= 0 || within(it.path, trash) {
		return false, err
	}
	if within(trash, it.path) {
		return false, fmt.Errorf("Cannot move \"%s\" to the trash, as it contains the trash", it.qualified()) //nolint:staticcheck // Hadoop's words
	}
	// A name that is taken, by an earlier delete, gets the time added.
	target, names := item{volume: it.volume, path: path.Join(trash, "Current")}, strings.Split(it.path[1:], "/")
	for i, name := range names {
		if target, err = target.child(name).look(); err != nil {
			return false, err
		}
		if target.exists() && (i == len(names)-1 || !target.isDir()) {
			target.path += strconv.FormatInt(time.Now().UnixMilli(), 10)
		}
	}
	if err := it.volume.MkdirAll(path.Dir(target.path), 0o700); err != nil {
		return false, err
	}
	if err := it.volume.Rename(it.path, target.path); err != nil {
		return false, err
	}
	fmt.Fprintf(r.env.Stderr, "Moved: '%s' to trash at: %s\n", it.qualified(), target.qualified())
	return true, nil
}

// within reports whether a path is dir, or under it.
func within(name, dir string) bool {
	return name == dir || strings.HasPrefix(name, strings.TrimSuffix(dir, "/")+"/")
}
